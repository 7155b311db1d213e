import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { behavesAsAClient } from "./client-suite.js";
import { documented, shell, start } from "./programs.js";
import { copyOf } from "./workspace.js";

const page = "examples/go/README.md";
const { root, folder } = copyOf("go");

beforeAll(async () => {
  await shell(documented(page, "protoc "), { cwd: folder });
  // Debian ships its Go libraries as a GOPATH, so the module is built from its place in one.
  const [, module] = /^module (.+)/.exec(readFileSync(join(folder, "go.mod"), "utf8"));
  cpSync(folder, join(root, "src", module), { recursive: true });
  const env = { ...process.env, GO111MODULE: "off", GOPATH: `${root}:/usr/share/gocode`, GOGC: "400" };
  // These halve a cold build. They leave out the standard library, which would then be compiled too.
  const quickly = ["google.golang.org", "golang.org", module].map(
    (path) => `'-gcflags=${path}/...=-N -l -dwarf=false'`,
  );
  await shell(`go build ${quickly.join(" ")} -ldflags=-w -o example ${module}`, { cwd: root, env });
});

behavesAsAClient("go", (env) => start("./example", { cwd: root, env }), page);

test("it is formatted as gofmt would have it", async () => {
  expect((await shell("gofmt -d *.go", { cwd: folder })).stdout).toBe("");
});
