import type { Duration } from "@bufbuild/protobuf/wkt";
import type { Purpose } from "../../artifacts/signer.js";
import { limits } from "../../limits.js";
import type { Backend } from "../backend.js";
import type { Call } from "../route.js";
import { checkDuration } from "../validate.js";

export const transferPaths: Record<Purpose, string> = { download: "/files/", upload: "/uploads/" };

export function expiryOf(lifetime: Duration | undefined): number {
  return Date.now() + checkDuration("lifetime", lifetime, [1, limits.linkMs], limits.defaultLinkMs);
}

export function signedUrl(
  { config, signer }: Backend,
  { transport }: Call,
  purpose: Purpose,
  subject: string,
  expireMs: number,
): string {
  const base = config.server.publicUrl?.replace(/\/+$/, "") ?? new URL(transport.url).origin;
  return base + transferPaths[purpose] + signer.sign(purpose, subject, expireMs);
}
