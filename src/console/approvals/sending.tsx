import { useRead } from "../api/calls.js";
import { isPending } from "../api/pending-approvals.js";
import { Badge } from "../ui/badge.js";
import { Button } from "../ui/button.js";
import { Notice } from "../ui/states.js";
import { type Deciding, nounOf } from "./deciding.js";

/** Says where a decision is that has been sent and not answered. */
export function Sending({ deciding: { approval, draft, underWay } }: { deciding: Deciding }) {
  const noun = nounOf(approval, draft);
  if (!underWay) return draft.sent && !draft.hasLost && <Unheard approvalId={approval.id} noun={noun} />;
  if (!underWay.isUnanswered) {
    return (
      <span className="sending" role="status">
        <Badge tone="busy">Sending your {noun}</Badge>
      </span>
    );
  }
  return (
    <Notice tone="warn">
      <p role="status">
        <strong>Your {noun} may or may not have arrived.</strong> The server has not answered, so it is being
        sent again, for up to half a minute.
      </p>
      <div className="actions">
        <Button onClick={underWay.stop}>Stop trying</Button>
      </div>
    </Notice>
  );
}

/** Only a reading that began after the sending ended can say that a decision did not arrive. */
function Unheard({ approvalId, noun }: { approvalId: string; noun: string }) {
  const { data, isFetchedAfterMount } = useRead(
    ["unheard", approvalId],
    (rota, call) => rota.approvals.getApproval({ approvalId }, call),
    { gcTime: 0 },
  );
  return (
    <Notice tone="warn">
      <p role="status">
        {isFetchedAfterMount && data?.approval && isPending(data.approval)
          ? `Your ${noun} has not been applied, and is no longer being sent. This still waits for a decision.`
          : `Your ${noun} is no longer being sent, but it may have arrived. This card will say which once the server answers.`}
      </p>
    </Notice>
  );
}
