import { sql } from "kysely";
import type { Logger } from "pino";
import { memoryLimits } from "../limits.js";
import { ModelError } from "../models/model.js";
import type { Database } from "../store/database.js";
import type { Space } from "../store/memories.js";
import { dropEmbeddings, embeddingRevision, setEmbeddingRevision } from "../store/memory-embeddings.js";
import { type Found, loadFound, nearest } from "../store/memory-search.js";
import { isActive } from "../store/memory-tables.js";
import { type Spender, storeUsage } from "../store/usage.js";
import { messageOf } from "../text.js";
import { pause } from "../waiting.js";
import { Breaker } from "./breaker.js";
import type { Embedder } from "./embedder.js";

const batchSize = 32;
const batchMs = 60_000;
const refused = "refused";

interface Unembedded {
  readonly id: string;
  readonly tenant: string;
  readonly content: string;
}

/** Recall by meaning, and the embeddings that it needs. A memory that has none yet is still found by its words. */
export class Vectors {
  readonly breaker: Breaker;
  #hasOneModel = false;

  constructor(
    private readonly database: Database,
    readonly embedder: Embedder,
    timeoutMs: number,
    private readonly log: Logger,
  ) {
    this.breaker = new Breaker(timeoutMs);
  }

  /** Nearest first; or none, if the model or the comparison fails or is slow. */
  search(
    spender: Spender,
    spaces: readonly Space[],
    query: string,
    limit: number,
  ): Promise<Found[] | undefined> {
    return this.breaker.ask(async (signal) => {
      const { embeddings } = await this.#embed(spender, [query], signal);
      const bounds = { among: memoryLimits.compared, limit };
      const near = await Promise.all(
        embeddings.flatMap((embedding) =>
          spaces.map((space) => nearest(this.database, space, embedding, bounds)),
        ),
      );
      const farthest = 1 - this.embedder.config.minSimilarity;
      const distances = new Map(
        near
          .flat()
          .flatMap(({ serial, distance }) =>
            distance !== null && distance <= farthest ? [[serial, distance] as const] : [],
          ),
      );
      const found = await loadFound(this.database.queries, spaces, [...distances.keys()]);
      return found.sort((a, b) => (distances.get(a.serial) ?? 0) - (distances.get(b.serial) ?? 0));
    });
  }

  /** So that what has just been written can be found by meaning at once. If this fails, the backlog has it. */
  async embedNow(memory: Unembedded): Promise<void> {
    await this.breaker.ask((signal) => this.#store([memory], signal));
  }

  /** Embeds some of the memories that have no embedding, and says whether there may be more. */
  async catchUp(stop: AbortSignal): Promise<boolean> {
    await this.#dropOtherModels(stop);
    const query = this.database.queries.selectFrom("memories").select(["id", "tenant", "content"]);
    const rows = await query
      .where(isActive)
      .where(sql<boolean>`embedded_by = ''`)
      .orderBy("serial")
      .limit(batchSize)
      .execute();
    const signal = AbortSignal.any([stop, AbortSignal.timeout(batchMs)]);
    for (const tenant of new Set(rows.map((row) => row.tenant)))
      await this.breaker.watch(
        this.#storeOrRefuse(
          rows.filter((row) => row.tenant === tenant),
          signal,
        ),
      );
    return rows.length === batchSize;
  }

  /** If the model has changed, puts every memory back in the backlog, a few at a time so that nothing waits for it. */
  async #dropOtherModels(stop: AbortSignal): Promise<void> {
    if (this.#hasOneModel) return;
    const { database } = this;
    const { revision } = this.embedder;
    if ((await embeddingRevision(database.queries)) !== revision) {
      for (let after: number | undefined = 0; after !== undefined; await pause(0, stop)) {
        stop.throwIfAborted();
        const from: number = after;
        after = await database.transaction(({ queries }) => dropEmbeddings(queries, revision, from));
      }
      await database.transaction(({ queries }) => setEmbeddingRevision(queries, revision));
    }
    this.#hasOneModel = true;
  }

  /** One text that the model will not take must not hold up those behind it. */
  async #storeOrRefuse(rows: readonly Unembedded[], signal: AbortSignal): Promise<void> {
    try {
      await this.#store(rows, signal);
    } catch (error) {
      const [row, ...others] = rows;
      if (!row || !(error instanceof ModelError) || error.retryable) throw error;
      // A bad key or option is answered as a bad text is, and must not cost every memory its embedding.
      await this.#embed({ tenant: row.tenant }, ["OK"], signal);
      if (others.length > 0) {
        for (const each of rows) await this.#storeOrRefuse([each], signal);
        return;
      }
      this.log.warn({ memoryId: row.id }, `A memory cannot be embedded: ${messageOf(error)}`);
      await this.database.transaction(({ queries }) =>
        queries.updateTable("memories").set({ embedded_by: refused }).where("id", "=", row.id).execute(),
      );
    }
  }

  async #store(rows: readonly Unembedded[], signal: AbortSignal): Promise<void> {
    const { database } = this;
    const tenant = rows[0]?.tenant ?? "";
    const { embeddings } = await this.#embed(
      { tenant },
      rows.map(({ content }) => content),
      signal,
    );
    await database.transaction(async ({ queries }) => {
      for (const [index, { model, values }] of embeddings.entries()) {
        const { id = "", content = "" } = rows[index] ?? {};
        const update = queries
          .updateTable("memories")
          .set({ embedded_by: model, embedding: database.search.vector(values) });
        await update.where("id", "=", id).where("content", "=", content).execute();
      }
    });
  }

  async #embed(spender: Spender, texts: string[], signal: AbortSignal) {
    const result = await this.embedder.embed(texts, signal);
    const call = { purpose: "embedding", model: this.embedder.config.model, usage: result.usage };
    // Not waited for, since a turn may be.
    this.database
      .transaction((transaction) => storeUsage(transaction, spender, call))
      .catch((error: unknown) => this.log.warn({ err: error }, "An embedding's usage was not recorded"));
    return result;
  }
}
