import { useState } from "react";
import type { Agent, AgentVersion } from "rota/client";
import { Link, useSearchParams } from "wouter";
import { Button } from "../ui/button.js";
import { Loaded, Loading, Notice } from "../ui/states.js";
import { Saved } from "./badges.js";
import { asYaml, bringIn, readDefinition } from "./definition.js";
import { Diff } from "./diff.js";
import { type DraftHandle, useAgentDraft } from "./draft.js";
import { Editor } from "./editor.js";
import { useVersion, useVersions, versionName, versionPath } from "./queries.js";

/** Opens the version that the address names, or else the published one, or else the newest of an agent that has nothing else. */
export function EditAgent({ agent }: { agent: Agent }) {
  const asked = useSearchParams()[0].get("from");
  const versions = useVersions(agent.id);
  // It is chosen once, so that somebody else's publish does not take the editor away while it loads theirs.
  const [publishedId] = useState(agent.versionId);
  const needsNewest = !asked && !publishedId && !agent.configured;
  const from = useVersion(
    agent.id,
    needsNewest ? (versions.data?.versions[0]?.id ?? "") : asked || publishedId,
  );
  if (needsNewest && versions.isPending) return <Loading />;
  return (
    <Loaded query={from}>
      {({ version }) => <Form agent={agent} from={version} isAsked={asked !== null} />}
    </Loaded>
  );
}

function Form({ agent, from, isAsked }: { agent: Agent; from?: AgentVersion; isAsked: boolean }) {
  const baseId = from?.publishTime ? from.id : from ? (from.baseVersionId ?? agent.versionId) : "";
  const start = {
    agentId: agent.id,
    text: asYaml(from?.definitionJson),
    note: "",
    fromId: from?.id ?? "",
    baseId,
  };
  const handle = useAgentDraft(agent.id, start);
  const { text, fromId } = handle.draft;
  const began = useVersion(agent.id, fromId).data?.version;
  const operators = !agent.versionId && agent.instructions;
  const copyInstructions = () =>
    handle.edit({ text: asYaml(JSON.stringify({ instructions: operators })) + text });
  return (
    <Editor handle={handle} agent={agent} notices={<Overtaken agent={agent} handle={handle} />}>
      {isAsked && fromId !== start.fromId && (
        <Notice tone="warn">
          This is what you typed earlier and did not save. Discard it to start from the version that you
          chose.
        </Notice>
      )}
      <div className="actions">
        <p className="muted editor-hint">
          {began && (
            <>
              Started from{" "}
              <Link href={versionPath(began)} className="link">
                {versionName(began)}
              </Link>
              .{" "}
            </>
          )}
          {agent.configured &&
            "Write only what should differ from the operator's agent. A key that you leave out follows the operator's, and its rules always apply."}
        </p>
        {operators && (
          <Button disabled={/^instructions:/m.test(text)} onClick={copyInstructions}>
            Copy in its instructions
          </Button>
        )}
      </div>
    </Editor>
  );
}

/** Tells of a published version whose changes the draft lacks, and offers to merge them. */
function Overtaken({ agent, handle: { draft, edit } }: { agent: Agent; handle: DraftHandle }) {
  const base = useVersion(agent.id, draft.baseId).data;
  const theirs = useVersion(agent.id, agent.versionId).data?.version;
  const [clashes, setClashes] = useState<string[]>();
  if (!base || !theirs) return null;
  if (theirs.id === draft.baseId) {
    if (!clashes) return null;
    return (
      <Notice tone={clashes.length > 0 ? "warn" : "plain"}>
        Their changes are in your draft.
        {clashes.length > 0 &&
          ` You both changed ${clashes.join(", ")}, and yours was kept: see the differences below.`}
      </Notice>
    );
  }
  const merge = () => {
    const merged = bringIn(draft.text, base.version?.definitionJson, theirs.definitionJson);
    edit({ text: merged.text, baseId: theirs.id });
    setClashes(merged.clashes);
  };
  return (
    <section className="agent-section" aria-label="Published meanwhile">
      <Notice tone="warn">
        <strong>{versionName(theirs)}</strong> is now published. <Saved version={theirs} />. Your draft lacks
        its changes, so publishing yours would undo them.
      </Notice>
      <Diff before={asYaml(base.version?.definitionJson)} after={asYaml(theirs.definitionJson)} />
      <div className="actions">
        <Button disabled={"mistake" in readDefinition(draft.text)} onClick={merge}>
          Bring in these changes
        </Button>
      </div>
    </section>
  );
}
