import { sql } from "kysely";
import type { Logger } from "pino";
import { memoryLimits } from "../limits.js";
import { ModelError } from "../models/model.js";
import type { Database } from "../store/database.js";
import type { Space } from "../store/memories.js";
import { type Found, loadFound, nearest } from "../store/memory-search.js";
import { isActive } from "../store/memory-tables.js";
import { type Spender, storeUsage } from "../store/usage.js";
import { messageOf } from "../text.js";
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

  constructor(
    private readonly database: Database,
    readonly embedder: Embedder,
    timeoutMs: number,
    private readonly log: Logger,
  ) {
    this.breaker = new Breaker(timeoutMs);
  }

  /** Has every memory embedded again if the model has changed. */
  async prepare(): Promise<void> {
    const { database, embedder } = this;
    await database.search.enableVectors();
    await database.transaction(async ({ queries, write }) => {
      const setting = { id: "embedding_revision", value: embedder.revision };
      const stored = await queries
        .selectFrom("settings")
        .select("value")
        .where("id", "=", setting.id)
        .executeTakeFirst();
      if (stored?.value === setting.value) return;
      await queries
        .updateTable("memories")
        .set({ embedded_by: "", embedding: null })
        .where("embedded_by", "!=", "")
        .execute();
      await write([{ action: "upsert", table: "settings", rows: [setting] }]);
    });
  }

  /** Nearest first; or none, if the model cannot be asked. */
  async search(
    spender: Spender,
    spaces: readonly Space[],
    query: string,
    limit: number,
  ): Promise<Found[] | undefined> {
    const { embeddings: [embedding] = [] } =
      (await this.breaker.ask((signal) => this.#embed(spender, [query], signal))) ?? {};
    if (!embedding) return undefined;
    const bounds = { among: memoryLimits.compared, limit };
    const near = (
      await Promise.all(spaces.map((space) => nearest(this.database, space, embedding, bounds)))
    ).flat();
    const farthest = 1 - this.embedder.config.minSimilarity;
    const distances = new Map(
      near.flatMap(({ serial, distance }) =>
        distance !== null && distance <= farthest ? [[serial, distance] as const] : [],
      ),
    );
    const found = await loadFound(this.database.queries, spaces, [...distances.keys()]);
    return found.sort((a, b) => (distances.get(a.serial) ?? 0) - (distances.get(b.serial) ?? 0));
  }

  /** So that what has just been written can be found by meaning at once. If this fails, the backlog has it. */
  async embedNow(memory: Unembedded): Promise<void> {
    await this.breaker.ask((signal) => this.#store([memory], signal));
  }

  /** Embeds some of the memories that have no embedding, and says whether there may be more. */
  async catchUp(stop: AbortSignal): Promise<boolean> {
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

  /** One text that the model will not take must not hold up those behind it. */
  async #storeOrRefuse(rows: readonly Unembedded[], signal: AbortSignal): Promise<void> {
    try {
      await this.#store(rows, signal);
    } catch (error) {
      const [row, ...others] = rows;
      if (!row || !isAboutInput(error)) throw error;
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

function isAboutInput(error: unknown): boolean {
  return (
    error instanceof ModelError &&
    (error.advice.overflow || /^The model provider answered 4(00|22)/.test(error.message))
  );
}
