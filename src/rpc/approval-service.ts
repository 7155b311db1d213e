import { z } from "zod";
import { outageOf } from "../agent/toolbox.js";
import {
  type Approval,
  ApprovalKind,
  type ApprovalService,
  ApprovalState,
  ApprovalStateSchema,
  ErrorReason,
  ResolveApprovalRequestSchema,
} from "../contract.js";
import { limits } from "../limits.js";
import { isRefusal, Refusal } from "../session/refusal.js";
import { getApproval, listApprovals } from "../store/approvals.js";
import { getTurn } from "../store/turns.js";
import { checkArguments } from "../tools/arguments.js";
import type { Backend } from "./backend.js";
import { paging } from "./paging.js";
import { requestRecord } from "./request-id.js";
import type { Handlers } from "./route.js";
import { checkBytes, checkEnum, checkId, checkLabels, checkName, invalid } from "./validate.js";

export function approvalService(backend: Backend): Handlers<typeof ApprovalService> {
  const { queries, committer } = backend;
  return {
    async listApprovals(request, { tenant }) {
      checkName("session_id", request.sessionId);
      checkName("turn_id", request.turnId);
      checkEnum("states", ApprovalStateSchema, request.states);
      checkLabels("labels", request.labels);
      const page = paging(tenant, request, z.uuid());
      const { items, next } = await listApprovals(queries, tenant, request, page);
      return { approvals: items, nextPageToken: page.tokenFor(next) };
    },

    async getApproval({ approvalId }, { tenant }) {
      return { approval: await getApproval(queries, tenant, checkId("approval", approvalId)) };
    },

    async resolveApproval(request, { tenant }) {
      const { approvalId, actor, decision } = request;
      checkName("actor", actor);
      checkDecision(decision);
      const approval = await getApproval(queries, tenant, checkId("approval", approvalId));
      if (decision.case === "approve" && decision.value.argumentsJson) {
        await checkEdit(backend, tenant, approval, decision.value.argumentsJson);
      }
      try {
        await committer.submit({
          tenant,
          sessionId: approval.sessionId,
          command: { type: "resolveApproval", approvalId, actor, decision },
          request: requestRecord(ResolveApprovalRequestSchema, request, approvalId),
        });
      } catch (error) {
        if (!isRefusal(error, ErrorReason.APPROVAL_CLOSED)) throw error;
        throw alreadyClosed(await getApproval(queries, tenant, approvalId));
      }
      return { approval: await getApproval(queries, tenant, approvalId) };
    },
  };
}

type Decision = Approval["decision"];

function checkDecision(decision: Decision): asserts decision is Exclude<Decision, { case: undefined }> {
  switch (decision.case) {
    case undefined:
      throw invalid("decision", "is required: one of approve, reject, answer and retry");
    case "approve":
      if (decision.value.argumentsJson && !decision.value.argumentsJson.trim()) {
        throw invalid("approve.arguments_json", "is blank; leave it out to keep the arguments");
      }
      return checkBytes("approve.arguments_json", decision.value.argumentsJson, limits.editedArgumentsBytes);
    case "reject":
      return checkBytes("reject.feedback", decision.value.feedback, limits.remarkBytes);
    case "answer":
      if (!decision.value.text.trim()) throw invalid("answer.text", "is required: say what the call did");
      return checkBytes("answer.text", decision.value.text, limits.remarkBytes);
    case "retry":
      return;
  }
}

/** Refuses an edit that could not run. The runner checks again, so this need not be in the transaction. */
async function checkEdit({ queries, catalog }: Backend, tenant: string, approval: Approval, json: string) {
  if (approval.state !== ApprovalState.PENDING || approval.kind !== ApprovalKind.TOOL_CALL) return;
  const name = approval.toolCall?.name ?? "";
  const agent = await catalog.agent(await getTurn(queries, tenant, approval.turnId));
  const tools = await agent?.toolbox.tools();
  const outage = tools && outageOf(tools, name);
  if (outage)
    throw new Refusal(ErrorReason.TOOL_UNAVAILABLE, `The edit cannot be checked just now: ${outage}`);
  const tool = tools?.byName.get(name)?.tool;
  const checked = tool ? checkArguments(tool, json) : { problem: "the agent no longer has this tool." };
  if ("problem" in checked) {
    const message = `The edited arguments do not fit ${name}, and the approval is still pending: ${checked.problem}`;
    throw new Refusal(ErrorReason.INVALID_TOOL_ARGUMENTS, message);
  }
}

function alreadyClosed({ state, actor }: Approval): Refusal {
  const name = ApprovalState[state];
  const message = `The approval was already ${name.toLowerCase()}${actor && ` by ${actor}`}. GetApproval has the details.`;
  return new Refusal(ErrorReason.APPROVAL_CLOSED, message, { state: `APPROVAL_STATE_${name}`, actor });
}
