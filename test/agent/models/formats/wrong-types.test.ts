import { expect, test } from "vitest";
import { messageOf } from "../responses.js";
import { ask, user } from "../transcript.js";
import { streamed, wireServer } from "../wire-server.js";
import { providers } from "./wire-formats.js";

async function replyTo(provider, ...events) {
  const { settings } = await wireServer(streamed(...events));
  return ask(settings(provider), [user("Hi")]);
}

test.each(providers)(
  "an event of the wrong type from %s is called malformed, and is retried",
  async (provider) => {
    await expect(replyTo(provider, null)).rejects.toMatchObject({
      retryable: true,
      message: "The model's reply does not follow its format: a field is missing or has the wrong type.",
    });
  },
);

test("a citation's title or a call's name that is not text is left blank, so that the reply can be stored", async () => {
  const citations = [{ url: "https://example.com/", title: { en: "A page" }, cited_text: 7 }];
  const blocks = [
    [{ type: "text", text: "Sunny.", citations }],
    [{ type: "tool_use", name: { toString: 0 } }],
  ];
  const { parts } = await replyTo("anthropic", ...messageOf(blocks, "tool_use").events);
  expect(parts.map(({ kind }) => kind.value)).toMatchObject([
    "Sunny.",
    { url: "https://example.com/", title: "", sourceText: "7" },
    { name: "" },
  ]);
});

test("a call keeps its name if the event that ends it has none", async () => {
  const item = { type: "function_call", id: "fc_1", arguments: "{}" };
  const { calls } = await replyTo(
    "openai",
    { type: "response.output_item.added", output_index: 0, item: { ...item, name: "lookup" } },
    { type: "response.output_item.done", output_index: 0, item },
    { type: "response.completed", response: {} },
  );
  expect(calls).toEqual([["lookup", "{}"]]);
});

test("a continuation token that is not text is not sent back, and the reply counts as cut off", async () => {
  const candidate = {
    content: { parts: [{ text: "So" }] },
    finishReason: "CONTINUATION",
    continuationToken: {},
  };
  const { deltas, truncated } = await replyTo("google", { candidates: [candidate] });
  expect([deltas.text, truncated]).toEqual([["So"], true]);
});
