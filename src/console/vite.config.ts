import { defaultClientConditions, defineConfig } from "vite";

export default defineConfig({
  logLevel: "warn",
  // Markdown's entity decoder uses innerHTML, which the page's policy forbids, unless it is built for a worker.
  resolve: { conditions: ["worker", ...defaultClientConditions] },
  build: {
    outDir: "../../dist/console",
    emptyOutDir: true,
    assetsInlineLimit: 0,
    cssTarget: ["chrome123", "firefox120", "safari17.5"],
    license: { fileName: "licenses.md" },
    reportCompressedSize: false,
    // One script, so that a tab left open through an upgrade never asks for a chunk that has gone.
    chunkSizeWarningLimit: 1500,
    rolldownOptions: { checks: { pluginTimings: false, moduleLevelDirective: false } },
  },
  server: {
    proxy: { "^/(rota\\.v1\\.|issuers\\.json)": { target: process.env.ROTA_URL ?? "http://127.0.0.1:7410" } },
  },
});
