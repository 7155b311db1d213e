import { Code } from "@connectrpc/connect";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { TurnState } from "../../../src/base/contract.js";
import { printed } from "../../cli/in-process.js";
import { apiKey, apiKeyEnv, startDouble } from "../../providers/double.js";
import { formats } from "../../providers/formats/index.js";
import { locate } from "../../support/caller-tools.js";
import { holding, lock } from "../../support/keys.js";
import { memorize, TENANT } from "../../support/memory.js";
import { call, never } from "../../support/model-double.js";
import { picture } from "../../support/pictures.js";
import { startRota } from "../../support/rota.js";
import { openShop } from "../../support/shop.js";
import { inStore } from "../../support/storage.js";
import { startToolDouble } from "../../support/tool-double.js";
import {
  ask,
  collect,
  ended,
  logOf,
  messagesOf,
  payloads,
  refusal,
  say,
  submit,
  until,
} from "../../support/turns.js";

beforeAll(() => void vi.stubEnv(apiKeyEnv, apiKey));
afterAll(() => void vi.unstubAllEnvs());

const requestAt = (rota, turn, step) => rota.turns.getModelRequest({ turnId: turn.id, step });

test.each(["Messages", "Responses", "Gemini", "DeepSeek"])(
  "every step's body on %s is rebuilt exactly, through compaction, a regenerate and a change of configuration",
  async (name) => {
    const double = await startDouble(formats[name], ({ messages, tools }) =>
      tools.length > 0 && messages.at(-1).role === "user"
        ? { reasoning: "Hm.", calls: [{ name: "shop__read", args: {} }] }
        : { text: `Done. ${"w".repeat(2000)}` },
    );
    const shop = await startToolDouble({ read: { run: () => "r".repeat(9000) } });
    const config = {
      models: { main: { ...double.config, contextTokens: 6000 } },
      mcpServers: { shop: { url: shop.url } },
      agents: {
        desk: {
          model: "main",
          instructions: "Be brief.",
          mcpServers: ["shop"],
          tools: { shop__read: { approval: "never", readOnly: true } },
          memory: true,
          allowOverrides: ["instructions"],
        },
      },
    };
    const rota = await startRota(config);
    await memorize(rota, "Orders ship from Oslo.", { scope: TENANT, scopeId: "" });
    const file = {
      name: "a.png",
      contentType: "image/png",
      content: { case: "data", value: await picture() },
    };
    const turns = [
      await ask(rota, "", { input: [...say("orders"), { kind: { case: "file", value: file } }] }),
    ];
    const { sessionId } = turns[0];
    turns.push(
      await ask(rota, "orders", { sessionId, tools: [locate], overrides: { instructions: "Be kind." } }),
    );
    for (let count = 0; count < 4; count++)
      turns.push(await ask(rota, `orders ${"q".repeat(2000)}`, { sessionId }));
    turns.push(await ended(rota, (await rota.turns.submitTurn({ replaceTurnId: turns.at(-1).id })).turn));
    expect(payloads(await logOf(rota, turns[0]), "contextCompacted").some(({ summary }) => summary)).toBe(
      true,
    );

    await rota.restart({
      models: { other: { provider: "scripted", replies: [{ text: "hi" }] } },
      agents: { desk: { model: "other" } },
    });
    const rebuilt = [];
    for (const turn of turns) for (const step of [1, 2]) rebuilt.push(await requestAt(rota, turn, step));
    expect(rebuilt.filter(({ exact }) => !exact).map(({ caveat }) => caveat)).toEqual([]);
    const sent = double.answered.filter(({ request }) => request.tools.length > 0);
    expect(rebuilt.map(({ bodyJson }) => JSON.parse(bodyJson))).toEqual(sent.map(({ body }) => body));
    expect(rebuilt[2].bodyJson).toMatch(/Be kind\./);
    expect(rebuilt[2].bodyJson).toContain("Orders ship from Oslo.");
  },
);

test("a call that was refused or stopped can be read too, and the command prints the last", async () => {
  const { rota, model } = await openShop(({ input, step }) => {
    if (input === "slow") return ["So", never];
    return step === 0 ? [call("shop__lookup")] : [{ status: 401, message: "No." }];
  });
  const failed = await ask(rota, "look");
  expect([failed.state, failed.stepCount]).toEqual([TurnState.FAILED, 1]);
  expect(await requestAt(rota, failed, 0)).toMatchObject({
    step: 2,
    exact: true,
    bodyJson: JSON.stringify(model.requests[1].body),
  });
  expect(await printed(rota, "turns", "request", failed.id, "--step", "1")).toBe(
    `Step 1. This is exactly what was sent.\n${JSON.stringify(model.requests[0].body)}\n`,
  );
  expect((await refusal(requestAt(rota, failed, 3))).message).toContain("from 1 to 2");

  const slow = await submit(rota, "slow");
  await until(rota, slow, "textDelta");
  await rota.turns.cancelTurn({ turnId: slow.id });
  await ended(rota, slow);
  expect(await requestAt(rota, slow, 1)).toMatchObject({
    exact: true,
    bodyJson: JSON.stringify(model.requests.at(-1).body),
  });
});

