// DBOS and LangGraph.js are libraries, so their closed loops run in their own process, with no RPC in the way.
import { fileURLToPath } from "node:url";
import { closedLoops } from "../closed-loop.js";
import { nextMessage } from "../scope.js";

/** Starts `script`, which calls `serveLoops`, as a subject of `measure`. */
export async function startLibrary(scope, script, settings, env) {
  const path = fileURLToPath(new URL(script, import.meta.url));
  const { child } = await scope.fork(path, [JSON.stringify(settings)], { env });
  return {
    processes: [child],
    drive(load) {
      child.send(load);
      return nextMessage(child);
    },
  };
}

export function serveLoops(client) {
  process.on("message", async (load) => process.send(await closedLoops(client, load)));
  process.on("disconnect", () => process.exit());
  process.send("ready");
}
