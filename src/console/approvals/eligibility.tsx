/** Whether a rule's `approveWhen` lets this person approve a call. The server judges that. */

import { useState } from "react";
import type { Approval } from "rota/client";
import { ActorFields } from "../access/actor-fields.js";
import { useActor } from "../access/person.js";
import { readPages, useRead } from "../api/calls.js";
import { useConnection } from "../api/connection.js";
import { Badge } from "../ui/badge.js";
import { Button } from "../ui/button.js";
import { Dialog } from "../ui/dialog.js";

/** Returns undefined until it is known. If it cannot be found out, the person may try, and the server will say. */
export function useMayApprove(
  { id, turnId, approveWhen }: Approval,
  canDecide: boolean,
): boolean | undefined {
  const person = useActor();
  const enabled = canDecide && approveWhen.length > 0;
  const { data, isError } = useRead(
    ["may approve", id, person],
    async (rota, call) => {
      const { items } = await readPages(
        (pageToken) => rota.approvals.listApprovals({ turnId, decidable: true, ...person, pageToken }, call),
        (page) => page.approvals.filter((approval) => approval.id === id),
        (found) => found.length > 0,
      );
      return items.length > 0;
    },
    { enabled },
  );
  return !enabled || isError || data;
}

export function Eligibility({
  mayApprove,
  isEditing,
}: {
  mayApprove: boolean | undefined;
  isEditing: boolean;
}) {
  const { caller } = useConnection();
  const { actor, groups } = useActor();
  const [isNaming, setIsNaming] = useState(false);
  const what = isEditing ? "the original" : "this";
  const refusal = actor ? `You may not approve ${what}` : "This needs your name";
  return (
    <div className="one-line">
      {mayApprove === undefined ? (
        <Badge>Checking</Badge>
      ) : (
        <Badge tone={mayApprove ? "good" : "warn"}>
          <span className="clip">{mayApprove ? `You may approve ${what}` : refusal}</span>
        </Badge>
      )}
      <small className="clip spacer">
        {actor && `as ${caller.displayName || actor}`}
        {actor && groups.length > 0 && `, in ${groups.join(", ")}`}
      </small>
      {!caller.actor && (
        <Button look={actor ? "quiet" : undefined} onClick={() => setIsNaming(true)}>
          {actor ? "Change" : "Say who you are"}
        </Button>
      )}
      {isNaming && (
        <Dialog title="Who you are" onClose={() => setIsNaming(false)}>
          <form method="dialog" className="naming">
            <ActorFields />
            <Button type="submit" look="primary">
              Done
            </Button>
          </form>
        </Dialog>
      )}
    </div>
  );
}
