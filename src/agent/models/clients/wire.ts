/**
 * A body is a function of its request and of a few facts about the model. Those facts are stored, so that a past body can
 * be rebuilt whatever has since become of the configuration.
 */
import { shortestSecret } from "../../../base/net/redactor.js";
import type { RemoteModelConfig } from "../../../config/sections/models.js";
import { fileRulesOf, noFiles, showFiles } from "../attachments/attachments.js";
import type { Quirk } from "../formats/format.js";
import type { ModelRequest } from "../model.js";
import type { Recipient } from "../provider-state.js";
import { ReplyBuilder } from "../reply/builder.js";
import { patched, toBuffer } from "../request/json.js";
import { openFormat } from "./open-format.js";

export interface Wire {
  readonly config: RemoteModelConfig;
  readonly recipient: Recipient;
  readonly quirks: readonly Quirk[];
}

/** What stands in a rebuilt body for a secret of the operator's. */
export const secretMark = "[secret]";

const secretName = /(key|token|secret|password|authori[sz]ation|credentials?)$/i;
const notSecret = /^(prompt_?cache_?key)$/i;
/** The providers' names for settings whose values are words from a list, or the names of models. */
const settingName =
  /^(.*_)?(type|mode|models?|effort|summary|verbosity|tier|stop|sequences|include|order|only|ignore|sort|transforms|quantizations|category|threshold|level|retention|ttl|version|modalities|prompt_cache_key)$/;

export function wireOf(
  given: RemoteModelConfig & { apiKey?: string },
  recipient: Recipient,
  quirks: Iterable<Quirk>,
): Wire {
  const { apiKey, headers, baseUrl, tenants, ...rest } = given;
  const config = JSON.parse(JSON.stringify(rest, withoutSecret));
  // These are passed on with no schema, so a secret in them may have any name.
  for (const field of given.provider === "openai-compatible" ? ["body", "options"] : ["body"])
    config[field] &&= onlySettings(config[field], field);
  return {
    config: { ...config, baseUrl: baseUrl && new URL(baseUrl).origin },
    recipient,
    quirks: [...quirks],
  };
}

/** An operator may put a credential in the body, such as a gateway's key or that of a server which the provider calls. */
function withoutSecret(name: string, value: unknown): unknown {
  if (name === "headers" && typeof value === "object" && value)
    return Object.fromEntries(Object.keys(value).map((header) => [header, secretMark]));
  if (typeof value !== "string") return value;
  // Some services put their key in the path, so all of an address but its origin counts.
  if (/^https?:\/\/[^/]*(@|[/?].)/.test(value) && URL.canParse(value))
    return `${new URL(value).origin}/${secretMark}`;
  return secretName.test(name) && !notSecret.test(name) ? secretMark : value;
}

/** Keeps numbers, booleans, known settings, and strings that are too short to be secrets. */
function onlySettings(value: unknown, name: string): unknown {
  if (Array.isArray(value)) return value.map((item) => onlySettings(item, name));
  if (typeof value === "object" && value)
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, onlySettings(item, key)]));
  if (typeof value !== "string" || value.length < shortestSecret) return value;
  return settingName.test(name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`))
    ? value
    : secretMark;
}

export async function rebuildBody(
  { config, recipient, quirks }: Wire,
  request: ModelRequest,
): Promise<Buffer> {
  const adapter = (await openFormat(config, "model")).adapter(recipient, new Set(quirks));
  const messages = await showFiles(
    request.messages,
    quirks.includes("textOnly") ? noFiles : fileRulesOf(config),
  );
  const { body } = adapter.begin(
    { ...request, messages },
    new ReplyBuilder(request.tools, recipient.origin, () => {}),
  );
  return toBuffer(patched(body, config.body));
}
