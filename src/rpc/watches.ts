import { setMaxListeners } from "node:events";
import { ErrorReason, type Event, type EventService } from "../contract.js";
import { limits } from "../limits.js";
import { isRefusal } from "../session/refusal.js";
import type { Queries } from "../store/database.js";
import { notFound } from "../store/not-found.js";
import { visibleSessions } from "../store/scope.js";
import { activeSessions, getSession } from "../store/sessions.js";
import { within } from "../waiting.js";
import type { Backend } from "./backend.js";
import { checkCursor, Follower } from "./following.js";
import { Lookout } from "./lookout.js";
import type { Call, Handlers } from "./route.js";
import { checkId, invalid } from "./validate.js";

const clusterPollMs = 500;
const mergeMs = 50;

type WatchHandlers = Pick<Handlers<typeof EventService>, "watchSessions" | "watchActivity">;

export function watchHandlers(backend: Backend): WatchHandlers {
  const { queries, heartbeatMs } = backend;
  return {
    /** Each session has one read under way, so a slow reader holds at most a frame for each. */
    async *watchSessions({ cursors }, call) {
      const count = new Set(cursors.map(({ sessionId }) => sessionId)).size;
      if (count === 0 || count < cursors.length || count > limits.watchedSessions) {
        throw invalid("cursors", `must name from 1 to ${limits.watchedSessions} sessions, each once`);
      }
      setMaxListeners(count + 10, call.transport.signal);
      const followers: Follower[] = [];
      const ready: { follower: Follower; events?: Event[]; error?: unknown }[] = [];
      let wake = () => {};
      const read = async (follower: Follower) => {
        const outcome = await follower.subscription.next().then(
          (events) => ({ events }),
          (error: unknown) => ({ error }),
        );
        ready.push({ follower, ...outcome });
        wake();
      };
      // With all its sessions gone, the stream must still end when its caller or its node does.
      const lookout = new Lookout(backend, call, () => false);
      try {
        for (const { sessionId, afterSequence } of cursors) {
          if (!sessionId) checkId("session", sessionId);
          const follower = new Follower(backend, call, sessionId);
          followers.push(follower);
          follower.subscription.cursor = Number(afterSequence);
          await lastSequenceOf(queries, call, sessionId).then(
            (last) => follower.subscription.advance(checkCursor(afterSequence, last)),
            (error: unknown) => follower.subscription.fail(error),
          );
        }
        yield {};
        for (const follower of followers) void read(follower);
        for (;;) {
          if (ready.length === 0)
            await within(
              heartbeatMs,
              new Promise<void>((resolve) => {
                wake = resolve;
              }),
            );
          const { follower, events, error } = ready.shift() ?? {};
          if (!follower) {
            await lookout.wait(0);
            yield {};
          } else if (isRefusal(error, ErrorReason.SESSION_NOT_FOUND)) {
            follower.close();
            yield { missingSessionIds: [follower.subscription.sessionId] };
          } else {
            if (error) throw error;
            yield { events };
            void read(follower);
          }
        }
      } finally {
        lookout.close();
        for (const follower of followers) follower.close();
      }
    },

    async *watchActivity(_, call) {
      const changed = new Set<string>();
      const { grant } = call.caller;
      const lookout = new Lookout(
        backend,
        call,
        ({ head }) =>
          (!grant?.userId || head.userId === grant.userId) && Boolean(changed.add(head.sessionId)),
      );
      const poll = backend.clustered ? activityPoll(queries, call.tenant) : undefined;
      try {
        await poll?.();
        yield {};
        for (let sentMs = Date.now(), polledMs = sentMs; ; ) {
          if (changed.size === 0)
            await lookout.wait(Math.min(poll ? clusterPollMs : Infinity, sentMs + heartbeatMs - Date.now()));
          if (poll && Date.now() - polledMs >= clusterPollMs) {
            polledMs = Date.now();
            for (const id of await poll()) changed.add(id);
          }
          if (changed.size === 0 && Date.now() - sentMs < heartbeatMs) continue;
          const taken = [...changed].slice(0, limits.pageSize);
          for (const id of taken) changed.delete(id);
          const sessionIds = grant ? await visibleSessions(queries, call.tenant, grant, taken) : taken;
          // Even an empty frame would tell a token when others are at work.
          if (sessionIds.length > 0 || Date.now() - sentMs >= heartbeatMs) {
            yield { sessionIds };
            sentMs = Date.now();
          }
          if (changed.size < limits.pageSize) await new Promise((resolve) => setTimeout(resolve, mergeMs));
          await lookout.wait(0);
        }
      } finally {
        lookout.close();
      }
    },
  };
}

async function lastSequenceOf(
  queries: Queries,
  { tenant, caller: { grant } }: Call,
  sessionId: string,
): Promise<bigint> {
  const { session } = await getSession(queries, tenant, checkId("session", sessionId));
  if (grant && (await visibleSessions(queries, tenant, grant, [sessionId])).length === 0)
    throw notFound("session", sessionId);
  return session.lastSequence;
}

/** Gives the sessions that have moved since it was last called, by comparing those of the latest two periods. */
function activityPoll(queries: Queries, tenant: string): () => Promise<string[]> {
  let known = new Map<string, number>();
  let since: number | undefined;
  return async () => {
    const rows = await activeSessions(queries, tenant, since);
    const moved = rows.filter(({ id, last_sequence }) => known.get(id) !== last_sequence);
    known = new Map(rows.map(({ id, last_sequence }) => [id, last_sequence]));
    since = rows.reduce((latest, row) => Math.max(latest, row.update_period - 1), since ?? 0);
    return moved.map(({ id }) => id);
  };
}
