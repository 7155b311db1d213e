import { EventEmitter, once } from "node:events";
import type { ServerResponse } from "node:http";
import { setImmediate as nextTurn } from "node:timers/promises";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { extend } from "../../src/agent/draft.js";
import { modelConfig, type RemoteModelConfig } from "../../src/config/models.js";
import { Bypass } from "../../src/models/bypass.js";
import { endpointOf } from "../../src/models/endpoint.js";
import { toModelError } from "../../src/models/failure.js";
import { type DeltaListener, type Model, ModelError } from "../../src/models/model.js";
import { openModel } from "../../src/models/open.js";
import { deltaReaders } from "../../src/models/plain-deltas.js";
import { loadProvider } from "../../src/models/providers.js";
import { ReplyBuilder } from "../../src/models/reply-builder.js";
import type { TextRun } from "../../src/session/steps.js";
import { streamShapes } from "./stream-shapes.js";
import { user } from "./transcript.js";
import { providers, wireFormats } from "./wire-formats.js";
import { chunk, frames, wireServer } from "./wire-server.js";

const { ROTA_SEED = "1", ROTA_SEEDS = "10" } = process.env;
const runs = { seed: Number(ROTA_SEED), numRuns: 15 * Number(ROTA_SEEDS) };

/** The provider's package on Node's own `fetch`, with nothing of Rota's between it and the server. */
async function plainModel(config: RemoteModelConfig): Promise<Model> {
  const provider = await loadProvider(config, { ...endpointOf("main", config).settings, fetch });
  const model = provider.languageModel(config.model);
  return {
    async reply(_request, onDelta) {
      const builder = new ReplyBuilder([], onDelta);
      try {
        const { stream } = await model.doStream({
          prompt: [{ role: "user", content: [{ type: "text", text: "hi" }] }],
          providerOptions: provider.options(undefined),
        });
        for await (const event of stream) {
          if (event.type === "error") throw event.error;
          builder.add(event);
        }
      } catch (error) {
        throw toModelError(error, []);
      }
      return builder.build();
    },
  };
}

function ask(model: Model, name: string, onDelta: DeltaListener, signal = new AbortController().signal) {
  return model.reply({ model: name, instructions: "", messages: [user("hi")], tools: [] }, onDelta, signal);
}

async function outcomeOf(model: Model, name: string) {
  const streamed: TextRun[] = [];
  const ending = await ask(model, name, (kind, text) => extend(streamed, kind, text)).catch((error) => {
    if (!(error instanceof ModelError)) throw error;
    return { ...error, message: error.message };
  });
  return { streamed, ending };
}

async function writeInPieces(response: ServerResponse, bytes: Buffer, sizes: number[]): Promise<void> {
  response.writeHead(200, { "content-type": "text/event-stream" });
  let at = 0;
  for (const size of sizes) {
    response.write(bytes.subarray(at, at + size));
    at += size;
    await nextTurn();
  }
  response.end(bytes.subarray(at));
}

describe.each(providers)("%s", (provider) => {
  const { whole, faults } = streamShapes[provider];
  const spoilt = fc
    .tuple(whole, fc.nat(), fc.option(fc.constantFrom(...faults)))
    .map(([events, n, fault]) => {
      const at = n % events.length;
      return fault ? events.toSpliced(at, 0, fault) : events.slice(0, at);
    });

  test("any stream, however it is cut up, gives what the package alone gives", {
    timeout: 300_000,
  }, async () => {
    let answer = (_response: ServerResponse) => {};
    const { settings } = await wireServer((response) => answer(response));
    const config = modelConfig.parse(settings(provider, wireFormats[provider].model)) as RemoteModelConfig;
    const [ours, plain] = [await openModel("main", config), await plainModel(config)];
    const sizes = fc.array(fc.integer({ min: 1, max: 250 }), { maxLength: 30, size: "max" });
    const agree = fc.asyncProperty(fc.oneof(whole, spoilt), sizes, async (events, sizes) => {
      answer = (response) => writeInPieces(response, Buffer.from(frames(...events)), sizes);
      expect(await outcomeOf(ours, config.model)).toEqual(await outcomeOf(plain, config.model));
    });
    await fc.assert(agree, runs);
  });

  test("the package is spared the deltas that only add text", () => {
    const events = fc.sample(whole, { seed: 1, numRuns: 100 }).flat();
    const bypass = new Bypass(deltaReaders[provider]);
    const spared = events.filter((event) => bypass.pass(JSON.stringify(event)).length === 0);
    expect(spared.length).toBeGreaterThan(events.length / 10);
  });
});

/** A reply that has said "one", and says more when the test writes it. */
async function begin(onDelta: (text: string) => void = () => {}, signal?: AbortSignal) {
  const happenings = new EventEmitter();
  const { settings, requests } = await wireServer((response) => happenings.emit("asked", response));
  const listener: DeltaListener = (_, text) => {
    happenings.emit("delta", text);
    onDelta(text);
  };
  const reply = ask(await openModel("main", modelConfig.parse(settings())), "some-model", listener, signal);
  const [response] = (await once(happenings, "asked")) as [ServerResponse];
  const say = (content: string) => {
    response.write(frames(chunk({ content })));
    return once(happenings, "delta");
  };
  await say("one");
  return { reply, response, say, requests };
}

test("each delta is heard before the next is written", async () => {
  const { reply, response, say, requests } = await begin();
  expect([await say("two"), await say("three")]).toEqual([["two"], ["three"]]);
  response.end(frames(chunk({}, "stop")));
  expect((await reply).parts).toMatchObject([{ kind: { value: "onetwothree" } }]);
  expect(Object.keys(requests[0]?.headers ?? {}).join()).not.toContain("rota");
});

test("a listener's error in mid-run is not the model's, and closes the request", async () => {
  const fault = new Error("the listener's");
  const { reply, response, say } = await begin((text) => {
    if (text === "two") throw fault;
  });
  await Promise.all([expect(reply).rejects.toBe(fault), say("two"), once(response, "close")]);
});

test("an abort in mid-run closes the request", async () => {
  const stop = new AbortController();
  const { reply, response } = await begin(undefined, stop.signal);
  stop.abort(new Error("enough"));
  await Promise.all([expect(reply).rejects.toThrow("enough"), once(response, "close")]);
});

test("a connection that breaks in mid-run is retryable", async () => {
  const { reply, response } = await begin();
  response.destroy();
  await expect(reply).rejects.toMatchObject({ retryable: true });
});
