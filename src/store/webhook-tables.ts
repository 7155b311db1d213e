import type { RawBuilder } from "kysely";
import type { Ddl } from "./database.js";

export type WebhookTables = Record<never, never>;

export function webhookTables(_: Pick<Ddl, "key" | "bytes" | "clustered">): RawBuilder<unknown>[] {
  return [];
}
