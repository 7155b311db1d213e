const embedded = `
  Without --url it runs an embedded server, which reads rota.yaml and keeps .rota in the current folder. That server
  listens on free loopback ports, and stops when standard input closes. If another process holds the data folder, this
  one uses that process's server, and takes the folder over if the server goes. --config, --data-dir, --model and
  --base-url are for the embedded server, and do not go with --url.`;

/** What `--help` says of the commands that run or look after a server. A blank line ends a paragraph. */
export const serverDetails: Record<string, string> = {
  "rota serve": `
    A flag beats its variable, which beats the configuration file. With no agents, models or MCP servers configured, the
    server has a scripted demo agent. Models or servers without an agent are an error, and so is a rota.yml where
    rota.yaml was looked for. --model makes an agent named "assistant" or, if the file has agents, replaces the entry of
    "models" that the first one uses.

    SIGTERM, SIGHUP or Ctrl-C lets steps in flight finish, and then exits with 0. Another signal, half a second or more
    later, exits at once. Under npm or npx, which do not pass signals on, the server also stops when its parent has gone.

    --watch reloads this node alone, once the files have stopped changing. It follows editors that save by renaming, and
    the swap of links by which Kubernetes updates a volume.`,

  "rota init": "It never overwrites a file that exists.",

  "rota doctor": `
    It takes the flags and variables of "rota serve", and calls no Rota server. It tries the database, the blob store, the
    ports, TLS, the sealing key, the sandbox, skills, issuers, MCP servers, remote agents and the memory services. It
    also asks each model for a reply of one word, which the provider bills.

    It is safe beside a running server, since it migrates nothing and does not lock the data folder. It exits with 1 if
    a check is failing, and with 2 if the configuration cannot be read. A degraded check does not fail it.`,

  "rota status": `
    It prints the turns in each active state and the pending approvals. For an operator it also prints the checks, the
    slots and the nodes, and exits with 1 if the node is failing or with 7 if it is degraded.`,

  "rota reload": `
    No call, turn or stream is cut off. It prints the names of what was added, changed and removed, and of the keys that
    need a restart. If the node that takes the call refuses its file, no node changes. It exits with 1 if another node
    did not reload, and with 7 if a key needs a restart or the nodes' configurations differ.`,

  "rota keys": `
    These commands work on the database itself, beside a running server or before its first start, so they can replace a
    lost key. With --url or ROTA_URL they call that server instead, and need a key for it. To use the database although
    ROTA_URL is set, pass --data-dir or --database-url.`,

  "rota keys create": `
    The key is shown once, and stored as a hash. From the first key on, the server needs a credential for every call,
    even if that key is revoked.`,

  "rota tokens create": `
    A token is a short-lived credential for a browser. It is bound to one user's sessions with --user, or to particular
    sessions with --session. Its id, which "rota tokens revoke" takes, is printed on standard error.`,

  "rota backup": `
    Run it on the server's machine, as the server's user. Pass --config if the blobs are in a bucket, whose objects are
    then copied too. The copy holds every conversation and the data folder's sealing key, and not the configuration.

    An object that is damaged or missing is named and left out, and the command exits with 7. It exits with 2, having
    made nothing, if the folder is not empty, the blob store cannot be reached, or the server uses PostgreSQL.`,

  "rota release": `
    Without a session it releases every held turn or, with --tenant, that tenant's. First check each turn against your
    own systems, since its next calls may already have been made.`,

  "rota migrate": `
    Name an empty database, as the user that is to own the tables. Every row and object is verified before anything can
    be served from PostgreSQL. After a failure or a kill, run the same command again. With neither a bucket nor
    --shared-dir, the blobs stay where they are, and every node must share the old data folder.

    With --skip-damaged it exits with 7 if an object was left out. --undo copies nothing back from PostgreSQL.`,

  "rota secrets reseal": `
    It works on the database itself, while nodes go on serving, and is safe to interrupt or repeat. It refuses while a
    running node seals with another key. It says whether the old keys can go, and exits with 7 if a secret is left under
    another key.`,

  "rota users erase": `
    It needs an admin's key, and cannot be undone. It exits with 7 if something may be left, because the user was still
    active or a record is damaged.`,

  "rota usage":
    "Cost follows each model's prices at the time of the call. The sums outlive deleted sessions.",

  "rota proto": "It replaces any files of the same name, and calls no server.",

  "rota acp": embedded,
  "rota mcp": embedded,
};
