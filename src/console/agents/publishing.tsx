/**
 * Publishing and archiving are a compare-and-set on what was published when the dialog opened, so nobody replaces a
 * version that they have not been told of.
 */
import { useState } from "react";
import { type Agent, type AgentVersion, ErrorReason, errorDetail } from "rota/client";
import { useChange } from "../api/calls.js";
import { Confirm } from "../ui/confirm.js";
import { msOf } from "../ui/format.js";
import type { Report } from "../ui/outcome.js";
import { Loaded, Notice } from "../ui/states.js";
import { Saved } from "./badges.js";
import { Effects } from "./comparison.js";
import { LeftPending, useLeftPending } from "./left-pending.js";
import { Shortfalls } from "./profile.js";
import { useAgent, useVersion, versionName } from "./queries.js";
import { TeamRestrictions } from "./rule-changes.js";

interface Props {
  agent: Agent;
  report: Report;
  onClose(): void;
}

const overtaken =
  "Somebody else changed what is published first. This page now shows what they did; look again before you decide.";

/** Resolves to false if another version was published than the call expected. */
const wasApplied = (call: Promise<unknown>) =>
  call.then(
    () => true,
    (error: unknown) =>
      errorDetail(error)?.reason === ErrorReason.VERSION_CONFLICT ? false : Promise.reject(error),
  );

/** True if a draft was written without the changes of the version that is published. */
export function wouldUndo(draft: AgentVersion, published: AgentVersion): boolean {
  if (draft.publishTime || draft.id === published.id) return false;
  if (draft.baseVersionId === undefined) return msOf(published.publishTime) > msOf(draft.createTime);
  return draft.baseVersionId !== published.id;
}

/** Versions' ids are in the order of their saving. */
export const isRollback = ({ id, publishTime }: AgentVersion, { versionId }: Agent) =>
  publishTime !== undefined && id < versionId;

export function Publish({ agent, version, report, onClose }: Props & { version: AgentVersion }) {
  const [now] = useState(agent);
  const next = useAgent(agent.id, version.id);
  const replaced = useVersion(agent.id, now.versionId);
  const left = useLeftPending(agent.id, version.id);
  const published = replaced.data?.version;
  const isBack = isRollback(version, now);
  const request = { agentId: agent.id, versionId: version.id, expectedVersionId: now.versionId };
  const publish = useChange(
    (rota, _input, _requestId, call) => wasApplied(rota.agents.publishAgentVersion(request, call)),
    (isDone) => {
      if (isDone)
        report.done(
          `${isBack ? "Rolled back to" : "Published"} “${versionName(version)}”. New turns use it.`,
        );
      else report.done(`Yours was not published. ${overtaken}`, "warn");
      onClose();
    },
  );
  // The dialog waits for its warnings, so that it cannot be confirmed without them.
  if (next.isPending || replaced.isPending || left.isPending) return null;
  return (
    <Confirm
      title={`${isBack ? "Roll back to" : "Publish"} “${versionName(version)}”?`}
      verb={isBack ? "Roll back" : "Publish"}
      change={publish}
      onClose={onClose}
    >
      <p>
        New turns of {agent.id} will use it at once, in every session. Turns that are under way keep their
        version and its rules.
        {published && ` It replaces “${versionName(published)}”, which you can publish again.`}
      </p>
      <LeftPending query={left} />
      <Loaded query={next}>
        {({ agent: tried }) =>
          tried && (
            <>
              <Shortfalls agent={tried} />
              {!tried.inactiveReason && <Effects now={now} next={tried} />}
            </>
          )
        }
      </Loaded>
      {published && wouldUndo(version, published) && (
        <>
          <Notice tone="warn">
            This draft was written without the changes of <strong>{versionName(published)}</strong>.{" "}
            <Saved version={published} />.
          </Notice>
          <label className="check">
            <input type="checkbox" required /> Undo those changes
          </label>
        </>
      )}
    </Confirm>
  );
}

/** Leaves an agent with no published version. One that the operator defines goes on as that, so it is said to revert. */
export function Archive({ agent, report, onClose }: Props) {
  const [{ id: agentId, versionId, configured, tools }] = useState(agent);
  const archive = useChange(
    (rota, _input, _requestId, call) =>
      wasApplied(rota.agents.archiveAgent({ agentId, expectedVersionId: versionId }, call)),
    (isDone) => {
      if (isDone)
        report.done(
          configured
            ? `Reverted. ${agentId} is again as the operator defines it.`
            : `Archived. ${agentId} takes no new turns.`,
        );
      else report.done(`It was not ${configured ? "reverted" : "archived"}. ${overtaken}`, "warn");
      onClose();
    },
  );
  return (
    <Confirm
      title={configured ? `Revert ${agentId} to the operator's definition?` : `Archive ${agentId}?`}
      verb={configured ? "Revert" : "Archive"}
      look="danger"
      change={archive}
      onClose={onClose}
    >
      <p>
        {configured
          ? "New turns will get the agent as the operator defines it, without your team's instructions or stricter rules."
          : "It will take no new turns: its sessions cannot go on, and schedules and agents that name it cannot use it."}{" "}
        Its versions are kept, and you can publish any of them again.
      </p>
      {configured && <TeamRestrictions tools={tools} />}
    </Confirm>
  );
}
