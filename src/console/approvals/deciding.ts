/** One person's part in an approval: what they have typed, what they have sent, and whether that is what counted. */

import { useEffect } from "react";
import {
  type Approval,
  ApprovalKind,
  ApprovalState,
  type Decision,
  ErrorReason,
  errorDetail,
  type FieldValue,
  isTransient,
  sendDecision,
} from "rota/client";
import { useChange, useUnderWay } from "../api/calls.js";
import { Abandoned, type Terms } from "../api/changes.js";
import { useConnection } from "../api/connection.js";
import { useDraft, useDrafts } from "../common/drafts.js";
import { actorGroups, actorName } from "../common/preferences.js";
import { messageOf } from "../ui/states.js";

export type FormName = "edit" | "reject" | "answer" | "happened" | "didNotHappen" | "retry";

/** It lasts until the person's decision has been applied, or they dismiss it. */
export interface DecisionDraft {
  /** The form that is open. */
  form?: FormName;
  texts?: Partial<Record<FormName, string>>;
  /** What has been entered in a server's form, by the field's name. */
  fields?: [name: string, value: FieldValue][];
  /** The decision that was sent, and has not been seen to win. */
  sent?: Decision["case"];
  /** Set once the server has said that the approval was closed before `sent` reached it. */
  hasLost?: boolean;
  /** Why the last decision was refused, or was not sent. */
  problem?: string;
}

export type Deciding = ReturnType<typeof useDeciding>;

const draftName = (approvalId: string) => `decision/${approvalId}`;
const parse = (json: string): DecisionDraft => JSON.parse(json || "{}");
const isClosed = (error: unknown) => errorDetail(error)?.reason === ErrorReason.APPROVAL_CLOSED;

export const useDecisionDraft = (approvalId: string) => parse(useDraft(draftName(approvalId))[0]);

/** Returns all that the person has typed, as text. */
export function typedIn({ texts = {}, fields = [] }: DecisionDraft): string {
  const entered = fields.flatMap(([name, value]) => (value.length > 0 ? `${name}: ${value}` : []));
  return [...Object.values(texts).filter((text) => text.trim()), ...entered].join("\n");
}

/** True if there is something to tell the person once the approval is settled. */
export const hasStake = (draft: DecisionDraft) => draft.sent !== undefined || typedIn(draft) !== "";

/** Returns a function that says whether the person has a stake in an approval at that moment. */
export function useStakes() {
  const drafts = useDrafts();
  return (approvalId: string) => hasStake(parse(drafts(draftName(approvalId)).text()));
}

/** A decision is not sent long after its click, when the person may no longer be there to see it. */
export const termsOfDecision = ({ id }: Approval): Terms => ({ subject: id, withinMs: 30_000 });

/** Names the decision that was sent. */
export function nounOf({ kind }: Approval, { sent, form }: DecisionDraft): string {
  if (!sent || (kind !== ApprovalKind.TOOL_CALL && kind !== ApprovalKind.PLAN))
    return sent === "answer" ? "answer" : "decision";
  if (sent === "reject") return "rejection";
  return form === "edit" ? "edit" : "approval";
}

export function useDeciding(approval: Approval) {
  const { caller } = useConnection();
  const stored = useDrafts()(draftName(approval.id));
  const draft = useDecisionDraft(approval.id);
  const keep = (change: DecisionDraft) =>
    stored.setText(JSON.stringify({ ...parse(stored.text()), ...change }));
  const dismiss = () => stored.setText("");

  const underWay = useUnderWay(approval.id);
  const onError = (error: Error) => {
    if (!isClosed(error) && !(error instanceof Abandoned)) keep({ problem: messageOf(error) });
  };

  // The outcome is stored here and not by a view, because the person may have gone on to the next approval.
  const resolve = useChange(
    async (rota, decision: Decision, requestId, call) => {
      keep({ sent: decision.case });
      const request = { requestId, actor: actorName(), groups: actorGroups(), decision };
      try {
        await sendDecision(rota, approval, request, call);
      } catch (error) {
        // Without a detail the server has not answered, so the decision may yet have been applied.
        if (errorDetail(error) && !isTransient(error) && stored.text())
          keep(isClosed(error) ? { hasLost: true } : { sent: undefined });
        throw error;
      }
      dismiss();
    },
    undefined,
    { terms: () => termsOfDecision(approval), onError },
  );
  const isSending = resolve.isPending || underWay !== undefined;

  const isPending = approval.state === ApprovalState.PENDING;
  // A reload can cut off the answer to a decision, which is then known by what the approval records.
  const hasWonUnheard =
    !isPending &&
    !isSending &&
    draft.sent !== undefined &&
    !draft.hasLost &&
    approval.credentialId === caller.credentialId &&
    (approval.kind === ApprovalKind.SIGN_IN || approval.actor === (caller.actor || actorName())) &&
    isAsSent(approval, draft);
  useEffect(() => {
    if (hasWonUnheard) dismiss();
  });

  return {
    approval,
    draft: hasWonUnheard ? {} : draft,
    /** It stays open until this person's own decision is answered, so another's verdict is never taken for theirs. */
    isOpen: isPending || isSending,
    underWay,
    isBusy: isSending || resolve.isSuccess || draft.hasLost === true,
    hasWon: resolve.isSuccess,
    error: isClosed(resolve.error) ? null : resolve.error,
    decide(decision: Decision) {
      keep({ problem: undefined });
      resolve.mutate(decision);
    },
    keep,
    dismiss,
    open(form?: FormName) {
      resolve.reset();
      keep({ form, problem: undefined });
    },
  };
}

function isAsSent({ kind, decision, server }: Approval, { sent, form, texts }: DecisionDraft): boolean {
  if (kind === ApprovalKind.SIGN_IN && sent === "answer") return decision.case === "approve";
  if (decision.case !== sent) return false;
  const typed = texts?.[form ?? "answer"];
  switch (decision.case) {
    case "approve":
      return typed === undefined
        ? !form === !decision.value.argumentsJson
        : decision.value.argumentsJson === typed;
    case "reject":
      return decision.value.feedback === (typed ?? "");
    case "answer":
      return Boolean(server) || typed === undefined || decision.value.text === typed;
    default:
      return true;
  }
}
