import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { onTestFinished } from "vitest";

/** A TCP relay in front of a server, which a test can make misbehave. */
export async function startRelay(target: string) {
  const links = new Map<Socket, Socket>();
  let doomed: string | undefined;
  const server = createServer((client) => {
    const upstream = connect(Number(new URL(target).port), "127.0.0.1");
    links.set(client, upstream);
    const drop = () => {
      links.delete(client);
      client.destroy();
      upstream.destroy();
    };
    for (const socket of [client, upstream]) socket.on("error", drop).on("close", drop);
    client.on("data", (bytes) => {
      if (!doomed || !bytes.includes(doomed)) return;
      doomed = undefined;
      upstream.unpipe(client).once("data", drop).resume();
    });
    client.pipe(upstream).pipe(client);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  const cut = () => {
    for (const client of links.keys()) client.destroy();
  };
  const close = () => {
    server.close();
    cut();
  };
  onTestFinished(close);
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    cut,
    close,
    /** Open connections stay open, and carry nothing more from the server. */
    freeze() {
      for (const [client, upstream] of links) upstream.unpipe(client);
    },
    /** The next call of `method` reaches the server, and its answer is lost. */
    loseAnswerTo(method: string) {
      doomed = method;
    },
  };
}

/** The address of a port that was just ours, and on which nothing listens. */
export async function deadUrl(): Promise<string> {
  const { url, close } = await startRelay("http://127.0.0.1");
  close();
  return url;
}
