import { fork } from "node:child_process";
import { once } from "node:events";
import { KeyRole } from "rota/client";
import { connect } from "./grpc.js";

const running = new Set();
const keys = new Map();

/** A server in its own process, at its defaults but for `config`, and clients that hold a key to it. */
export async function launch(dataDir, config) {
  const settings = {
    ...config,
    server: { dataDir, httpPort: 0, grpcPort: 0, logLevel: "error" },
    scheduler: { grace: "0s", ...config.scheduler },
  };
  const child = fork(new URL("serve.js", import.meta.url), [JSON.stringify(settings)], {
    execArgv: [...process.execArgv, "--expose-gc"],
  });
  const exited = once(child, "exit");
  const reply = () =>
    Promise.race([
      once(child, "message").then(([message]) => message),
      exited.then(([code, signal]) => Promise.reject(new Error(`The server ended with ${signal ?? code}`))),
    ]);
  const connections = [];
  const stop = async () => {
    running.delete(stop);
    for (const connection of connections) connection.close();
    if (child.connected) child.disconnect();
    await exited;
  };
  running.add(stop);

  const address = await reply();
  if (!keys.has(dataDir)) keys.set(dataDir, await firstKey(address));
  const key = keys.get(dataDir);
  const newConnection = () => connections[connections.push(connect(address, key)) - 1];
  return {
    ...newConnection(),
    key,
    newConnection,
    stop,
    /** Bytes of memory and milliseconds of CPU; with `collect`, after a garbage collection. */
    usage({ collect = false } = {}) {
      child.send({ collect });
      return reply();
    },
  };
}

export async function stopAll() {
  await Promise.all([...running].map((stop) => stop()));
}

/** Once a store has a key, every call needs one. */
async function firstKey(address) {
  const { operator, close } = connect(address);
  return (await operator.createKey({ role: KeyRole.OPERATOR }).finally(close)).secret;
}
