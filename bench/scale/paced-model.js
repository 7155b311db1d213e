import { EventEmitter, once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

/**
 * A model behind an OpenAI-compatible API. Each reply is words at a steady pace until `finish` is called, and each
 * word is the time at which it was written. `written` holds the reply so far to each input.
 */
export async function startPacedModel(intervalMs) {
  const written = new Map();
  const requests = new EventEmitter();
  let finishing = false;
  const server = createServer(async (request, response) => {
    const input = (await json(request)).messages.at(-1).content;
    const send = (choice) => response.write(`data: ${JSON.stringify({ choices: [choice] })}\n\n`);
    response.writeHead(200, { "content-type": "text/event-stream" });
    written.set(input, "");
    requests.emit("begun");
    const timer = setInterval(() => {
      const content = `${performance.now().toFixed(1)} `;
      written.set(input, written.get(input) + content);
      send({ delta: { content } });
      if (!finishing) return;
      clearInterval(timer);
      send({ delta: {}, finish_reason: "stop" });
      response.end("data: [DONE]\n\n");
    }, intervalMs);
    response.on("close", () => clearInterval(timer));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const baseUrl = `http://127.0.0.1:${server.address().port}/v1`;
  return {
    config: { provider: "openai-compatible", model: "paced", baseUrl },
    written,
    async begun(replies) {
      while (written.size < replies) await once(requests, "begun");
    },
    finish() {
      finishing = true;
    },
    close: () => server.close().closeAllConnections(),
  };
}
