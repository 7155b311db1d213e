import { createRequire } from "node:module";

/** The build is one folder deeper than the source. */
const manifest = import.meta.url.endsWith(".ts") ? "../package.json" : "../../package.json";

export const { version }: { version: string } = createRequire(import.meta.url)(manifest);
