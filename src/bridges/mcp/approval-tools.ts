import type { CallToolResult } from "@modelcontextprotocol/server";
import { z } from "zod";
import { type Approval, ApprovalKind, ApprovalState, type Decision } from "../../client/index.js";
import { digest } from "../../digest.js";
import { answer, approve, rejection, retry } from "../decisions.js";
import { fit, fitPage, nextPageToken, type PageRequest, paging } from "./fit.js";
import { principalOf } from "./submission.js";
import { defineTool, type Exchange, failure, id, reads, structured } from "./tool.js";
import { anyOf, approvalShape, approvalView, optionalText } from "./views.js";

/** A decision lets a turn go on, to whatever its tools do. */
const decides = { readOnlyHint: false, destructiveHint: true, idempotentHint: true, openWorldHint: true };

const listApprovals = defineTool({
  name: "list_approvals",
  title: "List approvals",
  description:
    "Lists what turns ask of people, oldest first: tool calls, questions, plans, and calls whose outcome is " +
    "unknown. Without `states`, those that are pending.",
  annotations: reads,
  input: {
    session_id: optionalText,
    turn_id: optionalText,
    states: anyOf<ApprovalState>(ApprovalState),
    ...paging,
  },
  output: z.object({ approvals: z.array(approvalShape), next_page_token: nextPageToken }),
  async run(args, { rota, call }) {
    const { session_id: sessionId, turn_id: turnId, states = [ApprovalState.PENDING] } = args;
    const read = (page: PageRequest) =>
      rota.approvals.listApprovals({ sessionId, turnId, states, ...page }, call);
    return structured(await fitPage("approvals", args, read, approvalView));
  },
});

const getApproval = defineTool({
  name: "get_approval",
  title: "Read an approval",
  description: "Reads one approval, with more of long arguments than a list shows.",
  annotations: reads,
  input: { approval_id: id },
  output: approvalShape,
  async run({ approval_id: approvalId }, { rota, call }) {
    return approvalResult(await rota.approvals.getApproval({ approvalId }, call));
  },
});

const answerQuestion = defineTool({
  name: "answer_question",
  title: "Answer an agent's question",
  description: "Answers a pending approval of the kind `question`. Then call wait_turn.",
  annotations: { ...decides, destructiveHint: false },
  needs: "canAnswer",
  input: { approval_id: id, text: z.string().min(1) },
  output: approvalShape,
  async run({ approval_id: approvalId, text }, exchange) {
    const { approval } = await exchange.rota.approvals.getApproval({ approvalId }, exchange.call);
    // An answer also settles an unknown outcome, and a host may let this tool run unasked.
    if (approval?.kind !== ApprovalKind.QUESTION) return failure("That approval is not a question.");
    return resolve(exchange, approvalId, answer(text));
  },
});

const resolveApproval = defineTool({
  name: "resolve_approval",
  title: "Decide an approval",
  description:
    "Records the user's decision on a pending approval; do not decide for them. A tool_call or a plan takes " +
    "approve or reject. A question takes answer or reject. An unknown_outcome takes answer (it happened), " +
    "reject (it did not) or retry (run it again). Then call wait_turn.",
  annotations: decides,
  needs: "canApprove",
  input: {
    approval_id: id,
    decision: z.enum(["approve", "reject", "answer", "retry"]),
    text: optionalText.describe("With reject, why. With answer, the answer or what the call did."),
    arguments_json: optionalText.describe("With approve: run the call with these arguments instead."),
    for_session: z
      .boolean()
      .optional()
      .describe("With approve: also the session's later calls of this tool."),
  },
  output: approvalShape,
  async run(args, exchange) {
    const { decision, text, arguments_json: argumentsJson, for_session: forSession } = args;
    if (decision !== "approve" && (argumentsJson || forSession)) {
      return failure("arguments_json and for_session go only with approve.");
    }
    if (text && (decision === "approve" || decision === "retry")) {
      return failure(
        `text goes only with reject or answer: the agent would not be told it after ${decision}.`,
      );
    }
    const decisions: Record<typeof decision, Decision> = {
      approve: approve({ argumentsJson, forSession }),
      reject: rejection(text),
      answer: answer(text),
      retry: retry(),
    };
    return resolve(exchange, args.approval_id, decisions[decision]);
  },
});

async function resolve(exchange: Exchange, approvalId: string, decision: Decision): Promise<CallToolResult> {
  // So that a host which sends the request again gets the same answer, and not "already approved".
  const requestId = digest(["mcp", principalOf(exchange), approvalId, decision]);
  const request = { requestId, approvalId, decision, actor: "mcp:model" };
  return approvalResult(await exchange.rota.approvals.resolveApproval(request, exchange.call));
}

function approvalResult({ approval }: { approval?: Approval }): CallToolResult {
  return approval
    ? structured(fit((cut) => approvalView(approval, cut)))
    : failure("There is no such approval.");
}

export const approvalTools = [listApprovals, getApproval, answerQuestion, resolveApproval];
