import { newSession, put } from "./files.js";
import { startModelDouble } from "./model-double.js";
import { startRota } from "./rota.js";
import { ask, submit } from "./turns.js";

/** A session with `files`, and an agent with the file tools whose model makes the calls that a test gives it. */
export async function openWorkbench({
  files = {},
  agent,
  contextTokens,
  session: request,
  start = startRota,
  ...rest
} = {}) {
  const model = await startModelDouble(({ input, step }) => (step === 0 ? JSON.parse(input) : ["done"]));
  const config = {
    models: { main: { ...model.config, contextTokens } },
    agents: { clerk: { model: "main", builtins: ["files"], ...agent } },
    ...rest,
  };
  const rota = await start(config);
  const session = await newSession(rota, request);
  for (const [path, content] of Object.entries(files)) await put(rota, session, path, content);
  const results = () => model.requests.at(-1).results;
  return {
    rota,
    model,
    config,
    session,
    /** What the model last read. */
    results,
    /** Submits a turn whose first reply makes these calls. */
    begin: (...calls) => submit(rota, JSON.stringify(calls), session),
    /** Runs such a turn to its end, and gives what the model read. */
    async use(...calls) {
      const turn = await ask(rota, JSON.stringify(calls), session);
      if (turn.outputText !== "done") throw new Error(`The turn did not finish: ${turn.failure?.message}`);
      return results();
    },
  };
}

/** The text of one answer of `read_file`, and the offset that it says to go on from. */
export function pageOf(result) {
  const [, text = result, offset] =
    /^(.*)\n\[The file is \d+ bytes\. .* offset (\d+)\.\]$/s.exec(result) ?? [];
  return { text, offset: offset && Number(offset) };
}
