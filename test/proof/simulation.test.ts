import { create } from "@bufbuild/protobuf";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { ModelError } from "../../src/agent/models/model.js";
import { FailureReason, PartSchema } from "../../src/base/contract.js";
import { kinds, say } from "../support/turns.js";
import { mutants } from "./mutant-plugin.js";
import { rareCases } from "./reached.js";
import { drive, simulate } from "./simulate.js";
import { sleep } from "./simulated-node.js";
import { stage } from "./stage.js";
import { checkTimelines, timelineCases } from "./timelines.js";
import { leaseMs, World } from "./world.js";

vi.mock("../../src/agent/models/clients/open.js", () => ({ openModel: async () => stage.world }));
vi.mock("../../src/agent/tools/mcp/connector.js", () => import("./simulated-mcp.js"));

beforeEach(() => {
  vi.useFakeTimers({ now: 1_800_000_000_000 });
});
afterEach(() => {
  vi.useRealTimers();
});

const { ROTA_SEED, ROTA_SEEDS = "10", ROTA_FIRST_SEED = "1", ROTA_MUTANT } = process.env;
const seeds = ROTA_SEED
  ? [Number(ROTA_SEED)]
  : Array.from({ length: Number(ROTA_SEEDS) }, (_, index) => Number(ROTA_FIRST_SEED) + index);
const timeout = 60_000 + 10_000 * seeds.length;

if (ROTA_MUTANT) {
  const [checker] = ROTA_MUTANT.split("-");
  test(`checker ${checker} fails without its mechanism`, { timeout }, async () => {
    // Few seeds catch some mutants. One that did is tried first, though a change to the world may have spoilt it.
    for (const seed of new Set([mutants[ROTA_MUTANT].likelySeed ?? seeds[0], ...seeds])) {
      const found = (await simulate(seed)).problems.find((problem) => problem.startsWith(`${checker}:`));
      if (found) return console.log(`Caught at seed ${seed}. ${found}`);
    }
    expect.unreachable(`no seed up to ${seeds.length} made ${ROTA_MUTANT} fail`);
  });
} else {
  test(`every guarantee holds through crashes, pauses and outages, on ${seeds.length} seeds`, {
    timeout,
  }, async () => {
    const seen = new Set();
    const drawn = [];
    for (const seed of seeds) {
      const { problems, cases, events } = await simulate(seed);
      const timelines = checkTimelines(events);
      drawn.push(...new Set(timelines.cases));
      expect
        .soft(
          [...problems, ...timelines.problems],
          `To run this again: ROTA_SEED=${seed} npm test -- simulation`,
        )
        .toEqual([]);
      for (const each of cases) seen.add(each);
    }
    if (!ROTA_SEED) expect(rareCases.filter((each) => !seen.has(each))).toEqual([]);
    if (!ROTA_SEED)
      expect(timelineCases.filter((name) => !drawn.some((each) => name.test(each)))).toEqual([]);
  });

  test("a seed gives the same history every time", { timeout }, async () => {
    const outline = async () => kinds((await simulate(7)).events);
    expect(await outline()).toEqual(await outline());
  });

  test("running time is spent across a wait and a crash, and then stops a turn in mid-reply", async () => {
    const world = new World(1);
    world.healed = true;
    world.config.agents.helper.builtins = ["ask_user"];
    const question = {
      kind: { case: "toolCall", value: { name: "ask_user", argumentsJson: '{"question":"Go on?"}' } },
    };
    world.reply = async ({ messages }, onDelta) => {
      for (let second = 0; messages.length > 1 || second < 25; second++)
        onDelta("text", await sleep(1000).then(() => "."));
      return { parts: [create(PartSchema, question)], truncated: false };
    };
    const story = async () => {
      await world.start(1);
      const call = (name, request) => world.living[0].call(name, request);
      const { id: turnId } = (await call("SubmitTurn", { agentId: "helper", input: say("go") })).turn;
      const [{ id: approvalId }] = (await call("WaitTurn", { turnId })).turn.pendingApprovals;
      await sleep(70_000);
      await call("ResolveApproval", { approvalId, decision: { case: "answer", value: { text: "yes" } } });
      await sleep(20_000);
      world.living[0].crash();
      await sleep(120_000);
      await world.addNode("another");
      const resumedMs = Date.now();
      const { failure } = (await call("WaitTurn", { turnId, untilTerminal: true })).turn;
      return { reason: failure.reason, seconds: Math.round((Date.now() - resumedMs) / 1000) };
    };
    const { reason, seconds } = await drive(story());
    expect(reason).toBe(FailureReason.TIME_LIMIT);
    expect(seconds).toBeOneOf([15, 16, 17]);
  });

  test("a reply that fails while the database cannot be read is withdrawn and counted", async () => {
    const world = new World(1);
    world.healed = true;
    world.reply = async ({ cacheKey: sessionId }, onDelta) => {
      const isFirst = world.outageUntilMs === 0;
      onDelta("text", isFirst ? "cut off" : "whole");
      await sleep(200);
      if (!isFirst) return { parts: [create(PartSchema, say("whole")[0])], truncated: false };
      // Another node's commit makes the runner read the log before it can deal with the failure.
      await world.nodes[1].call("SendSignal", { sessionId, name: "paid" });
      await sleep(leaseMs / 2);
      world.outageUntilMs = Date.now() + 500;
      throw new ModelError("invalidRequest", "no");
    };
    const story = async () => {
      await world.start(2);
      const call = (name, request) => world.nodes[0].call(name, request);
      const { id: turnId } = (await call("SubmitTurn", { input: say("go") })).turn;
      await sleep(5000);
      return (await call("ListEvents", { turnId })).events;
    };
    expect(kinds(await drive(story())).slice(3)).toEqual([
      "textDelta",
      "messageWithdrawn",
      "modelCallAbandoned",
      "textDelta",
      "messageCompleted",
      "turnCompleted",
    ]);
  });

  test.each(["crashes", "freezes"])(
    "when a node %s, another takes over within one lease and 2 s",
    async (fault) => {
      const world = new World(1);
      world.healed = true;
      world.reply = () => new Promise(() => {});
      const takeOverMs = async () => {
        await world.start(2);
        const [first, second] = world.nodes;
        const { turn } = await first.call("SubmitTurn", { input: say("go") });
        await sleep(10 * leaseMs);
        const faultMs = Date.now();
        if (fault === "crashes") first.crash();
        else first.pausedUntilMs = faultMs + 3_600_000;
        for await (const { events = [] } of second.stream(
          "StreamEvents",
          { turnId: turn.id },
          new AbortController().signal,
        )) {
          if (kinds(events).includes("turnResumed")) break;
        }
        return Date.now() - faultMs;
      };
      const elapsedMs = await drive(takeOverMs());
      expect(elapsedMs).toBeGreaterThan(leaseMs / 2);
      expect(elapsedMs).toBeLessThan(leaseMs + 2000);
    },
  );
}
