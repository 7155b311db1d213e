import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";

const topics = [/vegetarian|dinner|meat/i, /train|travel|flight/i, /dog|pet/i];

/** An embedding model, in OpenAI's and Gemini's wire formats, to which texts on one topic mean the same. */
export async function startEmbeddings() {
  const model = { texts: [], status: 200 };
  const embed = (text) => {
    model.texts.push(text);
    const near = topics.map((topic) => Number(topic.test(text)));
    return [...near, near.includes(1) ? 0.1 : 1];
  };
  const server = createServer(async (request, response) => {
    const body = await json(request);
    const status = JSON.stringify(body).includes("unembeddable") ? 400 : model.status;
    response.writeHead(status, { "content-type": "application/json" });
    if (status !== 200) return response.end(JSON.stringify({ error: { message: "not now" } }));
    const gemini = ({ content }) => ({ values: embed(content.parts[0].text) });
    const answer = body.input
      ? { data: body.input.map((text) => ({ embedding: embed(text) })), usage: { prompt_tokens: 1000 } }
      : body.requests
        ? { embeddings: body.requests.map(gemini) }
        : { embedding: gemini(body) };
    response.end(JSON.stringify(answer));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const baseUrl = `http://127.0.0.1:${server.address().port}/v1`;
  return Object.assign(model, {
    config: { provider: "openai-compatible", model: "topics", baseUrl, price: 2 },
  });
}
