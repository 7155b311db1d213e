import { create, fromJson, type JsonValue } from "@bufbuild/protobuf";
import { timestampFromDate } from "@bufbuild/protobuf/wkt";
import { z } from "zod";
import { ConfigError } from "../../base/config-error.js";
import { type Message, MessageSchema, Role } from "../../base/contract.js";
import { limits } from "../../base/limits.js";
import { isJsonObject } from "../../base/objects.js";
import { callPart, textPart } from "../../base/parts.js";
import { messageOf } from "../../base/text.js";
import { check } from "../../config/reading/read.js";
import { readDocument } from "../io/local-files.js";

const roles = { user: Role.USER, assistant: Role.ASSISTANT, tool: Role.TOOL };

/** A time with its zone. Databases and Python write a space for the T, and an offset such as +01 or +0100. */
const time = z.preprocess(
  (given) =>
    typeof given === "string"
      ? given
          .replace(" ", "T")
          .replace(/(T.+[+-]\d\d)(\d\d)?$/, (_, start, minutes = "00") => `${start}:${minutes}`)
      : given,
  z.iso.datetime({ offset: true, error: "expected a time with its zone, such as 2026-01-31T09:00:00Z" }),
);

/** A message as Chat Completions has it, which is how most programs keep a conversation. */
const chatMessage = z.object({
  role: z.enum(
    ["user", "assistant", "tool"],
    "expected user, assistant or tool; instructions belong to the agent",
  ),
  content: z
    .union([z.string(), z.array(z.object({ type: z.literal("text"), text: z.string() }))], "expected text")
    .nullish(),
  tool_calls: z
    .array(z.object({ id: z.string(), function: z.object({ name: z.string(), arguments: z.string() }) }))
    .nullish(),
  tool_call_id: z.string().nullish(),
  create_time: time.optional(),
});

/** Reads `--history`: a list of messages, alone or under `messages`, each as the API or as Chat Completions has it. */
export async function readHistory(source: string): Promise<Message[]> {
  const document = await readDocument("--history", source, limits.requestBytes);
  const list = isJsonObject(document) ? document.messages : document;
  if (!Array.isArray(list)) throw new ConfigError("--history: expected a list of messages");
  return list.map((each: JsonValue, index) => {
    const at = `--history[${index}]`;
    if (!isJsonObject(each) || !("parts" in each)) return fromChat(check(chatMessage, each, at));
    try {
      return fromJson(MessageSchema, each);
    } catch (error) {
      throw new ConfigError(`${at}: ${messageOf(error)}`);
    }
  });
}

function fromChat({
  role,
  content,
  tool_calls,
  tool_call_id,
  create_time,
}: z.infer<typeof chatMessage>): Message {
  const texts = Array.isArray(content)
    ? content.map(({ text }) => textPart(text))
    : content
      ? [textPart(content)]
      : [];
  const calls = (tool_calls ?? []).map(({ id, function: called }) =>
    callPart(id, called.name, called.arguments),
  );
  const result = {
    kind: { case: "toolResult", value: { toolCallId: tool_call_id ?? "", content: texts } },
  } as const;
  return create(MessageSchema, {
    role: roles[role],
    parts: role === "tool" ? [result] : [...texts, ...calls],
    createTime: create_time ? timestampFromDate(new Date(create_time)) : undefined,
  });
}
