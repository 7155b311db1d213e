import { MIMEType } from "node:util";
import mime from "mime";
import { blobOf } from "../../base/blob.js";
import {
  BusyPolicy,
  ErrorReason,
  type File,
  type Part,
  type SubmitTurnRequest,
  type TurnOrigin,
} from "../../base/contract.js";
import { limits } from "../../base/limits.js";
import { binaryCharset, isTextFile, textOf, textPart } from "../../base/parts.js";
import { Refusal } from "../../base/refusal.js";
import { checkBytes, checkLength, checkName, invalid } from "../../base/validate.js";
import type { Plain } from "../../engine/session/state/head.js";
import { mediaTypeOf, textEncodingOf } from "../models/attachments/file-types.js";

const contentType = /^[\w.+-]+\/[\w.+-]+$/;

export function checkInput(input: readonly Part[], at = "input"): void {
  if (input.length > limits.inputParts) throw invalid(at, `has more than ${limits.inputParts} parts`);
  let fileBytes = 0;
  for (const [index, { kind, providerState, $unknown }] of input.entries()) {
    const field = `${at}[${index}]`;
    if ((kind.case !== "text" && kind.case !== "file") || providerState || $unknown?.length) {
      throw invalid(field, "must have text or a file, and nothing else");
    }
    if (kind.case === "file") fileBytes += checkFile(`${field}.file`, kind.value);
  }
  if (fileBytes > limits.fileBytes) {
    const message = `The input's files are ${fileBytes} bytes, and the limit is ${limits.fileBytes}. Send less.`;
    throw new Refusal(ErrorReason.LIMIT_EXCEEDED, message, {
      field: at,
      limit: String(limits.fileBytes),
    });
  }
  const text = textOf(input);
  checkBytes(at, text, limits.inputBytes);
  if (!text.trim() && fileBytes === 0) throw invalid(at, 'needs some text, such as [{"text": "Hello"}]');
}

/** Describes a direct tool call in its turn's input, for guardrails, people and later turns' models to read. */
export function withCallAsInput(request: Plain<SubmitTurnRequest>): Plain<SubmitTurnRequest> {
  const { toolCall: given, input, ifBusy } = request;
  if (!given) return request;
  if (input.length > 0 || ifBusy === BusyPolicy.STEER)
    throw invalid("tool_call", "cannot be given with input or BUSY_POLICY_STEER");
  if (given.id) throw invalid("tool_call.id", "is chosen by the server");
  if (!given.name) throw invalid("tool_call.name", "is required");
  checkName("tool_call.name", given.name);
  checkBytes("tool_call.arguments_json", given.argumentsJson, limits.editedArgumentsBytes);
  const toolCall = { ...given, argumentsJson: given.argumentsJson.trim() || "{}" };
  return { ...request, toolCall, input: [textPart(`Call ${toolCall.name} with ${toolCall.argumentsJson}`)] };
}

export function checkOrigin({ protocol, contextId, messageId }: TurnOrigin): void {
  checkName("origin.protocol", protocol);
  checkLength("origin.context_id", contextId, limits.originCharacters);
  checkLength("origin.message_id", messageId, limits.originCharacters);
}

/**
 * Converts a checked input to its stored form: each file gets its `charset`, and files that would take the input past
 * the message limit become blobs. Throws if a file is labelled or named as text and cannot be decoded.
 */
export async function inputToStore(
  input: readonly Part[],
  at = "input",
): Promise<{ parts: Part[]; unstored: { content: Uint8Array }[] }> {
  let room = limits.inputBytes - Buffer.byteLength(textOf(input));
  const unstored: { content: Uint8Array }[] = [];
  // Only the server can say that text is from a tool.
  const parts = input.map((part) => (part.fromTool ? { ...part, fromTool: undefined } : part));
  for (const [index, part] of input.entries()) {
    if (part.kind.case !== "file" || part.kind.value.content.case !== "data") continue;
    const content = part.kind.value.content.value;
    const file: File = {
      ...part.kind.value,
      contentType: essenceOf(part.kind.value),
      charset: await charsetOf(`${at}[${index}].file.data`, part.kind.value, content),
      sizeBytes: BigInt(content.length),
    };
    if (content.length <= room) {
      room -= content.length;
    } else {
      file.content = { case: "sha256", value: blobOf(content).sha256 };
      unstored.push({ content });
    }
    parts[index] = { ...part, fromTool: undefined, kind: { case: "file", value: file } };
  }
  return { parts, unstored };
}

/** Returns a file's encoding. Whatever decodes is text, as Windows types CSV as a spreadsheet and `.ts` as video. */
async function charsetOf(field: string, file: File, data: Uint8Array): Promise<string> {
  const essence = essenceOf(file);
  const hasTextType = isTextFile({ contentType: essence, charset: "" });
  if (mediaTypeOf(data)) return hasTextType ? binaryCharset : "";
  const { params } = new MIMEType(file.contentType.replace(/^[^;]*/, essence));
  const found = await textEncodingOf(data, params.get("charset") ?? undefined);
  if ("charset" in found) return found.charset;
  const hasTextName = isTextFile({ contentType: mime.getType(file.name) ?? "", charset: "" });
  if (!hasTextType && !hasTextName) return "";
  const named = file.name ? `of ${JSON.stringify(file.name)} ` : "";
  const remedy = `Save it as UTF-8, or name its encoding in the API's content_type, as in "${essence}; charset=windows-1252"`;
  throw invalid(field, `${named}cannot be read as ${essence}: ${found.problem}. ${remedy}`);
}

function checkFile(field: string, file: File): number {
  checkName(`${field}.name`, file.name);
  checkName(`${field}.content_type`, file.contentType);
  if (!contentType.test(essenceOf(file)))
    throw invalid(`${field}.content_type`, "must be a type such as image/png");
  if (file.content.case !== "data") throw invalid(`${field}.data`, "is required");
  if (file.content.value.length === 0)
    throw invalid(`${field}.data`, `${file.name ? `of ${JSON.stringify(file.name)} ` : ""}is empty`);
  return file.content.value.length;
}

/** Returns the media type without parameters such as `; charset=utf-8`, which browsers add. */
function essenceOf(file: File): string {
  return file.contentType.replace(/;.*/s, "").trim().toLowerCase();
}
