import assert from "node:assert/strict";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ApprovalState, TurnState } from "rota/client";
import { counted, elapsedMs, figure, median } from "./figures.js";
import { launch } from "./launch.js";
import { copySession } from "./store.js";
import { checkAnswer, runTurn, toolTurns } from "./turns.js";

const config = toolTurns({ approval: "required" });
const pageSize = 50;

/** A server with 100,000 turns that wait for approval, beside one with none. */
export default async function waiting({ folder, scaled }) {
  const count = scaled(100_000, pageSize);
  const [emptyDir, fullDir] = [join(folder, "empty"), join(folder, "full")];
  await (await launch(emptyDir, config)).stop();
  const writer = await launch(fullDir, config);
  const original = await runTurn(writer);
  assert.equal(original.state, TurnState.WAITING);
  await writer.stop();
  copySession(fullDir, original.sessionId, count - 1);

  const [empty, full] = await Promise.all([launch(emptyDir, config), launch(fullDir, config)]);
  const inbox = (rota) => rota.approvals.listApprovals({ states: [ApprovalState.PENDING], pageSize });
  await Promise.all([empty, full].map(inbox));
  const usage = () => Promise.all([empty.usage(), full.usage()]);
  // Past the collections that follow start-up, and then long enough to take in a round of health checks.
  await sleep(scaled(15_000));
  const idleMs = scaled(30_000);
  const before = await usage();
  await sleep(idleMs);
  const after = await usage();
  const cpuPercent = (index) => ((after[index].cpuMs - before[index].cpuMs) / idleMs) * 100;

  const pages = [];
  for (let round = 0; round < scaled(200, 10); round++)
    pages.push(await elapsedMs(async () => assert.equal((await inbox(full)).approvals.length, pageSize)));
  const pageCpuMs = ((await full.usage()).cpuMs - after[1].cpuMs) / pages.length;

  assert.equal((await full.operator.getOverview()).workload.waitingTurns, BigInt(count));
  const [copy] = (await inbox(full)).approvals;
  await full.approvals.resolveApproval({ approvalId: copy.id, decision: { case: "approve", value: {} } });
  checkAnswer((await full.turns.waitTurn({ turnId: copy.turnId, untilTerminal: true })).turn);

  const turns = counted(count, "turns waiting");
  return [
    figure(`memory with ${turns}, over that with none`, (after[1].rss - after[0].rss) / 1e6, "MB", {
      atMost: 20,
    }),
    figure(`idle CPU with ${turns}`, cpuPercent(1), "%", { atMost: 1 }),
    figure("idle CPU with none", cpuPercent(0), "%"),
    figure(`the inbox's first page of ${pageSize}, p50`, median(pages), "ms", { atMost: 10 }),
    figure("server's CPU a page", pageCpuMs, "ms"),
  ];
}
