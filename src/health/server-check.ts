import type { HealthCheck } from "../contract.js";
import { messageOf } from "../text.js";
import type { Tool } from "../tools/tool.js";
import { counted, failing, latencyOf, ok, span } from "./checks.js";
import type { Probed } from "./probe.js";

/** An MCP server's errors have had its secrets taken out. */
export function serverCheck(name: string, probed: Probed<readonly Tool[]>, timeoutMs: number): HealthCheck {
  const key = `mcpServers.${name}`;
  if (probed.kind === "answered")
    return ok(key, `It lists ${counted(probed.value.length, "tool")}.`, latencyOf(probed.elapsedMs));
  const found =
    probed.kind === "failed"
      ? messageOf(probed.error)
      : `It did not list its tools within ${span(timeoutMs)}`;
  return failing(key, `${found.replace(/\.$/, "")}. Start the server, or correct ${key}.`);
}
