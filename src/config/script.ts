import { z } from "zod";
import { duration } from "./duration.js";

/** One reply of a scripted model. The first whose `when` fits the transcript's last message is given. */
export const scriptedReply = z.strictObject({
  when: z
    .strictObject({
      /** A regular expression for the user's input. */
      input: z.string().optional(),
      /** The name of the tool whose result came last. */
      tool: z.string().optional(),
      isError: z.boolean().optional(),
    })
    .optional(),
  reasoning: z.string().optional(),
  /** A string is streamed word by word, a list item by item. */
  text: z.union([z.string(), z.array(z.string())]).optional(),
  toolCalls: z
    .array(z.strictObject({ name: z.string(), arguments: z.record(z.string(), z.json()).default({}) }))
    .default([]),
  /** The pause before each delta. */
  delay: duration("0ms", "1h").optional(),
});

export type ScriptedReply = z.output<typeof scriptedReply>;
