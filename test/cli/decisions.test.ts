import { expect, test } from "vitest";
import { call, never } from "../support/model-double.js";
import { callsThenDone, openShop } from "../support/shop.js";
import { ask, ended, stopped } from "../support/turns.js";
import { rota } from "./launch.js";

test("a call is shown, edited and granted for the session, and its transcript printed", async () => {
  const { rota: server, shop } = await openShop(callsThenDone(call("shop__refund", { order: 1 })));
  const turn = await ask(server, "refund");
  const { id } = turn.pendingApprovals[0];
  expect((await rota(server, "approvals", "get", id)).stdout).toMatch(/state +pending.*"order": 1/s);
  await rota(server, "approvals", "approve", id, "--arguments", '{"order":2}', "--for-session");
  await ended(server, turn);
  await ask(server, "again", { sessionId: turn.sessionId });
  expect(shop.calls.map(({ args }) => args)).toEqual([{ order: 2 }, { order: 1 }]);
  expect((await rota(server, "sessions", "messages", turn.sessionId)).stdout).toMatch(
    /^user +refund.*← shop__refund: .*refunded 2/s,
  );
});

test("a call is rejected with feedback, and a turn is cancelled with a reason", async () => {
  const { rota: server, model } = await openShop(callsThenDone(call("shop__refund", { order: 1 })));
  const [first, second] = await Promise.all([ask(server, "a"), ask(server, "b")]);
  const [, cancelled] = await Promise.all([
    rota(server, "approvals", "reject", first.pendingApprovals[0].id, "--feedback", "Too old"),
    rota(server, "turns", "cancel", second.id, "--reason", "Not needed"),
  ]);
  await ended(server, first);
  expect(model.requests.at(-1).results).toEqual([expect.stringContaining("Too old")]);
  expect(cancelled.stdout).toMatch(/state +cancelled.*Not needed/s);
});

test("an unknown outcome is retried, and then answered", async () => {
  const { rota: server, model } = await openShop(callsThenDone(call("shop__lookup")), {
    tools: { lookup: { run: () => never } },
    agent: { tools: { shop__lookup: { approval: "never", timeout: "300ms" } } },
  });
  const turn = await ask(server, "look");
  const retried = await rota(server, "approvals", "retry", turn.pendingApprovals[0].id);
  expect(retried.stdout).toMatch(/state +retried/);
  const [again] = (await stopped(server, turn)).pendingApprovals;
  await rota(server, "approvals", "answer", again.id, "It was found");
  await ended(server, turn);
  expect(model.requests.at(-1).results).toEqual(["It was found"]);
});
