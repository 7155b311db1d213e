import { onTestFinished } from "vitest";
import { hybridSuite } from "../memory/hybrid-suite.js";
import { startPgvector } from "../support/postgres.js";
import { scratchFolder } from "../support/storage.js";

async function storage() {
  const postgres = await startPgvector();
  onTestFinished(() => postgres.close());
  return { databaseUrl: postgres.url, dataDir: scratchFolder() };
}

hybridSuite(storage);
