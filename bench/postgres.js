import { execFileSync } from "node:child_process";
import { chownSync, existsSync, readdirSync } from "node:fs";
import { delimiter, join } from "node:path";
import pg from "pg";
import { freePort, whenUp } from "./scope.js";

/** PostgreSQL will not run as root. */
const owner = process.getuid?.() === 0 ? { uid: 65_534, gid: 65_534 } : {};

/** The folder of PostgreSQL's programs, which Debian keeps off the PATH. */
export function findPostgres() {
  const debian = "/usr/lib/postgresql";
  const versions = existsSync(debian) ? readdirSync(debian).map((each) => join(debian, each, "bin")) : [];
  const folders = [...process.env.PATH.split(delimiter), ...versions.reverse()];
  return folders.find((folder) => existsSync(join(folder, "initdb")));
}

/** A throwaway server on loopback at its defaults, which include fsync and synchronous commits. */
export async function startPostgres(scope, disk) {
  const programs = findPostgres();
  if (!programs) throw new Error("This needs initdb on the PATH. On Debian: apt-get install postgresql");
  const cwd = scope.folder();
  if (owner.uid) chownSync(cwd, owner.uid, owner.gid);
  const setUp = ["-D", cwd, "-U", "bench", "-A", "trust", "-E", "UTF8", "--locale=C"];
  execFileSync(join(programs, "initdb"), setUp, { ...owner, cwd, stdio: "pipe" });
  const port = await freePort();
  const args = ["-D", cwd, "-h", "127.0.0.1", "-p", `${port}`, "-k", "", "-c", "log_min_messages=panic"];
  // On SIGQUIT it ends its children before itself.
  const options = { ...owner, cwd, env: disk?.env, killSignal: "SIGQUIT" };
  const server = scope.spawn(join(programs, "postgres"), args, options);

  const urlOf = (database) => `postgres://bench@127.0.0.1:${port}/${database}`;
  const query = async (text) => {
    const client = new pg.Client(urlOf("postgres"));
    await client.connect();
    return (await client.query(text).finally(() => client.end())).rows[0];
  };
  const { server_version } = await whenUp(server, () => query("show server_version"));
  return {
    version: server_version.split(" ")[0],
    /** Dropped with its scope, so that its vacuum and checkpoint are not charged to the next subject. */
    async createDatabase(subjectScope) {
      await query("create database subject");
      subjectScope.defer(() => query("drop database subject with (force)"));
      const size = async () => Number((await query("select pg_database_size('subject') as bytes")).bytes);
      const emptyBytes = await size();
      return { url: urlOf("subject"), grownBytes: async () => (await size()) - emptyBytes };
    },
  };
}
