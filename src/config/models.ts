import { z } from "zod";
import { scriptedReplies } from "./script.js";

const common = {
  /** The model's context window; a tool result is shown to the model up to a quarter of it. */
  contextTokens: z.int().min(256).optional(),
};

const remote = {
  ...common,
  model: z.string().min(1),
  baseUrl: z
    .url({ protocol: /^https?$/, error: "expected an http or https URL" })
    .regex(/^[^?#]*$/, "expected a URL with no query or fragment, because a path is added to it")
    .optional(),
  apiKeyEnv: z
    .string()
    .regex(
      /^[a-zA-Z_]\w*$/,
      "expected the name of an environment variable, such as OPENAI_API_KEY, not the key itself",
    )
    .optional(),
  /** False for a server that refuses to stream. */
  stream: z.boolean().default(true),
  temperature: z.number().min(0).max(2).optional(),
  maxOutputTokens: z.int().min(1).optional(),
  /** Passed to the provider's AI SDK package as its `providerOptions`. */
  options: z.record(z.string(), z.json()).optional(),
};

export const modelConfig = z.discriminatedUnion("provider", [
  z.strictObject({ provider: z.enum(["openai", "anthropic", "google"]), ...remote }),
  z.strictObject({
    provider: z.literal("openai-compatible"),
    ...remote,
    baseUrl: remote.baseUrl.unwrap(),
  }),
  z
    .strictObject({
      provider: z.literal("scripted"),
      ...common,
      model: z.string().min(1).default("scripted"),
      file: z.string().min(1).optional(),
      replies: scriptedReplies.optional(),
    })
    .refine(
      ({ file, replies }) => (file === undefined) !== (replies === undefined),
      "expected exactly one of file and replies",
    ),
]);

export type ModelConfig = z.output<typeof modelConfig>;
export type ScriptedModelConfig = Extract<ModelConfig, { provider: "scripted" }>;
export type RemoteModelConfig = Exclude<ModelConfig, ScriptedModelConfig>;
