import type { SharedV3ProviderMetadata } from "@ai-sdk/provider";

/** What `Part.provider_state` holds, as JSON. Only this module writes it. */
export interface ProviderState {
  /** The provider's own id for a tool call. */
  callId?: string;
  /** Signatures and the like, to be handed back as `providerOptions`. */
  metadata?: SharedV3ProviderMetadata;
}

export function encodeState({ callId, metadata }: ProviderState): string {
  return callId || metadata ? JSON.stringify({ callId, metadata }) : "";
}

export function decodeState(text: string): ProviderState {
  return text ? (JSON.parse(text) as ProviderState) : {};
}

/** A part's metadata may come with its start, any delta or its end. A later null does not erase a value. */
export function mergeMetadata(state: ProviderState, more: SharedV3ProviderMetadata | undefined): void {
  for (const [provider, fields] of Object.entries(more ?? {})) {
    const merged = { ...state.metadata?.[provider] };
    for (const [key, value] of Object.entries(fields)) merged[key] = value ?? merged[key] ?? value;
    state.metadata = { ...state.metadata, [provider]: merged };
  }
}
