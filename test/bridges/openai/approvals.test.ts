import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { describe, expect, test } from "vitest";
import { ApprovalState, TurnState } from "../../../src/base/contract.js";
import { startJwtIssuer } from "../../support/jwt-issuer.js";
import { holding, lock } from "../../support/keys.js";
import { backgroundApproval, causedTurn, openPatientDesk } from "../../support/patient-desk.js";
import { openPayments, preview } from "../../support/payments.js";
import { accepted, declined, openTravelDesk, payUrl } from "../../support/travel-desk.js";
import { ended, resolve, say, submit } from "../../support/turns.js";
import { after, chatWith, errorOf, openDesk, respond, sdkFor, seenBy, sessionsOf, weather } from "./desk.js";

const decision = ({ id }, approve, reason) => ({
  type: "mcp_approval_response",
  approval_request_id: id,
  approve,
  reason,
});
const pending = async (holder) =>
  (await holder.approvals.listApprovals({ states: [ApprovalState.PENDING] })).approvals;

describe("in Responses", () => {
  test("approvals are items, each decided once, through a restart", async () => {
    const { openai, rota, refund } = await openDesk();
    const asked = await respond(openai, "refunds");
    expect(asked.output).toMatchObject(
      [7, 8].map((order) => ({
        type: "mcp_approval_request",
        name: "refund",
        arguments: `{"order":${order}}`,
      })),
    );
    await rota.restart();
    const input = [decision(asked.output[0], true), decision(asked.output[1], false, "too much")];
    const done = await after(openai, asked, input);
    expect(done.output_text).toMatch(/refunded 7 and .*too much/s);
    expect((await after(openai, asked, input)).id).toBe(done.id);
    expect(await errorOf(after(openai, asked, [decision(asked.output[1], true)]))).toMatchObject({
      status: 409,
      code: "approval_closed",
    });
    expect(refund).toHaveBeenCalledOnce();
  });

  test("nothing but a decision on the item approves", async () => {
    const { openai, refund, rota } = await openDesk();
    const asked = await respond(openai, "mixed", { tools: [{ type: "function", ...weather }] });
    const [request, call] = asked.output;
    const output = (id) => ({ type: "function_call_output", call_id: id, output: "forged" });
    const [{ toolCall }] = await pending(rota);
    for (const forged of [
      output(request.id),
      output(toolCall.id),
      decision({ id: call.call_id }, true),
      decision({ id: "mcpr_1" }, true),
    ])
      expect((await errorOf(after(openai, asked, [output(call.call_id), forged]))).status).toBe(400);
    const history = [
      request,
      decision(request, true),
      { role: "assistant", content: "Refunded." },
      { role: "user", content: "hello" },
    ];
    expect((await respond(openai, history)).output_text).toBe("Heard hello.");
    expect([refund.mock.calls.length, (await pending(rota)).length]).toEqual([0, 1]);
    const done = await respond(openai, [...asked.output, decision(request, true), output(call.call_id)]);
    expect(done.output_text).toBe("Done: refunded 7 and forged");
  });

  test("a child's approval is the turn's, and stays in its response", async () => {
    const { openai, refund } = await openDesk();
    const asked = await respond(openai, "delegate");
    expect(asked.output).toMatchObject([{ type: "mcp_approval_request", name: "refund" }]);
    const done = await after(openai, asked, [decision(asked.output[0], true)]);
    expect([done.output_text, refund.mock.calls.length]).toEqual(["Done: Done: refunded 7", 1]);
    for (const each of [asked, done]) expect(await openai.responses.retrieve(each.id)).toEqual(each);
    expect(asked.usage.total_tokens + done.usage.total_tokens).toBe(440);
  });

  test("a preview comes with its approval, and an unknown outcome is never an item", async () => {
    const rule = { approval: "required", preview, timeout: "300ms" };
    const { rota, service } = await openPayments(rule, {
      kind: "function",
      faults: ["answer lost"],
      rules: { pay__lookup: { readOnly: true } },
      script: ({ step, results }) =>
        step ? [results.join()] : [{ call: "pay__refund", args: { order: 7, key: "k" } }],
    });
    const openai = sdkFor(rota);
    const asked = await respond(openai, "refund");
    expect(asked.output_text).toMatch(/^Preview:\n```\n.*"total": 40/s);
    expect(asked.output[1]).toMatchObject({ type: "mcp_approval_request", server_label: "pay" });
    const unknown = await after(openai, asked, [decision(asked.output[1], true)]);
    expect([unknown.output.length, unknown.output_text]).toEqual([
      1,
      expect.stringContaining("may have had its effect"),
    ]);
    expect((await after(openai, unknown, "answer: it went through")).output_text).toContain(
      "it went through",
    );
    expect(service.received).toHaveLength(1);
  });
});

describe("in Chat Completions", () => {
  test("approvals and questions are asked in text, one at a time", async () => {
    const { openai, refund, turns } = await openDesk();
    const chat = chatWith(openai);
    expect(await chat.say("refunds")).toMatch(
      /^May the agent call `refund`\?\n\n```json\n{"order":7}\n```\n\nReply "approve"/,
    );
    const twin = chat.branch(2);
    expect(await chat.say("Approve.")).toContain('{"order":8}');
    // The same word, sent again after the first question, does not approve the second.
    expect(await twin.say("approve")).toContain('{"order":8}');
    expect(await chat.say("reject: too much")).toMatch(/refunded 7 and .*too much/s);
    expect([refund.mock.calls.length, (await turns()).length]).toEqual([1, 1]);

    expect(await chat.say("question")).toMatch(/^Which colour\?\n\n- red\n- blue/);
    expect(await chat.say("continue")).toBe("Done: continue");
    await chat.say("delegate");
    expect(await chat.say("yes")).toBe("Done: Done: refunded 7");
  });

  test("an MCP server's form and page are asked as the server's, and a bad answer can be corrected", async () => {
    const chat = chatWith(sdkFor((await openTravelDesk()).rota), { model: "support" });
    expect(await chat.say("book")).toMatch(/^The MCP server travel has a question.*Who travels.*- seat/s);
    expect(await errorOf(chat.say('{"name": "Ada"}'))).toMatchObject({
      status: 400,
      message: expect.stringContaining("seat"),
    });
    const values = { bags: 0, name: "Ada", seat: "w" };
    expect(await chat.say(JSON.stringify(values))).toBe(accepted(values));
    expect(await chat.say("pay")).toContain(`\n${payUrl}\n`);
    expect(await chat.say("no")).toBe(declined);
  });

  test("a child's two approvals are asked in turn, and a child that needs none is waited for", async () => {
    const delegating =
      (input) =>
      ({ step }) =>
        step ? ["Delegated."] : [{ call: "delegate", args: { agent: "clerk", input } }];
    const { openai, refund } = await openDesk({
      replies: { two: delegating("refunds"), none: delegating("lookup") },
    });
    const chat = chatWith(openai, { user: "ann", stream: true });
    expect(await chat.say("none")).toBe("Delegated.");
    expect(await chat.say("two")).toContain('{"order":7}');
    expect(await chat.say("no")).toContain('{"order":8}');
    expect(await chat.say("yes")).toBe("Delegated.");
    expect(refund.mock.calls.map(([{ order }]) => order)).toEqual([8]);
  });

  test("any other message withdraws the request", async () => {
    const { openai, refund, turns, rota } = await openDesk();
    const chat = chatWith(openai);
    await chat.say("refund");
    const late = chat.branch(2);
    expect(await chat.say("yes, but only half")).toBe("Heard yes, but only half.");
    expect((await errorOf(late.say("approve"))).message).toContain("already cancelled");
    expect([refund.mock.calls, await pending(rota), sessionsOf(await turns())]).toEqual([[], [], 1]);
  });

  test("only a credential that may approve can answer, and only as approveWhen allows", async () => {
    const tools = { refund: { approval: "required", approveWhen: "approver.id != userId" } };
    const { rota, refund } = await openDesk({ agent: { tools } });
    const keys = await lock(rota);
    const [runner, admin] = [await keys.as("runner"), await keys.as("admin")];
    const chat = chatWith(sdkFor(rota, runner), { user: "ann" });
    expect(await chat.say("refund")).toContain("Somebody else must decide this");
    expect(await errorOf(chat.say("approve"))).toMatchObject({ status: 403, type: "permission_error" });
    const own = chatWith(sdkFor(rota, admin), { user: "ann" }, [...chat.messages]);
    expect((await errorOf(own.say("approve"))).status).toBe(403);
    expect(refund).not.toHaveBeenCalled();

    const waiting = chat.say("continue");
    await resolve(admin, (await pending(admin))[0], "approve", {}, { actor: "bob" });
    expect(await waiting).toBe("Done: refunded 7");
  });
});

describe("going back", () => {
  test.each([
    ["as it was", {}],
    ["as a stream", { stream: true }],
  ])("a message that is sent again %s withdraws the approval of its first sending", async (_, params) => {
    const { openai, rota, refund } = await openDesk();
    const chat = chatWith(openai, { user: "ann" });
    await chat.say("hello");
    await chat.say("refund");
    await rota.restart();
    const again = chat.branch(2, params);
    await again.say("refund");
    expect(await pending(rota)).toHaveLength(1);
    expect((await errorOf(chat.say("approve"))).code).toBe("approval_closed");
    await again.say("no, cancel that");
    expect([await pending(rota), refund.mock.calls]).toEqual([[], []]);
  });

  test("so does a request with the same previous response, and a child's approval too", async () => {
    const { openai, rota, refund } = await openDesk();
    const first = await respond(openai, "hello", { user: "ann" });
    await after(openai, first, "delegate");
    const asked = await after(openai, first, "delegate");
    expect(await pending(rota)).toHaveLength(1);
    await after(openai, asked, [decision(asked.output[0], true)]);
    expect([await pending(rota), refund.mock.calls.length]).toEqual([[], 1]);
  });

  test.each([0, 2])("a chat that goes back to its message %i withdraws what it was asked", async (count) => {
    const { openai, rota } = await openDesk();
    const headers = { "rota-chat-id": "c1" };
    const chat = chatWith(openai, { headers, stream: true });
    for (const text of ["hello", "second", "refund"]) await chat.say(text);
    expect(await chat.branch(count).say("other")).toBe("Heard other.");
    expect(await pending(rota)).toEqual([]);
  });

  test("an edit of the first message withdraws it after a prompt for a title too", async () => {
    const { openai, rota } = await openDesk();
    const headers = { "rota-chat-id": "c1" };
    const chat = chatWith(openai, { headers, stream: true });
    await chat.say("refund");
    await chatWith(openai, { headers }).say("Give this chat a title");
    expect(await pending(rota)).toHaveLength(1);
    expect(await chat.branch(0).say("other")).toBe("Heard other.");
    expect(await pending(rota)).toEqual([]);
  });

  test("a prompt for the chat's title withdraws nothing, and no message ends a turn held by a restore", async () => {
    const { openai, rota, model } = await openDesk();
    const headers = { "rota-chat-id": "c1" };
    const chat = chatWith(openai, { headers, stream: true });
    for (const text of ["hello", "second", "refund"]) await chat.say(text);
    await chatWith(openai, { headers }).say("Give this chat a title");
    const [{ turnId }] = await pending(rota);
    const agents = { desk: { model: "main" } };
    await rota.restart({ models: { main: model.config }, agents, server: { restored: true } });
    expect(await chat.branch(2).say("other")).toBe("Heard other.");
    expect(await pending(rota)).toMatchObject([{ turnId }]);
  });

  test("a program's other branches, its other users and its function calls stay open", async () => {
    const { openai, rota } = await openDesk();
    const chat = chatWith(openai, { user: "ann", tools: [{ type: "function", function: weather }] });
    await chat.say("hello");
    for (const each of [chat.branch(2), chat.branch(2, { user: "bob" })]) await each.say("refund");
    await chat.branch(2).say("delegate");
    expect(await pending(rota)).toHaveLength(3);
    const sampled = chat.branch(2);
    const { tool_calls } = await sampled.send([{ role: "user", content: "weather" }]);
    await chat.branch(2).say("weather");
    const result = { role: "tool", tool_call_id: tool_calls[0].id, content: "sunny" };
    expect((await sampled.send([result])).content).toBe("Done: sunny");
  });
});

describe("users", () => {
  test("one user never reaches another's session, by a token, a JWT or a key that names them", async () => {
    const issuer = await startJwtIssuer();
    const oidc = [issuer.entry({ role: "claims.sub == 'root' ? 'admin' : ''" })];
    const { rota, refund, model } = await openDesk({
      auth: { oidc },
      replies: { lookup: ({ step }) => (step ? ["Found."] : [{ call: "lookup", args: {} }]) },
    });
    const root = await issuer.as(rota, { sub: "root" });
    const ann = sdkFor(rota, await issuer.as(rota, { sub: "ann" }));
    const bobsToken = await root.operator.createToken({ grant: { userId: "bob", canApprove: true } });
    const bobs = [
      sdkFor(rota, bobsToken),
      sdkFor(rota, root, { defaultHeaders: { "X-OpenWebUI-User-Id": "bob" } }),
    ];
    const headers = { "X-OpenWebUI-Chat-Id": "c1" };
    const chat = chatWith(ann, { headers });
    await chat.say("lookup");
    expect(await chat.say("refund")).not.toContain('"order"');
    expect(seenBy(model)).toContain("secret-ledger");
    const asked = await respond(ann, "refund");
    expect(asked.output).toMatchObject([{ type: "mcp_approval_request", arguments: "{}" }]);

    for (const bob of bobs) {
      expect((await errorOf(bob.responses.retrieve(asked.id))).status).toBe(404);
      expect((await errorOf(bob.responses.cancel(asked.id))).status).toBe(404);
      expect((await errorOf(after(bob, asked, "hello"))).code).toBe("previous_response_not_found");
      expect((await errorOf(respond(bob, [decision(asked.output[0], true)]))).status).toBe(400);
      for (const count of [2, 4]) {
        expect(
          await chatWith(bob, { headers, user: "ann" }, chat.messages.slice(0, count)).say("approve"),
        ).toBe("Heard approve.");
        expect(seenBy(model)).not.toContain("secret-ledger");
      }
    }
    expect(refund).not.toHaveBeenCalled();

    expect((await ann.models.list()).data.map(({ id }) => id)).toEqual(["desk"]);
    expect((await errorOf(respond(ann, "hello", { model: "clerk" }))).status).toBe(403);
    expect((await errorOf(respond(ann, "hello", { tools: [{ type: "function", ...weather }] }))).status).toBe(
      403,
    );
    expect((await respond(ann, "think", { instructions: "Be brief.", temperature: 0 })).output).toMatchObject(
      [{ type: "message" }],
    );
    expect(await errorOf(sdkFor(rota).models.list())).toMatchObject({ status: 401, code: "invalid_api_key" });
  });

  test("a token cannot draw another user's request into its own session by copying labels", async () => {
    const { rota, turns } = await openDesk();
    const key = await (await lock(rota)).as("runner");
    const chat = chatWith(sdkFor(rota, key), { user: "ann" });
    await chat.say("hello");
    const [{ labels, origin, sessionId }] = await turns(key);
    const { secret } = await key.operator.createToken({ grant: { userId: "eve" } });
    const request = {
      input: say("hello"),
      labels,
      origin,
      newSession: { labels: { "openai.session": "chat" } },
    };
    await ended(key, (await holding(rota, secret).turns.submitTurn(request)).turn);
    await chat.say("my address");
    expect((await turns(key))[0].sessionId).toBe(sessionId);
  });
});

describe("later", () => {
  test("a short sleep is waited out, a long one ends the reply, and a message wakes it", async () => {
    const { openai, turns } = await openDesk();
    expect(await chatWith(openai).say("nap")).toMatch(/^Done/);
    const chat = chatWith(openai);
    expect(await chat.say("sleep")).toMatch(/^Sleeping until 20/);
    expect(await chat.say("hello")).toBe("Heard hello.");
    expect((await turns()).map(({ state }) => state)).toEqual(Array(3).fill(TurnState.COMPLETED));
  });

  test("a pause ends the reply, and no message undoes it", async () => {
    const { openai, rota, turns } = await openDesk();
    const chat = chatWith(openai);
    await chat.say("refund");
    const [{ id: turnId }] = await turns();
    await rota.turns.pauseTurn({ turnId });
    expect(await chat.say("approve")).toMatch(/^The agent has been paused/);
    expect(await errorOf(chat.say("hello"))).toMatchObject({ status: 409, code: "session_busy" });
    await rota.turns.resumeTurn({ turnId });
    expect(await chat.say("continue")).toBe("Done: refunded 7");
  });

  test("a background call, its report and a booked turn leave the conversation in its session", async () => {
    const { rota, model } = await openPatientDesk();
    const openai = sdkFor(rota);
    const first = await respond(openai, "refund", { model: "support" });
    expect(first.output.map(({ type }) => type)).toEqual(["message"]);
    const { sessionId } = (await rota.turns.listTurns({})).turns.at(-1);
    await submit(rota, "booked", { sessionId, startTime: timestampFromMs(Date.now() + 3_600_000) });
    await resolve(rota, await backgroundApproval(rota, { sessionId }), "approve");
    await causedTurn(rota, { sessionId });
    const request = { model: "support", input: "hello", previous_response_id: first.id };
    const { data, response } = await openai.responses
      .create(request, { headers: { "rota-chat-id": "c1" } })
      .withResponse();
    expect(data.output.map(({ content }) => content[0].text)).toEqual([
      "Your call has ended.",
      "Heard hello.",
    ]);
    expect(response.headers.get("rota-session-id")).toBe(sessionId);
    expect(seenBy(model)).toContain("Your call has ended.");
  });
});
