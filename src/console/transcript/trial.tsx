/**
 * A trial is a session that runs one version of an agent, published or not. The API takes a version with each turn, so
 * the session keeps it in a label, and the console names it whenever it submits there.
 */
import type { GetCallerResponse, Session } from "rota/client";
import { useRead } from "../api/calls.js";
import { hasRole } from "../api/connection.js";
import { Notice } from "../ui/states.js";
import { Time } from "../ui/time.js";

export const trialLabel = "console.tried_version";

/** Returns the version that the caller's turns run, or "". A token may name none, and a handoff ends the trial. */
export const triedVersionId = (caller: GetCallerResponse, { labels, agentId, entryAgentId }: Session) =>
  (hasRole(caller) && agentId === entryAgentId && labels[trialLabel]) || "";

export const useVersion = (versionId: string, agentId: string) =>
  useRead(
    ["tried-version", versionId, agentId],
    (rota, call) => rota.agents.getAgentVersion({ versionId, agentId }, call),
    { enabled: versionId !== "" },
  );

export function TrialNotice({ versionId, agentId }: { versionId: string; agentId: string }) {
  const version = useVersion(versionId, agentId).data?.version;
  if (!version) return null;
  return (
    <Notice>
      This session is pinned to {version.published ? "the published" : "an unpublished"} version of{" "}
      <b>{version.agentId}</b>, saved <Time at={version.createTime} />
      {version.note && <>: “{version.note.length > 80 ? `${version.note.slice(0, 80)}…` : version.note}”</>}.
      Its tools really run.
    </Notice>
  );
}
