import { create } from "@bufbuild/protobuf";
import { type Expression, type SqlBool, sql } from "kysely";
import { stringify } from "uuid";
import {
  MatchField,
  type Message,
  type Session,
  SessionMatchSchema,
  type TokenGrant,
} from "../../base/contract.js";
import { pacer } from "../../base/waiting.js";
import type { Database } from "../../engine/db/database.js";
import { anyOf } from "../../engine/db/filters.js";
import {
  eventColumns,
  eventFromRow,
  idBytes,
  type StoredEvent,
} from "../../engine/log/queries/event-rows.js";
import { type Narrowing, narrowingOf, ofUser } from "../../engine/log/queries/session-list.js";
import { passageAt, saidIn } from "./passages.js";
import { snippetOf } from "./snippets.js";
import { fewHits, type Hit, hasHit, hitsIn, type Lookup } from "./store.js";
import { profileSequences } from "./tables.js";
import { type QueryWords, queryTerms, queryWords } from "./terms.js";

/** Reading this many entries from the index costs about as much as testing one session's. */
const hitsPerSession = 8;
const messagesPerRead = 25;
const columns = sql.join(eventColumns.map((column) => sql.ref(column)));
/** Enough of a session's id to be meant as one. */
const idPrefix = /^[\da-f]{8}[\da-f-]{0,28}$/;

/** One search: the filter that chooses its sessions, and then their snippets. */
export class Search implements Narrowing {
  readonly holds: Expression<SqlBool>;
  readonly #words: QueryWords;
  readonly #lookup: Lookup;
  /** Finds whole ids in the sessions' own indexes, so at once, and whatever characters they have. */
  readonly #byId: Narrowing;
  readonly #prefix: string | undefined;
  /** Every matching entry, if they proved to be few. */
  #hits: Hit[] | undefined;

  constructor(
    private readonly database: Database,
    tenant: string,
    grant: TokenGrant | undefined,
    private readonly query: string,
  ) {
    const prefix = idPrefix.exec(query.toLowerCase())?.[0];
    const ids = anyOf(
      "sessions",
      sql`tenant = ${tenant} and external_id = ${query}`,
      ofUser(tenant, query),
      ...(prefix ? [sql`tenant = ${tenant} and id >= ${prefix} and id < ${`${prefix}g`}`] : []),
    );
    const kinds = !grant || grant.showToolPayloads ? [false, true] : [false];
    this.#prefix = prefix;
    this.#byId = narrowingOf(database.queries, ids);
    this.#words = queryWords(query);
    this.#lookup =
      this.#words.length > 0 ? kinds.map((isPayload) => queryTerms({ tenant, isPayload }, this.#words)) : [];
    this.holds = this.#lookup.length > 0 ? sql`(${ids.holds} or ${hasHit(this.#lookup)})` : ids.holds;
  }

  async few(budget: number): Promise<string[] | undefined> {
    this.#hits ??=
      this.#lookup.length > 0 ? await fewHits(this.database, this.#lookup, budget * hitsPerSession) : [];
    const byId = this.#hits && (await this.#byId.few(budget));
    if (!this.#hits || !byId) return undefined;
    return [...new Set([...this.#hits.map((hit) => hit.session_id), ...byId])];
  }

  /** Sets each session's `match`. Returns those that still have one, since a title may have just changed. */
  async explain(sessions: readonly Session[]): Promise<Session[]> {
    const byId = new Map(sessions.map((session) => [session.id, session]));
    for (const session of sessions) this.#explainId(session);
    const rest = sessions.flatMap(({ id, match }) => (match ? [] : id));
    const hits = rest.length > 0 ? (this.#hits ?? (await hitsIn(this.database, this.#lookup, rest))) : [];
    const latest = new Map<string, Hit>();
    for (const hit of hits) {
      const session = byId.get(hit.session_id);
      if (!session || session.match) continue;
      if (hit.sequence <= profileSequences.title) this.#explainProfile(session, hit.sequence);
      else if (hit.sequence > (latest.get(session.id)?.sequence ?? 0)) latest.set(session.id, hit);
    }
    const inMessages = [...latest.values()].filter((hit) => !byId.get(hit.session_id)?.match);
    const pace = pacer();
    for await (const { sessionId, message } of this.#messagesOf(inMessages)) {
      const session = byId.get(sessionId);
      const found = snippetOf(passageAt(saidIn(message), latest.get(sessionId)?.start ?? 0), this.#words);
      const { id: messageId, role, turnId } = message;
      const place = { field: MatchField.MESSAGE, messageId, role, turnId };
      if (session) session.match = create(SessionMatchSchema, { ...place, ...found });
      await pace();
    }
    return sessions.filter(({ match }) => match);
  }

  #explainId(session: Session): void {
    const { id, externalId, userId } = session;
    const { query } = this;
    const set = (field: MatchField, snippet: string, word = snippet) => {
      session.match = create(SessionMatchSchema, { field, snippet, words: [word] });
    };
    if (this.#prefix && id.startsWith(this.#prefix)) set(MatchField.ID, id, this.#prefix);
    else if (externalId === query) set(MatchField.EXTERNAL_ID, query);
    else if (userId === query) set(MatchField.USER_ID, query);
  }

  #explainProfile(session: Session, sequence: number): void {
    const [field, text] =
      sequence === profileSequences.title
        ? [MatchField.TITLE, session.title]
        : sequence === profileSequences.externalId
          ? [MatchField.EXTERNAL_ID, session.externalId]
          : [MatchField.USER_ID, session.userId];
    const found = snippetOf(text, this.#words);
    if (sequence !== profileSequences.title || found.words.length > 0)
      session.match = create(SessionMatchSchema, { field, ...found });
  }

  /** Reads a few messages at a time, since each may be large. */
  async *#messagesOf(hits: readonly Hit[]): AsyncGenerator<{ sessionId: string; message: Message }> {
    for (let from = 0; from < hits.length; from += messagesPerRead) {
      const each = hits
        .slice(from, from + messagesPerRead)
        .map(
          (hit) =>
            sql`select session_id, ${columns} from events where session_id = ${idBytes(hit.session_id)} and sequence = ${hit.sequence}`,
        );
      const query = sql<StoredEvent & { session_id: Uint8Array }>`${sql.join(each, sql` union all `)}`;
      for (const row of (await query.execute(this.database.queries)).rows) {
        const { sessionId, payload } = eventFromRow(stringify(row.session_id), row);
        if (payload.case === "messageCompleted" && payload.value.message)
          yield { sessionId, message: payload.value.message };
      }
    }
  }
}
