import { Code } from "@connectrpc/connect";
import { expect, test } from "vitest";
import { Role } from "../../../src/base/contract.js";
import { openShop } from "../../support/shop.js";
import { ask, logOf, messagesOf, refusal, say, textOf } from "../../support/turns.js";

test("a fork can end before any of a user's messages: the first, an imported one or a copied one", async () => {
  const { rota } = await openShop(({ input }) => [`re ${input}`]);
  const history = [
    { role: Role.USER, parts: say("old") },
    { role: Role.ASSISTANT, parts: say("re old") },
  ];
  const { sessionId } = await ask(rota, "one", { newSession: { history } });
  const put = (path) => rota.artifacts.putArtifact({ sessionId, path, content: Buffer.from(path) });
  await put("early.txt");
  const two = await ask(rota, "two", { sessionId });
  await put("late.txt");
  const sequenceOf = async (sessionId, text) =>
    (await logOf(rota, { sessionId })).find(
      ({ payload }) => textOf(payload.value.message?.parts ?? []) === text,
    ).sequence;
  const forkBefore = async (from, text) => {
    const beforeSequence = await sequenceOf(from, text);
    const sessionId = (await rota.sessions.forkSession({ sessionId: from, beforeSequence })).session.id;
    const said = (await messagesOf(rota, { sessionId })).map(({ parts }) => textOf(parts));
    const { artifacts } = await rota.artifacts.listArtifacts({ sessionId });
    return { sessionId, said, files: artifacts.map(({ path }) => path) };
  };

  expect(await forkBefore(sessionId, "old")).toMatchObject({ said: [], files: [] });
  const fork = await forkBefore(sessionId, "two");
  expect(fork).toMatchObject({ said: ["old", "re old", "one", "re one"], files: ["early.txt"] });
  expect(await forkBefore(fork.sessionId, "one")).toMatchObject({
    said: ["old", "re old"],
    files: ["early.txt"],
  });

  for (const cut of [
    { beforeSequence: await sequenceOf(sessionId, "re one") },
    { beforeSequence: two.firstSequence },
    { beforeSequence: -1n },
    { beforeSequence: 2n ** 62n },
    { beforeSequence: await sequenceOf(sessionId, "two"), throughTurnId: two.id },
  ]) {
    expect(await refusal(rota.sessions.forkSession({ sessionId, ...cut }))).toMatchObject({
      code: Code.InvalidArgument,
      metadata: { field: "before_sequence" },
    });
  }
});
