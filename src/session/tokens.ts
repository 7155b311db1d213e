import { create } from "@bufbuild/protobuf";
import { type Usage, UsageSchema } from "../contract.js";

/** `Usage` in a form that JSON can hold. */
export interface Tokens {
  readonly input: number;
  readonly output: number;
  readonly cachedInput: number;
  readonly reasoning: number;
  readonly estimated: boolean;
}

export const noTokens: Tokens = { input: 0, output: 0, cachedInput: 0, reasoning: 0, estimated: false };

export function addUsage(tokens: Tokens, usage: Usage): Tokens {
  return {
    input: tokens.input + Number(usage.inputTokens),
    output: tokens.output + Number(usage.outputTokens),
    cachedInput: tokens.cachedInput + Number(usage.cachedInputTokens),
    reasoning: tokens.reasoning + Number(usage.reasoningTokens),
    estimated: tokens.estimated || usage.estimated,
  };
}

export function toUsage(tokens: Tokens): Usage {
  return create(UsageSchema, {
    inputTokens: BigInt(tokens.input),
    outputTokens: BigInt(tokens.output),
    cachedInputTokens: BigInt(tokens.cachedInput),
    reasoningTokens: BigInt(tokens.reasoning),
    estimated: tokens.estimated,
  });
}
