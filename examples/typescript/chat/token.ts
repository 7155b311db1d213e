import { Code, ConnectError } from "rota/client";

let held: { url: string; secret: string } | undefined;
let renewTime = 0;

/** Where Rota is, and a token for it. The backend is asked for a new one before the last expires. */
export async function currentToken() {
  if (held && Date.now() < renewTime) return held;
  const response = await fetch("/token", { method: "POST" }).catch(() => undefined);
  // With this code, a stream that is under way tries again.
  if (!response?.ok) throw new ConnectError("The backend gave no token. Is Rota running?", Code.Unavailable);
  const { url, secret, renewAfterMs } = await response.json();
  held = { url, secret };
  renewTime = Date.now() + renewAfterMs;
  return held;
}
