import { type GetCallerResponse, type Key, KeyRole } from "rota/client";
import { useChange } from "../api/calls.js";
import { useConnection } from "../api/connection.js";
import { useFields } from "../common/use-fields.js";
import { Confirm } from "../ui/confirm.js";
import { humanize, shortId } from "../ui/format.js";
import type { Report } from "../ui/outcome.js";
import { showSecret } from "../ui/secret.js";
import { Notice } from "../ui/states.js";

const roles = [
  [KeyRole.VIEWER, "Reads sessions, files, memories and usage."],
  [KeyRole.APPROVER, "Reads, and decides approvals."],
  [KeyRole.RUNNER, "Reads, runs turns and mints tokens, but cannot approve. It suits a backend."],
  [KeyRole.ADMIN, "Does everything in this tenant, and manages its keys, webhooks and agents."],
  [KeyRole.OPERATOR, "Does everything in every tenant, and sets spending caps."],
] as const;

export const nameOf = ({ name, id }: Key) => name || `Key ${shortId(id)}`;

/** A server's first key is an operator's, because no other could make one afterwards. */
const rolesOpenTo = ({ credentialId, canOperate }: GetCallerResponse) =>
  roles.filter(([role]) => (role === KeyRole.OPERATOR ? canOperate : credentialId !== ""));

export function CreateKey({ report, onClose }: { report: Report; onClose(): void }) {
  const { caller } = useConnection();
  const offered = rolesOpenTo(caller);
  const { values, bind, discard } = useFields("new key", { name: "", role: String(offered[0]?.[0]) });
  const role = Number(values.role);
  const create = useChange(
    (rota, _, requestId, call) =>
      rota.operator.createKey({ requestId, name: values.name.trim(), role }, call),
    ({ key, secret }) => {
      const name = key ? nameOf(key) : "";
      discard();
      onClose();
      report.done(`Created “${name}”.`);
      showSecret({
        title: `The key “${name}”`,
        secret,
        use: "Sign in to the console with it, or give it to a program as ROTA_API_KEY.",
        ifLost: "Revoke this key, and create another.",
      });
    },
  );
  return (
    <Confirm
      title={`New key for ${caller.tenant}`}
      verb="Create"
      change={create}
      onClose={onClose}
      onCancel={discard}
    >
      {!caller.credentialId && (
        <Notice tone="warn">
          The first key closes this server for good. Every program will then need a key, and you will sign in
          with this one.
        </Notice>
      )}
      <label className="field">
        Name
        <input {...bind("name")} required placeholder="Who or what will use it" />
      </label>
      <label className="field">
        Role
        <select {...bind("role")}>
          {offered.map(([each]) => (
            <option key={each} value={each}>
              {humanize(KeyRole[each])}
            </option>
          ))}
        </select>
        <small>{offered.find(([each]) => each === role)?.[1]}</small>
      </label>
    </Confirm>
  );
}
