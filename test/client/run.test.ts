import { once } from "node:events";
import { expect, test, vi } from "vitest";
import {
  attach,
  createRota,
  type Decision,
  ErrorReason,
  errorDetail,
  run,
  TurnState,
} from "../../src/client/index.js";
import { spawnRota } from "../support/process.js";
import { startRota } from "../support/rota.js";
import { startRelay } from "./relay.js";

const approve: Decision = { case: "approve", value: {} };
const edit = (argumentsJson: string): Decision => ({ case: "approve", value: { argumentsJson } });

/** An agent that asks to pay twice in one step. */
async function startPayer() {
  const pay = vi.fn(({ to }: Record<string, unknown>) => `paid ${to}`);
  const toolCalls = ["ann", "bob"].map((to) => ({ name: "pay", arguments: { to } }));
  const replies = [
    { when: { tool: "pay" }, text: "All done." },
    { reasoning: "Two payees.", text: "Paying. ", toolCalls },
  ];
  const inputSchema = { type: "object", required: ["to"] };
  const server = await startRota({
    models: { main: { provider: "scripted", replies } },
    agents: {
      main: {
        model: "main",
        approval: "required",
        functions: { pay: { description: "", inputSchema, run: pay } },
      },
    },
  });
  return { server, rota: createRota(server), pay };
}

test("a run reports its reasoning, text and tools, and returns the ended turn", async () => {
  const { rota } = await startPayer();
  const seen = { reasoning: "", text: "", calls: 0, results: 0 };
  const turn = await run(
    rota,
    { input: "Pay." },
    {
      onReasoning: (text) => (seen.reasoning += text),
      onText: (text) => (seen.text += text),
      onToolCall: () => seen.calls++,
      onToolResult: () => seen.results++,
      onApproval: () => approve,
    },
  );
  expect(seen).toEqual({ reasoning: "Two payees.", text: "Paying. All done.", calls: 2, results: 2 });
  expect(turn).toMatchObject({ state: TurnState.COMPLETED, outputText: "All done." });
});

test("an undecided approval returns the waiting turn, and attaching asks only about that one", async () => {
  const { rota } = await startPayer();
  const waiting = await run(rota, { input: "Pay." }, { onApproval: vi.fn().mockReturnValueOnce(approve) });
  expect(waiting.state).toBe(TurnState.WAITING);
  expect(waiting.pendingApprovals).toHaveLength(1);

  const onApproval = vi.fn(() => approve);
  expect((await attach(rota, waiting.id, { onApproval })).state).toBe(TurnState.COMPLETED);
  expect(onApproval).toHaveBeenCalledExactlyOnceWith(waiting.pendingApprovals[0], expect.anything());
});

test.each(["SubmitTurn", "ResolveApproval"])("a lost answer to %s does nothing twice", async (method) => {
  const { server, pay } = await startPayer();
  const relay = await startRelay(server.url);
  relay.loseAnswerTo(method);
  const turn = await run(createRota(relay), { input: "Pay." }, { onApproval: () => approve });
  expect(turn.state).toBe(TurnState.COMPLETED);
  expect((await server.turns.listTurns({})).turns).toHaveLength(1);
  expect(pay).toHaveBeenCalledTimes(2);
});

test("an approval decided elsewhere aborts its question, and a late decision is ignored", async () => {
  const { rota, pay } = await startPayer();
  const turn = await run(
    rota,
    { input: "Pay." },
    {
      async onApproval({ id }, signal) {
        const decision: Decision = { case: "reject", value: {} };
        await Promise.all([
          once(signal, "abort"),
          rota.approvals.resolveApproval({ approvalId: id, decision }),
        ]);
        return approve;
      },
    },
  );
  expect(turn.state).toBe(TurnState.COMPLETED);
  expect(pay).not.toHaveBeenCalled();
});

test("a cancel ends a run whose question is never answered", async () => {
  const { rota } = await startPayer();
  const turn = await run(
    rota,
    { input: "Pay." },
    {
      onApproval: ({ turnId }) => rota.turns.cancelTurn({ turnId }).then(() => new Promise<never>(() => {})),
    },
  );
  expect(turn.state).toBe(TurnState.CANCELLED);
});

test("a refused edit is thrown, or with onRefusal asked again", async () => {
  const { rota, pay } = await startPayer();
  const error = await run(rota, { input: "Pay." }, { onApproval: () => edit("{}") }).catch((error) => error);
  expect(errorDetail(error)?.reason).toBe(ErrorReason.INVALID_TOOL_ARGUMENTS);

  const onApproval = vi.fn(() => edit('{"to":"cy"}')).mockReturnValueOnce(edit("{}"));
  const onRefusal = vi.fn();
  await run(rota, { input: "Pay." }, { onApproval, onRefusal });
  expect(onRefusal).toHaveBeenCalledOnce();
  expect(pay.mock.calls.map(([args]) => args.to)).toEqual(["cy", "cy"]);
});

test("after a kill in mid-answer, the text that was not withdrawn is the stored text", async () => {
  const server = await spawnRota({
    models: { main: { provider: "scripted", replies: [{ text: "word ".repeat(40), delay: "10ms" }] } },
    agents: { main: { model: "main" } },
  });
  const texts = new Map<string, string>();
  const onWithdrawn = vi.fn((id: string) => texts.delete(id));
  let restarted: Promise<unknown> | undefined;
  const turn = await run(
    createRota(server),
    { input: "Go." },
    {
      onWithdrawn,
      onText(text, id) {
        texts.set(id, (texts.get(id) ?? "") + text);
        restarted ??= server.kill("SIGKILL").then(() => server.start());
      },
    },
  );
  await restarted;
  expect(onWithdrawn).toHaveBeenCalledOnce();
  expect([...texts.values()]).toEqual([turn.outputText]);
});
