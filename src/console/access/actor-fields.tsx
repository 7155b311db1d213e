import { useConnection } from "../api/connection.js";
import { actorGroups, actorName, setActorGroups, setActorName } from "../common/preferences.js";

/** Who this tab's decisions are recorded as. */
export function ActorFields() {
  const { caller } = useConnection();
  return (
    <>
      {!caller.actor && caller.canAnswer && (
        <label className="field">
          Your name or role
          <input
            defaultValue={actorName()}
            maxLength={256}
            onChange={({ target }) => setActorName(target.value)}
          />
          <small>
            Recorded with the decisions that you make{caller.credentialId && ", until you sign out"}.
          </small>
        </label>
      )}
      {!caller.actor && caller.canApprove && (
        <label className="field">
          Your groups
          <input
            defaultValue={actorGroups().join(", ")}
            onChange={({ target }) => setActorGroups(target.value)}
          />
          <small>Separated by commas. A tool's rule may ask for one.</small>
        </label>
      )}
      {caller.issuer && (
        <div className="field">
          Signed in as {caller.displayName || caller.actor}
          <small>
            Your decisions are recorded as <code>{caller.actor}</code>
            {caller.groups.length > 0 && `, in ${caller.groups.join(", ")}`}.
          </small>
        </div>
      )}
    </>
  );
}
