// Writes rota.schema.json and the generated pages of docs/reference/.
import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { runnerImport } from "vite";

const root = new URL("..", import.meta.url);

// Vite reads the TypeScript sources, since a build may be stale or absent.
const { module } = await runnerImport(fileURLToPath(new URL("scripts/generated-files.js", root)));
for (const [path, render] of Object.entries(module.generatedFiles)) {
  writeFileSync(new URL(path, root), render());
}
