import { type AwaitingTurn, describeWait, ModelWaitReason, type Workload } from "rota/client";
import { Link } from "wouter";
import { useSession } from "../api/sessions.js";
import { useTitle } from "../common/session-title.js";
import { count, plural } from "../ui/format.js";
import { Time } from "../ui/time.js";

/** Lists the first of the turns that wait for a model. */
export function Awaiting({ turns, workload }: { turns: AwaitingTurn[]; workload: Workload }) {
  const total = workload.outageTurns + workload.concurrencyTurns;
  if (turns.length === 0) return null;
  return (
    <>
      <h2 className="eyebrow">
        {plural(total, "turn waits", "turns wait")} for a model
        {total > turns.length && `, the first ${count(turns.length)} shown`}
      </h2>
      <ul className="card rows awaiting" aria-label="Waiting for a model">
        {turns.map(({ sessionId, sessionTitle, turnId, modelWait }) => (
          <li key={turnId}>
            <Link href={`/sessions/${sessionId}/turns/${turnId}`} className="link clip">
              {sessionTitle || <Untitled sessionId={sessionId} />}
            </Link>
            <span className="muted clip" title={modelWait?.error}>
              {describeWait({ modelWait })}
              {modelWait?.reason === ModelWaitReason.OUTAGE && `: ${modelWait.error}`}
            </span>
            <small>
              began <Time at={modelWait?.startTime} />
            </small>
          </li>
        ))}
      </ul>
    </>
  );
}

function Untitled({ sessionId }: { sessionId: string }) {
  return useTitle(useSession(sessionId).data?.session) ?? "A session";
}
