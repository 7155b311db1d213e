import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { onTestFinished } from "vitest";
import { freePort } from "./ports.js";
import { program } from "./postgres.js";
import { scratchFolder } from "./storage.js";

/** A real nginx on loopback in front of `rota`, with the configuration that the docs give. */
export async function startNginx(rota, { cert, key }, readTimeoutMs) {
  const [prefix, httpPort, grpcPort] = [scratchFolder(), await freePort(), await freePort()];
  const page = readFileSync(new URL("../../docs/operating/deployment.md", import.meta.url), "utf8");
  const documented = /```nginx\n(.*?)```/s
    .exec(page)[1]
    .replace("127.0.0.1:7410", new URL(rota.url).host)
    .replace("127.0.0.1:7411", rota.grpcAddress)
    .replace("listen 443", `listen 127.0.0.1:${httpPort}`)
    .replace("listen 8443", `listen 127.0.0.1:${grpcPort}`)
    .replaceAll("/etc/rota/cert.pem", cert)
    .replaceAll("/etc/rota/key.pem", key)
    .replaceAll(/(?<=_read_timeout )\w+/g, `${readTimeoutMs}ms`);
  const folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(
    (use) => `${use}_temp_path ${use};`,
  );
  writeFileSync(
    join(prefix, "nginx.conf"),
    `daemon off; master_process off; pid nginx.pid; error_log stderr notice; events {}
    http { access_log off; ${folders.join(" ")} ${documented} }`,
  );

  const child = spawn(program("nginx", "nginx"), ["-p", prefix, "-c", "nginx.conf", "-e", "stderr"], {
    stdio: ["ignore", "ignore", "pipe"],
  });
  const exited = once(child, "close");
  onTestFinished(() => child.kill("SIGKILL") && exited);
  let log = "";
  await new Promise((resolve, reject) => {
    exited.then(() => reject(new Error(`nginx did not start:\n${log}`)));
    createInterface(child.stderr).on("line", (line) => {
      log += `${line}\n`;
      // It gives its version once its ports are bound.
      if (/: nginx\/\d/.test(line)) resolve(undefined);
    });
  });
  return { url: `https://127.0.0.1:${httpPort}`, grpcAddress: `127.0.0.1:${grpcPort}` };
}
