import { startPostgres } from "./postgres.js";

/** One server for the whole run; each test makes a database of its own in it. */
export default async function setup(project) {
  const server = await startPostgres();
  project.provide("postgresUrl", server.url);
  return server.close;
}
