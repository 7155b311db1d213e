import { program } from "../src/cli/program.ts";
import { configSchema } from "../src/config/schema.ts";
import { renderCliPage } from "./cli-page.js";
import { renderConfigPage } from "./config-page.js";
import { renderSchema } from "./config-schema.js";
import { renderReference } from "./reference.js";

/** The files that scripts/generate.js writes, each with the function that gives its text. */
export const generatedFiles = {
  "rota.schema.json": () => JSON.stringify(renderSchema(configSchema), null, 2),
  "docs/reference/api.md": renderReference,
  "docs/reference/cli.md": () => renderCliPage(program()),
  "docs/reference/config.md": () => renderConfigPage(configSchema),
};
