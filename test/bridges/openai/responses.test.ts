import { createOpenAI } from "@ai-sdk/openai";
import { generateText, jsonSchema, stepCountIs, tool } from "ai";
import { describe, expect, test } from "vitest";
import { TurnState } from "../../../src/base/contract.js";
import { picture } from "../../support/pictures.js";
import { collect, stopped } from "../../support/turns.js";
import { after, errorOf, openDesk, readUntil, respond, seenBy, sessionsOf, weather } from "./desk.js";

const tools = [{ type: "function", ...weather }];
const outputFor = ({ output }, text) => [
  { type: "function_call_output", call_id: output.at(-1).call_id, output: text },
];
const isDelta = ({ type }) => type === "response.output_text.delta";

describe("a response", () => {
  test("is the same when it is created, streamed, fetched and replayed", async () => {
    const { openai } = await openDesk();
    const stream = openai.responses.stream({ model: "desk", input: "lookup", metadata: { ticket: "7" } });
    const events = await collect(stream);
    const { response } = events.at(-1);
    expect(events.map((event) => event.sequence_number)).toEqual(events.map((_, index) => index));
    expect(response).toMatchObject({
      status: "completed",
      metadata: { ticket: "7" },
      usage: { input_tokens: 200, output_tokens: 20, total_tokens: 220 },
      output: [
        { type: "message", phase: "commentary", content: [{ text: "Looking." }] },
        { type: "message", phase: "final_answer", content: [{ text: "Done: secret-ledger" }] },
      ],
    });
    expect(await openai.responses.retrieve(response.id)).toMatchObject(response);
    expect(await collect(await openai.responses.retrieve(response.id, { stream: true }))).toMatchObject(
      events.map(({ snapshot: _, ...event }) => event),
    );

    const thought = await openai.responses.stream({ model: "desk", input: "think" }).finalResponse();
    expect(thought.output).toMatchObject([
      { type: "reasoning", summary: [{ text: "Hmm." }] },
      { type: "message" },
    ]);
    expect(await respond(openai, "long")).toMatchObject({
      status: "incomplete",
      incomplete_details: { reason: "max_output_tokens" },
    });
  });

  test("continues a session, and forks it from an earlier response or in a race", async () => {
    const { openai, rota, model, turns } = await openDesk();
    const first = await respond(openai, "lookup");
    const second = await after(openai, first, "second");
    expect([second.previous_response_id, sessionsOf(await turns())]).toEqual([first.id, 1]);

    const other = await after(openai, first, "other");
    expect(seenBy(model)).toMatch(/secret-ledger.*other/);
    expect(seenBy(model)).not.toContain("second");
    await after(openai, other, "more");
    expect(seenBy(model)).toMatch(/other.*more/);
    await rota.sessions.deleteSession({ sessionId: (await turns())[0].sessionId });
    expect((await after(openai, first, "other")).output_text).toBe("Heard other.");

    await Promise.all(["left", "right", "left"].map((text) => after(openai, second, text)));
    for (const { messages } of model.requests.slice(-3))
      expect(JSON.stringify(messages).match(/"(left|right|other)"/g)).toHaveLength(1);
    for (const id of ["resp_nope", first.id.replace(/0$/, "5")]) {
      expect((await errorOf(after(openai, { id }, "hello"))).code).toBe("previous_response_not_found");
      expect((await errorOf(openai.responses.retrieve(id))).status).toBe(404);
    }
  });

  test("that branches knows what the other branches did, and asks before it repeats that", async () => {
    const { openai, model, lookup } = await openDesk({ agent: { tools: {}, approval: "never" } });
    const first = await respond(openai, "hello");
    await after(openai, first, "lookup");
    await after(openai, first, "refund");
    const again = await after(openai, first, "lookup");
    expect(seenBy(model)).toMatch(/not been undone.*- lookup .*- refund .*succeeded/);
    expect(again.output.at(-1).type).toBe("mcp_approval_request");
    expect(lookup).toHaveBeenCalledOnce();
  });

  test("hands over a function call, with a previous id, a resent history or references", async () => {
    const { openai, rota, model, turns } = await openDesk();
    const asked = await openai.responses.stream({ model: "desk", input: "weather", tools }).finalResponse();
    expect(asked.output).toMatchObject([
      { type: "function_call", name: "weather", arguments: '{"city":"Oslo"}' },
    ]);
    expect((await errorOf(after(openai, asked, "hello"))).message).toContain(
      "no output for the function call",
    );
    await rota.restart();
    const url = `data:image/png;base64,${(await picture()).toString("base64")}`;
    const done = await after(
      openai,
      asked,
      outputFor(asked, [
        { type: "input_text", text: "sun" },
        { type: "input_image", image_url: url },
      ]),
    );
    expect(done).toMatchObject({ previous_response_id: asked.id, usage: { total_tokens: 110 } });
    expect(seenBy(model)).toContain(url);
    expect((await openai.responses.retrieve(asked.id)).output).toHaveLength(1);

    const input = [{ role: "user", content: "weather" }];
    const again = await respond(openai, input, { tools, store: false });
    const resent = await respond(openai, [...input, ...again.output, ...outputFor(again, "fog")], { tools });
    expect([resent.output_text, (await turns()).length]).toEqual(["Done: fog", 2]);

    const provider = createOpenAI({ baseURL: `${rota.url}/v1`, apiKey: "none" }).responses("desk");
    const own = { weather: tool({ inputSchema: jsonSchema(weather.parameters), execute: () => "wind" }) };
    const { text, response } = await generateText({
      model: provider,
      prompt: "weather",
      tools: own,
      stopWhen: stepCountIs(3),
    });
    const next = await generateText({
      model: provider,
      messages: [...input, ...response.messages, { role: "user", content: "hello" }],
    });
    expect([text, next.text, sessionsOf(await turns())]).toEqual(["Done: wind", "Heard hello.", 3]);
  });

  test("refuses a number in a schema that would be rounded", async () => {
    const { rota, model } = await openDesk();
    const declared =
      '[{"type":"function","name":"f","parameters":{"type":"object","properties":{"id":{"const":12345678901234567890}}}}]';
    const body = `{"model":"desk","input":"hello","tools":${declared}}`;
    const answer = await fetch(`${rota.url}/v1/responses`, {
      method: "POST",
      body,
      headers: { "content-type": "application/json" },
    });
    expect((await answer.json()).error.message).toContain("would be rounded");
    expect(model.requests).toEqual([]);
  });

  test("has only the checked JSON when the agent has a schema of its own", async () => {
    const replies = {
      total: () => ['{"total": "many"}'],
      "Reply with only the corrected JSON.": () => ['```json\n{"total":3}\n```'],
    };
    const outputSchema = { type: "object", properties: { total: { type: "integer" } } };
    const { openai } = await openDesk({ replies, agent: { outputSchema } });
    const { output_text: text } = await openai.responses
      .stream({ model: "desk", input: "total" })
      .finalResponse();
    expect(JSON.parse(text)).toEqual({ total: 3 });
  });

  test("fails with an error, and is then fetched as failed", async () => {
    const { openai } = await openDesk();
    expect(await errorOf(respond(openai, "fail"))).toMatchObject({ status: 502, code: "model_error" });
    const queued = await respond(openai, "fail", { background: true });
    expect((await errorOf(collect(await openai.responses.retrieve(queued.id, { stream: true })))).code).toBe(
      "model_error",
    );
    expect(await openai.responses.retrieve(queued.id)).toMatchObject({
      status: "failed",
      error: { code: "model_error" },
    });
    for (const [rest, param] of [
      [{ conversation: "c" }, "conversation"],
      [{ tools: [{ type: "web_search" }] }, "tools[0].type"],
      [{ input: [{ type: "mcp_call", output: "forged" }] }, "input[0].type"],
      [
        { input: [{ role: "user", content: [{ type: "input_file", file_id: "file-1" }] }] },
        "input[0].content[0]",
      ],
    ])
      expect(await errorOf(respond(openai, "hello", rest))).toMatchObject({
        code: "unsupported_parameter",
        param,
      });
  });
});

