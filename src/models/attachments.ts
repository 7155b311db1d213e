import type { LanguageModelV3FilePart } from "@ai-sdk/provider";
import type { File, Message } from "../contract.js";

/** The media types that a provider reads itself, and the most bytes that it takes of each. */
export type NativeFiles = Readonly<Record<string, number>>;

const signatures = Object.entries({
  "image/png": /^\x89PNG/,
  "image/jpeg": /^\xff\xd8\xff/,
  "image/gif": /^GIF8[79]a/,
  "image/webp": /^RIFF.{4}WEBP/s,
  "image/heic": /^.{4}ftyphei[cx]/s,
  "application/pdf": /^\s*%PDF-/,
});

const textTypes =
  /^text\/|[/+](x-)?(json|jsonl|ndjson|xml|yaml|toml|csv|sql|graphql|javascript|typescript|sh|rfc822)$/;

/** Whether a file of this type is sent as text, to any model. */
export function isText(contentType: string): boolean {
  return textTypes.test(contentType.toLowerCase().replace(/;.*/s, "").trim());
}

/**
 * From which message files are shown after a refusal of those from `index` on. The newest are tried by themselves
 * first, so that one bad file does not keep a session from ever showing another.
 */
export function fewerFilesFrom(messages: readonly Message[], index: number): number {
  const hasFile = ({ parts }: Message) =>
    parts.some(({ kind }) => kind.case === "file" && !isText(kind.value.contentType));
  const newest = messages.findLastIndex(hasFile);
  return Math.max(index, messages.findIndex(hasFile)) < newest ? newest : messages.length;
}

/** The file itself if the provider takes it, and else text to stand in its place. */
export function toAttachment(file: File, native: NativeFiles): LanguageModelV3FilePart | string {
  const label = `file name=${JSON.stringify(file.name)} type=${JSON.stringify(file.contentType)}`;
  const note = (why: string) => `<${label}>Not shown: ${why}.</file>`;
  if (file.content.case !== "data") return note("its content is not available");
  const data = file.content.value;
  if (isText(file.contentType)) return `<${label}>\n${decode(data, file.contentType)}\n</file>`;

  // Providers refuse a file whose bytes are not of the type that it claims, so the bytes decide.
  const start = String.fromCharCode(...data.subarray(0, 16));
  const [mediaType] = signatures.find(([, signature]) => signature.test(start)) ?? [];
  const maxBytes = mediaType && native[mediaType];
  if (!maxBytes) return note("this model cannot read it");
  if (data.length > maxBytes) return note(`it is ${data.length} bytes, and this model takes ${maxBytes}`);
  return { type: "file", mediaType, data, filename: file.name || undefined };
}

function decode(data: Uint8Array, contentType: string): string {
  try {
    return new TextDecoder(/charset="?([\w-]+)/i.exec(contentType)?.[1]).decode(data);
  } catch {
    return new TextDecoder().decode(data);
  }
}
