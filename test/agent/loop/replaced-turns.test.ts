import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { FoldedHistory } from "../../../src/agent/loop/context/history.js";
import { EventSchema, Role, ToolOutcome } from "../../../src/base/contract.js";
import { textOf } from "../../../src/base/parts.js";

const said = (turnId, role, kind, value) => ({
  case: "messageCompleted",
  value: { message: { turnId, role, parts: [{ kind: { case: kind, value } }] } },
});
const input = (turnId) => said(turnId, Role.USER, "text", turnId);
const call = (turnId, name) =>
  said(turnId, Role.ASSISTANT, "toolCall", { id: name, name, argumentsJson: "{}" });
const result = (turnId, name) =>
  said(turnId, Role.TOOL, "toolResult", { toolCallId: name, name, outcome: ToolOutcome.SUCCEEDED });
const replaced = (turnId, effects) => ({ case: "turnExcluded", value: { turnId, effects } });
const refunded = [input("first"), call("first", "refund"), result("first", "refund")];
const note = expect.stringContaining("- refund {} succeeded");

function contextAfter(...payloads) {
  const history = new FoldedHistory(0);
  for (const payload of payloads)
    history.take(history.through + 1, create(EventSchema, { payload }).payload, 0);
  return history.entries.map(({ message }) => textOf(message.parts) || message.parts[0].kind.case);
}

test("a turn that is running hears at once of the effects of an earlier turn that is replaced", () => {
  expect(contextAfter(...refunded, input("report"), replaced("first"))).toEqual([note, "report"]);
});

test("the note of a replaced turn never parts another turn's call from its result", () => {
  const running = [input("report"), call("report", "look")];
  const rest = [result("report", "look"), input("edit")];
  expect(contextAfter(...refunded, ...running, replaced("first"), ...rest)).toEqual([
    note,
    "report",
    "toolCall",
    "toolResult",
    "edit",
  ]);
  const effects = [{ name: "refund", arguments: "{}", outcome: ToolOutcome.SUCCEEDED }];
  expect(contextAfter(...running, replaced("elsewhere", { effects }), ...rest)).toEqual([
    "report",
    "toolCall",
    "toolResult",
    note,
    "edit",
  ]);
});

test("the note of a turn that is replaced as it runs waits for its calls to end", () => {
  const [asked, called, ended] = refunded;
  expect(contextAfter(asked, called, replaced("first"), ended, input("edit"))).toEqual([note, "edit"]);
});

test("a turn that is replaced while it is being summarised has its effects told once, by the summary", () => {
  const summary = {
    case: "contextCompacted",
    value: { throughSequence: 3n, summary: "So far", effects: {} },
  };
  expect(contextAfter(...refunded, input("report"), replaced("first"), summary)).toEqual(["report"]);
});
