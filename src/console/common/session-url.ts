/** Returns the URL of a session's transcript, at a turn or a message if one is given. */
export function sessionUrl(sessionId: string, at: { turn?: string; message?: string } = {}): string {
  const query = new URLSearchParams(Object.entries(at).filter(([, value]) => value));
  return `/sessions/${sessionId}${query.size > 0 ? `?${query}` : ""}`;
}
