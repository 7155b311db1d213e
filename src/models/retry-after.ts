import { APICallError } from "@ai-sdk/provider";

/** How long a refusal asks us to wait, from the most exact of the places where providers say so. */
export function retryAfterMsOf(error: unknown): number | undefined {
  if (!APICallError.isInstance(error)) return undefined;
  const { responseHeaders: headers = {}, responseBody = "" } = error;
  // Google's RetryInfo is found by its text, because the compatible endpoint wraps it differently.
  const retryInfo = /"retryDelay"\s*:\s*"([\d.]+)s"/.exec(responseBody)?.[1];
  return (
    toMs(headers["retry-after-ms"], 1) ??
    toMs(headers["retry-after"], 1000) ??
    untilMs(headers["retry-after"], headers.date) ??
    toMs(retryInfo, 1000)
  );
}

function toMs(text = "", unitMs: number): number | undefined {
  return /^\d{1,12}(\.\d+)?$/.test(text) ? Math.ceil(Number(text) * unitMs) : undefined;
}

/** By the provider's clock where it shows it, since ours may differ. */
function untilMs(date = "", now = ""): number | undefined {
  // Date.parse finds a date in almost anything, such as "-1".
  const thenMs = date.endsWith(" GMT") ? Date.parse(date) : Number.NaN;
  return Number.isNaN(thenMs) ? undefined : Math.max(0, thenMs - (Date.parse(now) || Date.now()));
}
