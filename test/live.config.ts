import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/live/*.live.ts"],
    globalSetup: "test/live/live-model.ts",
    testTimeout: 180_000,
  },
});
