import { homedir } from "node:os";
import { beforeAll } from "vitest";
import { behavesAsAClient } from "./client-suite.js";
import { documented, shell, start } from "./programs.js";
import { copyOf } from "./workspace.js";

const page = "examples/python/README.md";
const { folder: cwd } = copyOf("python");
// Where .ci/install puts a Python that has the requirements.
const PATH = `${homedir()}/.cache/rota/python/bin:${process.env.PATH}`;

beforeAll(() => shell(documented(page, "python -m grpc_tools.protoc"), { cwd, env: { PATH } }));

behavesAsAClient(
  "python",
  (env) => start(documented(page, "python main.py"), { cwd, env: { PATH, ...env } }),
  page,
);
