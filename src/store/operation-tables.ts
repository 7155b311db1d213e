import type { RawBuilder } from "kysely";
import type { Ddl } from "./database.js";

export type OperationTables = Record<never, never>;

export function operationTables(_: Pick<Ddl, "key" | "bytes" | "clustered">): RawBuilder<unknown>[] {
  return [];
}