test("each attempt at a step is read by its event, in the form of the model that it went to", async () => {
  const { rota, model, configWith } = await openShop((_, index) => (index < 2 ? [{ status: 500 }] : ["hi"]));
  const models = { main: { ...model.config, retries: 1 }, spare: { ...model.config, model: "spare" } };
  await rota.restart({ ...configWith({ fallbacks: ["spare"] }), models });
  const turn = await ask(rota, "hello");
  const ends = (await logOf(rota, turn)).filter(({ payload: { value } }) => (value.message ?? value).request);
  const read = (asked) => rota.turns.getModelRequest({ turnId: turn.id, ...asked });

  expect(await Promise.all(ends.map(({ sequence }) => read({ sequence })))).toMatchObject(
    ["main", "main", "spare"].map((name, index) => ({
      step: 1,
      model: name,
      exact: true,
      bodyJson: JSON.stringify(model.requests[index].body),
    })),
  );
  expect((await read({ step: 1 })).model).toBe("spare");
  expect((await refusal(read({ sequence: 1n }))).message).toContain("is not that of a reply");
  expect((await refusal(read({ sequence: ends[0].sequence, step: 1 }))).message).toContain("with step");
});

test("secrets in a model's settings are neither stored nor shown, and a token sees no body and no hash", async () => {
  const { rota, configWith } = await openShop(() => ["hi"]);
  const config = configWith();
  config.models.main = {
    ...config.models.main,
    headers: { "x-key": "PLANTED_header" },
    body: {
      gateway: { api_key: "PLANTED_body", url: "https://example.com/PLANTED_path" },
      top_k: 3,
      pass: ["PLANTED_odd"],
      reasoning: { effort: "medium" },
    },
  };
  await rota.restart(config);
  const turn = await ask(rota, "hello", { newSession: { userId: "ann" } });
  const found = await requestAt(rota, turn, 1);
  expect(found).toMatchObject({ exact: false, caveat: expect.stringContaining("Secrets") });
  expect(JSON.parse(found.bodyJson)).toMatchObject({
    gateway: { api_key: "[secret]" },
    top_k: 3,
    pass: ["[secret]"],
    reasoning: { effort: "medium" },
  });
  expect(
    JSON.stringify([found, await inStore(rota.storage, "select definition from revisions")]),
  ).not.toContain("PLANTED");

  const { root, as } = await lock(rota);
  const page = holding(
    rota,
    (await root.operator.createToken({ grant: { userId: "ann", showToolPayloads: true } })).secret,
  );
  expect((await refusal(requestAt(page, turn, 1))).code).toBe(Code.PermissionDenied);
  expect((await messagesOf(page, turn))[1].request).toBeUndefined();
  expect((await refusal(requestAt(await as("admin"), turn, 1))).code).toBe(Code.NotFound);
});

test("a setup is stored once however many turns use it, and one with a caller's text goes with its session", async () => {
  const { rota } = await openShop(() => ["hi"], {
    agent: { allowOverrides: ["instructions"] },
    sessions: { allow: ["system"] },
  });
  const stored = async () =>
    (await inStore(rota.storage, "select definition from revisions")).map(({ definition }) => definition);
  const { sessionId } = await ask(rota, "hello");
  const before = await stored();
  await ask(rota, "hello", { sessionId });
  await ask(rota, "hello");
  expect(await stored()).toHaveLength(before.length);

  const first = await ask(rota, "hello", { newSession: { config: { system: "The session's." } } });
  const second = await ask(rota, "hello", {
    sessionId: first.sessionId,
    overrides: { instructions: "The turn's." },
  });
  const frames = await collect(rota.evidence.exportSession({ sessionId: first.sessionId }));
  expect(
    frames.flatMap(({ items }) => items).flatMap(({ item }) => (item.case === "agent" ? item.value : [])),
  ).toMatchObject([
    { instructions: "The session's.", instructionsSource: "session", turnIds: [] },
    { instructions: "The turn's.", instructionsSource: "turn", turnIds: [second.id] },
  ]);
  expect(await stored()).toHaveLength(before.length + 2);
  await rota.sessions.deleteSession({ sessionId: first.sessionId });
  expect((await stored()).sort()).toEqual(before.sort());
});

test("a step with no record, or no body, is shown in Rota's own terms and says so", async () => {
  const rota = await startRota({
    models: { main: { provider: "scripted", replies: [{ text: "hi" }] } },
    agents: { desk: { model: "main", instructions: "Be brief." } },
  });
  const turn = await ask(rota, "hello");
  const body = {
    instructions: "Be brief.",
    tools: [],
    messages: [{ role: "ROLE_USER", parts: [{ text: "hello" }] }],
  };
  const found = await requestAt(rota, turn, 1);
  expect([found.exact, found.caveat, JSON.parse(found.bodyJson)]).toMatchObject([
    false,
    expect.stringContaining("scripted"),
    body,
  ]);

  await inStore(
    rota.storage,
    `delete from revisions where id = '${(await messagesOf(rota, turn))[1].request.setupRevision}'`,
  );
  const guessed = await requestAt(rota, turn, 1);
  expect([guessed.caveat, JSON.parse(guessed.bodyJson)]).toMatchObject([
    expect.stringContaining("no record"),
    body,
  ]);
});
