import { Check, Pencil, RotateCw, X } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { ApprovalKind } from "rota/client";
import { useConnection } from "../api/connection.js";
import { Button } from "../ui/button.js";
import { ErrorNotice } from "../ui/states.js";
import type { Deciding, FormName } from "./deciding.js";
import { DecisionForm } from "./decision-form.js";
import { Eligibility, useMayApprove } from "./eligibility.js";
import { Sending } from "./sending.js";
import { ServerDecisions } from "./server-request.js";

/** A new card takes no decision for this long, because a click or a key that comes sooner was meant for something else. */
const armingMs = 500;

/** Offers the decisions that this kind of approval takes, if this credential may make them. */
export function Decisions({ deciding, hasShortcuts }: { deciding: Deciding; hasShortcuts: boolean }) {
  const { approval, draft, error, isBusy } = deciding;
  const { caller } = useConnection();
  const takesAnswer = approval.kind === ApprovalKind.QUESTION || approval.kind === ApprovalKind.SIGN_IN;
  const canDecide = takesAnswer && !approval.needsApprover ? caller.canAnswer : caller.canApprove;
  const mayApprove = useMayApprove(approval, canDecide);
  const [isArmed, setIsArmed] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setIsArmed(true), armingMs);
    return () => clearTimeout(timer);
  }, []);

  // A form takes the focus when it is opened, and again after a refusal, so that typing is never read as shortcuts.
  const element = useRef<HTMLFieldSetElement>(null);
  const [openings, setOpenings] = useState(0);
  useEffect(() => {
    if (openings === 0 && !error) return;
    const form = element.current?.querySelector("form");
    form?.querySelector<HTMLElement>("textarea, input, select, .actions:last-child > [type=button]")?.focus();
    element.current?.scrollIntoView({ block: "nearest" });
  }, [openings, error]);
  const open = (form?: FormName) => {
    deciding.open(form);
    setOpenings(form ? openings + 1 : 0);
  };

  if (!canDecide) {
    return (
      <p className="muted">
        You can see this, but not decide it. That takes an approver's or an admin's key.
      </p>
    );
  }
  return (
    <>
      {approval.approveWhen.length > 0 && (
        <Eligibility mayApprove={mayApprove} isEditing={draft.form === "edit"} />
      )}
      <fieldset ref={element} className="decisions" disabled={!isArmed || isBusy}>
        {draft.form ? (
          <DecisionForm key={draft.form} name={draft.form} deciding={deciding} cancel={() => open()} />
        ) : (
          <DecisionButtons
            deciding={deciding}
            hasShortcuts={hasShortcuts}
            isBarred={!mayApprove}
            open={open}
          />
        )}
        {!draft.form && draft.texts?.edit !== undefined && (
          <small>Your edits are kept under Edit arguments. Approve runs the call without them.</small>
        )}
        <ErrorNotice error={draft.problem} />
      </fieldset>
      <Sending deciding={deciding} />
    </>
  );
}

interface DecisionButtonsProps {
  deciding: Deciding;
  hasShortcuts: boolean;
  /** True if the call's rule does not let this person approve it as it is. An edit may still meet the rule. */
  isBarred: boolean;
  open(form: FormName): void;
}

function DecisionButtons({ deciding, hasShortcuts, isBarred, open }: DecisionButtonsProps) {
  const { approval, decide } = deciding;
  const { kind, choices } = approval;
  const keys = (name: string) => (hasShortcuts ? name : undefined);
  const approve = (forSession: boolean) => () => decide({ case: "approve", value: { forSession } });
  const reject = (
    <Button look="danger" icon={X} data-keys={keys("r")} onClick={() => open("reject")}>
      {kind === ApprovalKind.QUESTION ? "Decline" : "Reject"}
    </Button>
  );
  switch (kind) {
    case ApprovalKind.TOOL_CALL:
      return (
        <div className="actions">
          <Button
            look="primary"
            icon={Check}
            data-keys={keys("shift+a")}
            disabled={isBarred}
            onClick={approve(false)}
          >
            Approve
          </Button>
          {!approval.forbidsGrant && (
            <Button
              title="Also run this tool's later calls in this session without asking, except those that a rule's condition asks about"
              disabled={isBarred}
              onClick={approve(true)}
            >
              Approve for session
            </Button>
          )}
          <Button icon={Pencil} data-keys={keys("e")} onClick={() => open("edit")}>
            Edit arguments
          </Button>
          {reject}
        </div>
      );
    case ApprovalKind.SIGN_IN:
      return <ServerDecisions deciding={deciding} />;
    case ApprovalKind.PLAN:
      return (
        <div className="actions">
          <Button
            look="primary"
            icon={Check}
            data-keys={keys("shift+a")}
            disabled={isBarred}
            onClick={approve(false)}
          >
            Approve plan
          </Button>
          {reject}
        </div>
      );
    case ApprovalKind.QUESTION:
      if (approval.server) return <ServerDecisions deciding={deciding} />;
      return (
        <DecisionForm name="answer" deciding={deciding} also={reject}>
          {[...new Set(choices)].map((text) => (
            <Button key={text} onClick={() => decide({ case: "answer", value: { text } })}>
              {text}
            </Button>
          ))}
        </DecisionForm>
      );
    case ApprovalKind.UNKNOWN_OUTCOME:
      return (
        <>
          <p>Look in the tool's own system to see whether the call took effect, and then say which.</p>
          <div className="actions">
            <Button icon={Check} disabled={isBarred} onClick={() => open("happened")}>
              It happened
            </Button>
            <Button icon={X} disabled={isBarred} onClick={() => open("didNotHappen")}>
              It did not happen
            </Button>
            <Button look="danger" icon={RotateCw} disabled={isBarred} onClick={() => open("retry")}>
              Run it again
            </Button>
          </div>
        </>
      );
    case ApprovalKind.UNSPECIFIED:
      return null;
  }
}
