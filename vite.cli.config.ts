import { readFileSync } from "node:fs";
import { defineConfig } from "vite";

/** Each is scores or hundreds of small modules, and loading those was most of the time that start-up took. */
const bundled = /^(kysely|zod|uuid|yaml|prom-client|@bufbuild\/protobuf|@connectrpc\/.+)$/;

const { dependencies } = JSON.parse(readFileSync("package.json", "utf8"));

/** The `rota` command in a few files. What `import "rota"` gives is left as the compiler wrote it. */
export default defineConfig({
  logLevel: "warn",
  ssr: { noExternal: true, external: Object.keys(dependencies).filter((name) => !bundled.test(name)) },
  build: {
    ssr: "src/cli/main.ts",
    target: "node20",
    outDir: "dist/command",
    license: { fileName: "licenses.md" },
    rolldownOptions: {
      output: { comments: false, entryFileNames: "rota.js", chunkFileNames: "[name]-[hash].js" },
    },
  },
});
