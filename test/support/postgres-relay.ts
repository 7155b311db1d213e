import { once } from "node:events";
import { connect, createServer } from "node:net";
import { onTestFinished } from "vitest";

/** A TCP relay to PostgreSQL that can delay a statement, or interfere with the COMMIT of a transaction that wrote some text. */
export async function startRelay(databaseUrl) {
  const url = new URL(databaseUrl);
  const upstreamPort = Number(url.port);
  const sockets = new Set();
  let trap: { text: string; action: string; sprung: () => void };
  let delay: { matches: (bytes: Buffer) => boolean; caught: (release: () => void) => void };
  const server = createServer((client) => {
    const upstream = connect(upstreamPort, "127.0.0.1");
    let wrote = false;
    let sprung = false;
    for (const socket of [client, upstream]) sockets.add(socket.on("error", () => {}).setNoDelay());
    upstream
      .on("data", (bytes) => client.destroyed || client.write(bytes))
      .on("close", () => client.destroy());
    client.on("close", () => sprung || upstream.destroy());
    client.on("data", (bytes) => {
      if (delay?.matches(bytes)) {
        delay.caught(() => upstream.write(bytes));
        delay = undefined;
        return;
      }
      wrote ||= trap !== undefined && bytes.includes(trap.text);
      if (!wrote || !trap || !bytes.includes("commit\0")) return upstream.write(bytes);
      sprung = true;
      ({
        "before it arrives": () => upstream.destroy(),
        "after it arrives": () => upstream.end(bytes) && client.destroy(),
        "while it is on its way": () => client.destroy() && setTimeout(() => upstream.end(bytes), 300),
        hold: () => {},
      })[trap.action]();
      trap.sprung();
      trap = undefined;
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  url.port = `${server.address().port}`;
  return {
    databaseUrl: url.href,
    /** Holds back the next statement that has all of `texts`, and resolves to a function that lets it go. */
    delay: (...texts) =>
      new Promise<() => void>((caught) => {
        delay = { matches: (bytes) => texts.every((text) => bytes.includes(text)), caught };
      }),
    /** Resolves once it has happened. */
    atCommitOf: (text, action) =>
      new Promise<void>((sprung) => {
        trap = { text, action, sprung };
      }),
  };
}
