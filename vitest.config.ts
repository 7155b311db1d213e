import { defineConfig } from "vitest/config";
import { mutantPlugin } from "./test/proof/mutant-plugin.js";

const project = (name, test) => ({ extends: true, test: { name, ...test } });

export default defineConfig({
  plugins: [mutantPlugin(process.env.ROTA_MUTANT)],
  test: {
    testTimeout: 30_000,
    hookTimeout: 30_000,
    maxWorkers: 2,
    reporters: ["default", "./test/support/no-skips.ts"],
    projects: [
      project("node", { include: ["test/**/*.test.ts"], exclude: ["test/servers/**"] }),
      project("postgres", {
        include: ["test/{behaviour,servers}/*.test.ts"],
        globalSetup: ["test/support/postgres-setup.ts", "test/support/seaweed.ts"],
      }),
      project("chaos", {
        include: ["test/proof/*.chaos.ts"],
        testTimeout: 3_600_000,
        fileParallelism: false,
      }),
    ],
  },
});