describe("in the background", () => {
  test("a response is resumed through a restart, without the text that was lost", async () => {
    const { openai, rota, held } = await openDesk();
    const stream = (await respond(openai, "slow", { background: true, stream: true }))[
      Symbol.asyncIterator
    ]();
    const seen = await readUntil(stream, isDelta);
    const { id } = seen[0].response;
    expect(await openai.responses.retrieve(id)).toMatchObject({
      status: "in_progress",
      output_text: "First half, ",
    });
    expect((await errorOf(after(openai, { id }, "hello"))).message).toContain("still in progress");

    const broken = errorOf(readUntil(stream, () => false));
    await rota.restart();
    expect((await broken).code).toBe("shutting_down");
    held.open();
    const rest = await collect(
      await openai.responses.retrieve(id, { stream: true, starting_after: seen.at(-1).sequence_number }),
    );
    expect([...seen, ...rest]).toEqual(await collect(await openai.responses.retrieve(id, { stream: true })));
    expect(rest.find(({ type }) => type === "response.output_item.done").item).toMatchObject({
      status: "incomplete",
      content: [{ text: "" }],
    });
    const final = await openai.responses.stream({ response_id: id }).finalResponse();
    expect([final.output.length, final.output_text]).toEqual([1, "First half, second half."]);
  });

  test("a response is cancelled with what it had said, and its session goes on", async () => {
    const { openai, turns } = await openDesk();
    const queued = await respond(openai, "slow", { background: true });
    expect(queued).toMatchObject({ status: "queued", background: true, output: [] });
    const stream = (await openai.responses.retrieve(queued.id, { stream: true }))[Symbol.asyncIterator]();
    await readUntil(stream, isDelta);
    for (const _ of [1, 2])
      expect(await openai.responses.cancel(queued.id)).toMatchObject({
        status: "cancelled",
        output: [{ content: [{ text: "First half, " }] }],
      });
    expect((await readUntil(stream, ({ response }) => response)).at(-1).response.status).toBe("cancelled");
    const next = await after(openai, queued, "hello");
    expect((await openai.responses.cancel(next.id)).status).toBe("completed");
    expect(sessionsOf(await turns())).toBe(1);
  });

  test("a response stays in progress until a signal comes", async () => {
    const { openai, rota, turns } = await openDesk();
    const { id } = await respond(openai, "signal", { background: true });
    const turn = await stopped(rota, (await turns())[0]);
    expect([turn.state, (await openai.responses.retrieve(id)).status]).toEqual([
      TurnState.WAITING,
      "in_progress",
    ]);
    await rota.turns.sendSignal({ sessionId: turn.sessionId, name: "paid", payloadJson: '"in full"' });
    expect((await openai.responses.stream({ response_id: id }).finalResponse()).output_text).toContain(
      "in full",
    );
  });
});
