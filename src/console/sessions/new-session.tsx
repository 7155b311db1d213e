import { useState } from "react";
import { type Part, textOf } from "rota/client";
import { Redirect, useSearchParams } from "wouter";
import { useAgents, useSession } from "../api/sessions.js";
import { PageHeader } from "../common/page-header.js";
import { Composer } from "../transcript/composer.js";
import { TrialNotice, trialLabel, useVersion } from "../transcript/trial.js";
import { ErrorNotice } from "../ui/states.js";

const titleCharacters = 60;

export function NewSession() {
  const agents = useAgents();
  const [query, setQuery] = useSearchParams();
  const agentId = query.get("agent") ?? "";
  const agentVersionId = query.get("version") ?? "";
  const version = useVersion(agentVersionId, agentId);
  const [sessionId, setSessionId] = useState("");
  const agent = agents.find(({ id, isDefault }) => (agentId ? id === agentId : isDefault));
  const choices = new Set(
    [...(agents.length > 1 ? agents.map(({ id }) => id) : []), agentId].filter(Boolean),
  );
  const describe = (input: Part[]) => {
    const labels = agentVersionId ? { [trialLabel]: agentVersionId } : undefined;
    return {
      agentId,
      agentVersionId,
      newSession: sessionId ? undefined : { title: titleFrom(textOf(input)), labels },
    };
  };
  return (
    <>
      <PageHeader title="New session" />
      <div className="page new-session">
        <div className="column">
          <h2>What should the agent do?</h2>
          <TrialNotice versionId={agentVersionId} agentId={agentId} />
          <ErrorNotice error={version.error} />
          <Composer
            sessionId={sessionId}
            describe={describe}
            takesFocus={matchMedia("(hover: hover)").matches}
            onSent={setSessionId}
          >
            {!agentVersionId && (
              <select
                aria-label="Agent"
                value={agentId}
                onChange={({ target }) =>
                  setQuery(target.value ? { agent: target.value } : {}, { replace: true })
                }
              >
                <option value="">
                  {agents.length === 1 && !agentId ? agent?.id : "Route automatically"}
                </option>
                {[...choices].map((id) => (
                  <option key={id}>{id}</option>
                ))}
              </select>
            )}
          </Composer>
          <p className="muted">{!agentVersionId && (agentId || agents.length === 1) && agent?.description}</p>
        </div>
      </div>
      {sessionId && <Open sessionId={sessionId} />}
    </>
  );
}

/** Goes to a session only once it has been read, so that there is a composer to type in all the while. */
function Open({ sessionId }: { sessionId: string }) {
  return useSession(sessionId).isPending ? null : (
    <Redirect to={`/sessions/${sessionId}`} state={{ isWriting: true }} />
  );
}

function titleFrom(text: string): string {
  const characters = [...(text.trim().split("\n")[0] ?? "").replace(/\p{Cc}/gu, " ")];
  return characters.slice(0, titleCharacters).join("") + (characters.length > titleCharacters ? "…" : "");
}
