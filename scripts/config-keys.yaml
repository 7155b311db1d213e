# The description of each key of rota.yaml, by the path of its parent. `*` is a name, and `[]` an item of a list.
# They go into rota.schema.json and docs/reference/config.md, and not into the zod schema, which every start-up loads.

"":
  server: Where this node listens and keeps its data.
  auth: The identity providers whose JWTs are accepted, besides Rota's own keys and tokens.
  scheduler: How this node runs turns.
  limits: >-
    What each tenant may use, unless `tenants` says otherwise. A request past a limit gets
    `RESOURCE_EXHAUSTED`. Give every node the same limits.
  tenants: Limits for particular tenants, by name. A key that is left out has its value from `limits`.
  health: How often a node checks its health, and when a check reports a problem.
  webhooks: How events are posted to webhooks.
  schedules: >-
    Turns that start by the clock, by name. A node that starts or reloads makes the stored schedules match its
    file, so give every node the same. An edit keeps a schedule's history and its pause, and removing or
    renaming an entry deletes the schedule. Through the API these schedules can be paused, resumed and run,
    but not changed or deleted.
  blobs: >-
    Where the bytes of files are kept. By default they are under `objects/` in the data folder. A cluster
    needs a bucket, or one data folder that all its nodes share.
  memory: How memories are searched and kept. An agent's own `memory` key turns them on.
  retention: How long things are kept. By default nothing is removed that a user can still reach.
  sandbox: >-
    What confines the `shell` tool. It needs Linux 5.14 or newer with unprivileged user namespaces, bubblewrap
    0.8 or newer, bash and util-linux.
  network: >-
    Where the URLs that callers give may lead. Webhooks, a session's own MCP servers, and the hosts that an
    MCP server's OAuth metadata names must be at public addresses, unless they are allowed here.
  sessions: What callers may set in a session's config, for every agent.
  skills: >-
    A list of paths, each to a skill's folder, a zip, or a folder of those. They are read at start-up and at
    each reload. A skill that is refused stops either, as does a name that two entries give. Give every node
    the same skills.
  currency: >-
    The three-letter code of the currency of the configured prices. List prices are in US dollars, so once any
    price but 0 is configured, the other models get their list prices only if this is `USD`.
  models: The models that agents may use, each under a name of your own.
  mcpServers: >-
    MCP servers, each under a name of your own. A server has either `url` or `command`, and its tools are
    named `<server>__<tool>`. A name is a letter and then up to 31 letters, digits, `-` or single inner `_`.
    Any other name is converted, so the tools of `Shared Files` are `Shared-Files__<tool>`. You can paste this
    block from Claude Code, Claude Desktop or Cursor, or the `servers` block of VS Code.
  agents: >-
    The agents, by id. The first is the default. Each has either `model` or `a2a`. An open turn keeps the
    instructions, rules, limits and model name that its agent had when it was accepted. A stricter rule in this
    file reaches it too, as does the removal here of a tool, a delegate or a model. A version that a tenant
    publishes does not, however strict: open turns and their pending approvals keep the version that they began
    on. If its agent is removed, the turn fails with `AGENT_GONE`.
  routes: >-
    Rules that choose a new session's agent when the request names none. The first whose condition holds wins,
    and with none the default agent is used.
  guardrails: >-
    Rules that refuse an input before anything is stored. They read what a person sends, and not images, PDFs,
    or what a model or a tool writes.

server:
  host: >-
    The address to bind. An address beyond loopback needs an API key, an issuer in `auth`, or
    `allowUnauthenticated`.
  httpPort: The port for Connect, gRPC-Web, the bridges and the console. With 0, a free port is picked.
  grpcPort: The port for gRPC. With 0, a free port is picked.
  dataDir: >-
    The folder of the SQLite database and the blobs. With SQLite it must be on a local disk, and serves one
    process at a time.
  databaseUrl: >-
    A `postgres://` URL, in place of SQLite. Nodes that share it are one service. The database must exist, in
    UTF-8, on PostgreSQL 13 or later. `sslmode` means what it does to `psql`, and without it the connection is
    not encrypted.
  databaseConnections: >-
    The size of this node's PostgreSQL pool. The node opens one more connection to listen on.
  publicUrl: >-
    The address at which others reach the HTTP port, for signed URLs, sign-in links and A2A cards. Set it
    behind a proxy. Without it, signed URLs and cards use the host of each request, and sign-in links use the
    listener's own address.
  tls: >-
    Makes both ports take only TLS. The files are read again every second, so a renewed certificate needs no
    restart.
  corsOrigins: >-
    The origins of the web pages that may call, such as `https://app.example.com`. There are no wildcards. A
    page on any other origin than these and the server's own gets `FOREIGN_ORIGIN`, but any page may use a
    signed URL. A listed page may send the headers `authorization`, `rota-tenant`, `traceparent`, `tracestate` and
    `baggage`. Cookies are not used.
  allowedHosts: >-
    Further host names to answer to, such as a proxy's, while the server has no keys and no issuer. Once it
    has either, any name is accepted.
  allowUnauthenticated: >-
    Allows a `host` beyond loopback with no keys and no issuer. Anyone who can reach the server may then do
    anything.
  restored: >-
    Says that the database has just been restored from a snapshot, so that its open turns are held. Prefer the
    flag `--restored`, since it should apply to one start.
  heartbeat: The longest silence on a stream. Keep it below the read timeout of any proxy.
  logLevel: >-
    The least level that is logged. The log goes to standard error, as JSON or, on a terminal, as plain lines.

server.tls:
  cert: A PEM file with the server's certificate, and then any intermediates.
  key: A PEM file with its private key, which must have no passphrase.

scheduler:
  slots: >-
    How many turns this node runs at once. A waiting turn holds no slot. With 0, the node only serves the API.
  lease: How long a node that has died or frozen keeps its turns, before another node takes them.
  grace: >-
    How long a stopping node lets model and tool calls in flight finish. A tool call that takes longer has an
    unknown outcome. Set this above your slowest tool, and your supervisor's timeout at least 5 seconds above
    that.
  agentGrace: >-
    In a cluster, how long a turn whose agent this node lacks is left for a node that has it. The turn then
    fails with `AGENT_GONE`.
  maxAttempts: >-
    A turn fails with `TOO_MANY_ATTEMPTS` once it has lost its node this many times without adding a message.

limits:
  <<: &tenant
    runningTurns: >-
      How many of a tenant's turns may run at once, over all nodes. The rest stay queued, and a waiting turn
      does not count. There is no cap by default, and 0 holds them all back.
    queuedTurns: >-
      How many of a tenant's turns may be queued. A full queue refuses only new turns, and not repeats,
      steers, decisions or children. A cluster can pass this limit by what its other nodes
      accept in a quarter of a second.
    schedules: How many schedules a tenant may have.
    requestsPerSecond: >-
      How many requests a second a tenant may make to one node. Health checks, and an admin's listing and
      revoking of credentials, are exempt.
    openStreams: How many streams and waits a tenant may have open on one node.
  perUser: What the browser tokens of one user may use together.

limits.perUser:
  requestsPerSecond: How many requests a second a user may make to one node.
  openStreams: How many streams and waits a user may have open on one node.
  queuedTurns: How many of a user's turns may be queued.
tenants.*: *tenant

health:
  interval: The time between the checks that a node makes by itself.
  timeout: A probe that has no answer within this time is failing.
  queueAge: The `queue` check reports a turn that has waited longer than this for a slot.
  stuckAfter: The `turns` check reports a running turn that has had no event for this long.
  modelSilence: A model's check is degraded if a call in flight has given no text for this long.
  modelWindow: A model's check looks at the calls that were made within this time, up to the last 200.

schedules.*:
  cron: >-
    Five fields (minute, hour, day of month, month, day of week), or a name such as `@daily`. A field takes
    lists, ranges, steps and names. `L` is the month's last day, `15W` the weekday nearest the 15th, and
    `FRI#2` the second Friday. If both day fields are restricted, either may match; write `+FRI` to require
    both.
  interval: The time between occurrences, in place of `cron`.
  timeZone: >-
    The IANA zone in which `cron` is read, such as `Europe/Paris`. An abbreviation such as `BST` is refused.
  input: >-
    The text of each turn. Rota adds a line that tells the model the date and time, and that the turn comes
    from a schedule.
  agent: The agent of its turns. Otherwise it is the session's, or else routing chooses.
  tenant: The tenant that it acts for.
  sessionId: The session that takes its turns. By default each turn has a new session.
  userId: The user of its new sessions.
  overlap: >-
    With `skip`, an occurrence is skipped while an earlier turn of the schedule is queued, running or waiting.
    With `allow`, it starts a turn unless 50 have not ended.
  missed: >-
    Which of the occurrences that were missed during downtime run. `latest` runs the last one, and `skip` runs
    it only if it is at most a minute late. `all` runs the latest 20, and needs `overlap: allow`.

webhooks:
  timeout: How long one attempt at a delivery may take.
  retryDelays: >-
    The wait after each failed attempt, give or take 10%. A delivery is given up when they run out, which by
    default takes about 76 hours.
  concurrency: >-
    How many attempts one node may have in flight. Failing webhooks together get at most half of them.
  backlog: >-
    How many deliveries are kept for one webhook. Past that, the given-up ones are dropped, and then the
    oldest pending ones. It is enforced about every 10 seconds.
  keepGivenUp: How long a delivery that was given up can be retried.

blobs:
  s3: >-
    Keeps the bytes in an S3-compatible bucket. Rota lists the bucket at start-up, and does not start if that
    fails.
  replaces: >-
    The id of a cluster's blob store that is gone, from the message at start-up. This store takes its place,
    and files whose objects it lacks are lost. The setting works once, and is harmless if it is left in.

blobs.s3:
  bucket: The name of an existing bucket. Rota does not create it.
  prefix: The folder in the bucket that holds every object.
  region: >-
    The bucket's region. By default it is `AWS_REGION`, or else `us-east-1` if `endpoint` is set, or else the
    AWS profile's region.
  endpoint: The URL of an S3-compatible server. Leave it out for Amazon S3.
  forcePathStyle: >-
    Names the bucket in the path, and not in the host name. By default it is true if `endpoint` is set.
  tags: >-
    Tags objects with their retention class, as `rota-retention`, for lifecycle rules. Set it to false for a
    server that refuses object tags, such as Cloudflare R2.
  accessKeyIdEnv: >-
    The environment variable that holds the access key's id. Give this and `secretAccessKeyEnv` together.
    Without them, the AWS SDK's default chain finds credentials.
  secretAccessKeyEnv: The environment variable that holds the secret access key.

memory:
  embedding: >-
    An embedding model, with which memories are recalled by meaning as well as by words. On PostgreSQL it
    needs pgvector.
  mem0: >-
    A self-hosted mem0 server, as a further store for the agents that have `memory.mem0`. mem0's hosted
    platform has another API, which Rota does not speak.
  timeout: >-
    How long a recall waits for the embedding model or mem0. After a timeout, that one is left out for 10
    seconds.
  keepRetired: How long a superseded or expired memory can still be listed.

memory.embedding:
  model: The provider's name for the model.
  baseUrl: The API's root with its version, such as `http://127.0.0.1:11434/v1`.
  apiKeyEnv: >-
    The name of the environment variable that holds the API key. By default it is the provider's usual one.
  options: >-
    Settings for the provider. They are `dimensions` and `user` or, for `google`, `outputDimensionality` and
    `taskType`.
  body: Fields that are merged into each request's JSON, unchecked. A null removes a field.
  headers: Headers that are sent with every request. `${NAME}` in a value is read from the environment.
  provider: Whose API the model speaks.
  auth: >-
    The cloud whose credentials sign each request, in place of an API key. Use `google` with Vertex's
    embedding models, and `azure` with OpenAI's. Rota does not speak the format of Bedrock's Titan and Cohere
    embeddings.
  price: The price of a million tokens. By default it is a known model's list price.
  minSimilarity: >-
    The least cosine similarity at which a memory that shares no word with the query is recalled. The best
    value depends on the model.

memory.mem0:
  url: The server's root. No redirect is followed.
  headers: >-
    Headers that are sent with every request. `${NAME}` in a value is read from the environment. Put an
    administrator's key in `X-API-Key`, or mem0 refuses to erase.
  prefix: >-
    What every id begins with, `rota` by default. Give each deployment that shares a server its own. After a
    change, Rota can neither recall nor erase the old memories.

retention:
  interval: The longest time between sweeps, which delete what has outlived its lifetime.
  archiveEvents: Keeps an archive of a session's events when it expires.
  lifetimes: >-
    How long each class of thing is kept. A session is idle when it has no queued, running or waiting turn,
    and no active schedule.

retention.lifetimes:
  currentFile: The files of an idle session, timed from its last event. They then become superseded.
  superseded: >-
    An old version of a file, timed from when it was replaced or deleted. Every checkpoint that has it goes
    too.
  requestId: A `request_id`, timed from its first use. After that, a repeat of the request is done again.
  pending: >-
    A blob that nothing refers to, timed from when it was put or lost its last reference. Keep this above your
    slowest write to the blob store, since a slower write may be refused.
  asset: An asset or an uploaded skill, timed from when it was last put. Sessions keep their copies.
  uploadStaging: An upload, and its bytes if it was not completed, timed from when its URL expired.
  sessionCore: An idle session, timed from its last event. It is deleted as by `DeleteSession`.
  log: A diagnostic record, timed from when it was stored.
  events: An archive of a session's events, timed from when it was stored.
  usage: A raw record of usage, timed from when it was stored. Daily sums by user expire after the same time, and those by agent never do.
  adminArchive: A session's zip that an operator made, timed from when it was stored.

sandbox:
  bwrap: The path of bubblewrap, or a name to look for on PATH.
  mounts: >-
    Absolute host paths that every command may read, at the same place. A command can connect to a socket
    inside a mount.
  sizes: >-
    Presets of caps, by name. `small`, `medium` and `large` are built in, and keep the caps that you leave
    out. A new preset takes those from the built-in `small`.
  defaultSize: The preset of a session that names none.
  concurrency: How many commands run at once on one node. The rest wait.
  uid: >-
    The host's user and group id for commands when Rota runs as root. That user must be able to reach `bwrap`
    and `mounts`, and should have no other work. Changing to it takes `CAP_SYS_ADMIN`.

sandbox.sizes.*:
  memory: >-
    A command's memory. It is 512MiB in `small`, 2GiB in `medium` and 8GiB in `large`. A command that passes
    it is stopped, and keeps its changes.
  cpuTime: >-
    A command's processor time. It is 1m in `small`, 10m in `medium` and 1h in `large`. A command that passes
    it is stopped, and keeps its changes.
  processes: >-
    A command's processes and threads. They are 128 in `small`, 256 in `medium` and 1,024 in `large`. Past
    that, `fork` fails.
  output: >-
    How much of a command's output is kept. It is 64KiB in `small`, 256KiB in `medium` and 1MiB in `large`.
    The middle of longer output is left out.
  files: >-
    Everything in the workspace together. It is 512MiB in `small`, 2GiB in `medium` and 10GiB in `large`. A
    command that passes it is stopped, and no change is kept.
  tmp: >-
    The size of each of `/tmp` and `/dev/shm`, which are held in memory on top of `memory`. It is 128MiB in
    `small`, 512MiB in `medium` and 2GiB in `large`.

auth:
  oidc: >-
    The OpenID Connect issuers whose JWTs are credentials. With any, every call needs a credential. Add
    issuers at the end, and write out each `prefix` before you remove or reorder any, so that nobody is
    renamed.

auth.oidc[]:
  issuer: The issuer's URL, exactly as its tokens have it in `iss`.
  audience: >-
    What its tokens for Rota have in `aud`, or a list of those. For Keycloak and Cognito, give the client's
    id.
  clients: >-
    If set, a token's `azp`, `client_id`, `appid` or `cid` must be one of these, the console's client or an
    audience.
  idTokens: Accepts tokens that are marked as ID tokens, and has the console send its ID token.
  algorithms: The signature algorithms to accept.
  jwksUrl: >-
    Where the issuer's keys are, in place of the address in its discovery document. It must not redirect. A node
    reads the keys on first use, at each health check, and for an unknown `kid` at most every 5 seconds.
  allowHttp: Allows an issuer beyond loopback without TLS, on a network that you trust.
  when: A CEL condition over `claims` that every JWT must meet.
  tenant: >-
    A CEL expression over `claims` that gives the tenant. A fixed name needs inner quotes, as in `"'acme'"`.
    Without it, the tenant is `default`. Here and below, an expression that fails refuses the JWT, and you
    should use only claims that a person cannot edit.
  userId: >-
    A CEL expression over `claims` that gives the user's id, which is also the actor of their decisions. By
    default it is `claims.sub`.
  role: >-
    A CEL expression over `claims` that gives `viewer`, `approver`, `runner`, `admin` or `operator`. With no
    role, or `''`, a JWT has the rights of a browser token for its user. Spell the roles out, since with
    `claims.role` the issuer could make anyone an operator.
  groups: >-
    A CEL expression over `claims` that gives the groups for `approveWhen`. By default they are
    `claims.groups`, if it is there.
  prefix: >-
    What its user ids and groups begin with. By default it is the issuer's URL and `#` if the issuer may share
    a tenant with an earlier one, and otherwise nothing. An empty prefix says that two issuers name the same
    people.
  grant: >-
    What a JWT with no role may do beyond a chat. Each key takes a value, or a CEL expression over `claims`.
  console: Lets people sign in to the console at this issuer.

auth.oidc[].grant:
  readOnly: It cannot run turns, write files or answer questions.
  canApprove: It may decide the approvals of its own sessions.
  canDelete: It may delete its sessions, even one with a decided approval.
  canRunTools: It may declare, claim and answer callers' tools.
  showReasoning: It sees the model's reasoning.
  showToolPayloads: It sees the arguments and results of tool calls.
  agentIds: The agents that it may use, besides those of its sessions and the one that routing gives it.

auth.oidc[].console:
  clientId: >-
    The id of a public client at the issuer, with the authorization code flow and PKCE. Its redirect URI is
    the console's `/signed-in`. A second issuer has a longer path, which `rota doctor` prints.
  label: The name on the sign-in button, which anyone can see. By default it is the issuer's host.
  scopes: The scopes to ask for. Some issuers need `offline_access` to give a refresh token.
  params: Further parameters of the authorization request, such as `resource` or `audience`.

network:
  allowPrivate: >-
    Host names, addresses and ranges such as `10.0.0.0/8` that are allowed besides public addresses. A name
    allows that exact host, wherever it resolves to. An address or a range allows any host that resolves into
    it. Either covers every port.

sessions:
  allow: >-
    The keys that callers may set. The list replaces the default, whose keys only give an agent something to
    read or less time. Each of the others spends or exposes something of yours, such as a dearer model or the
    sandbox's network. A key that is taken off the list stops applying to existing sessions, which keep their
    files and their `timeout`.

models.*:
  model: >-
    The provider's name for the model, or on Azure the deployment's name. For `ag-ui` and `scripted` it is
    only a label.
  baseUrl: >-
    The API's root with its version, such as `http://127.0.0.1:11434/v1`, or for `ag-ui` the address that each
    run is posted to. It takes no query, and `user:password@` in it is sent as Basic authentication. Without
    it, `OPENAI_BASE_URL` and `ANTHROPIC_BASE_URL` apply if they are set.
  apiKeyEnv: >-
    The name of the environment variable that holds the API key. By default it is `OPENAI_API_KEY`,
    `ANTHROPIC_API_KEY`, or `GEMINI_API_KEY` and then `GOOGLE_GENERATIVE_AI_API_KEY`; the other providers have
    no default. A missing or empty key stops start-up.
  options: >-
    Settings with the names and values of the AI SDK's `providerOptions`. One that is unknown, or that the
    model cannot take, stops start-up. `openai` takes `reasoningEffort`, `reasoningSummary`, `reasoningMode`,
    `reasoningContext`, `reasoningEffortUpdate`, `forceReasoning` (for a reasoning model with an unfamiliar
    name), `textVerbosity`, `textFormat`, `strictJsonSchema`, `parallelToolCalls`, `maxToolCalls`,
    `allowedTools`, `promptCacheKey`, `promptCacheOptions`, `promptCacheRetention`, `serviceTier`,
    `truncation`, `systemMessageMode`, `instructions`, `include`, `logprobs`, `metadata`, `user`,
    `safetyIdentifier`, `conversation` and `previousResponseId`. `anthropic` takes `thinking`, `effort`,
    `taskBudget`, `sendReasoning`, `cacheControl`, `disableParallelToolUse`, `toolStreaming`,
    `structuredOutputMode`, `speed`, `inferenceGeo`, `fallbacks`, `contextManagement`, `mcpServers`,
    `container`, `safeguards`, `metadata` and `anthropicBeta`. `google` takes `thinkingConfig`,
    `safetySettings`, `threshold`, `structuredOutputs`, `cachedContent`, `mediaResolution`,
    `responseModalities`, `imageConfig`, `audioTimestamp`, `retrievalConfig`, `labels`, `continuationToken`
    and `serviceTier`, which on Vertex gives way to `requestType` and `sharedRequestType`. `openai-compatible`
    takes `reasoningEffort`, `textVerbosity`, `strictJsonSchema` and `user`, and puts any other key into the
    request as it is, except `messages`, `tools`, `tool_choice` and `stream`.
  body: >-
    Fields in the provider's own words, which are merged into each request's JSON unchecked. Objects are
    merged, a null removes a field, and any other value replaces Rota's.
  headers: >-
    Headers that are sent with every request. `${NAME}` in a value is read from the environment, and the
    values are redacted from errors.
  provider: >-
    Whose API the model speaks. `openai` is the Responses API, `anthropic` is Messages, `google` is Gemini,
    and `openai-compatible` is Chat Completions at `baseUrl`. `ag-ui` is an agent in another framework.
    `scripted` gives fixed replies, and needs no key and no network.
  tenants: >-
    The tenants that may use it, which is all of them by default. The others never learn of it: as a fallback
    it is passed over, and an agent whose own model it is does not exist for them.
  tenantKeys: >-
    With `allowed`, a tenant may set its own API key for the model, with `SetModelKey`. With `required`, the
    server has no key for it, and each tenant must.
  contextTokens: >-
    The model's context window, which by default is a known model's own. Compaction starts when a request
    would pass 80% of it. Set it for a server that silently cuts long prompts, such as Ollama. The default is the
    window that needs no beta header. From GPT-5 on, it leaves out the 128,000 tokens kept for the reply.
  prices: >-
    The model's prices, in any one currency. By default they are a known model's list prices. A model with no
    prices costs 0, and cannot be used under `maxCost` or a spending cap, so give a free model prices of 0.
    List prices are those of the cloud in `auth`, of a known host in `baseUrl` such as Groq or OpenRouter, or
    else of the vendor. On Azure the model is looked up by its deployment's name. They cover caching, long
    prompts, `serviceTier` and web searches, at the day's peak rate. There are none for `openai-compatible` at
    an unknown host, or for Claude with `speed: fast`.
  retries: >-
    If set, a failed call is retried exactly this many times, and the turn does not then wait for the model.
    By default a call is retried three times, and an outage is then waited out.
  patience: >-
    How long a turn waits, with no slot, while the model is down or rate-limited. The turn then fails with
    `MODEL_ERROR`. `0s` turns waiting off.
  retryDelay: >-
    The backoff before the first retry. It doubles, with jitter, up to 15 seconds in an outage and a minute
    otherwise. A delay that the provider asks for replaces it.
  concurrency: >-
    The most calls in flight on one node, over all agents, for each API key. Further turns wait, and do not
    fall back. There is no cap by default.
  providerTools: >-
    Tools that the provider runs itself. Each is `web_search`, which works with `openai`, `anthropic` and
    `google`, or a tool in the provider's own words. Tool rules and approvals do not apply to them, and the
    model can put anything from the conversation in a query.
  auth: >-
    The cloud whose credentials sign each request, in place of an API key: Amazon Bedrock, Google Vertex AI or
    Azure. Credentials are found as that cloud's own tools find them. Give the cloud's address in `baseUrl`.
  retrySafe: Lets a run that was cut off be made again without asking a person.
  stream: >-
    Set it to false for a server that refuses to stream. `stallTimeout` must then allow for the whole reply.
  stallTimeout: A request is closed when no byte has come for this long. Keep-alives count as bytes.
  temperature: >-
    The sampling temperature, which by default is the provider's. It is left out for a model that takes none,
    and Anthropic is sent at most 1.
  maxOutputTokens: >-
    The most tokens in one reply, which by default is up to the provider. Anthropic requires a figure, and
    gets the Claude model's limit, or else 4,096. A thinking budget is added to it.
  file: >-
    A YAML or JSON file that holds a list of replies, or `{replies: [...]}`. Give either this or `replies`.
  replies: >-
    The model gives the first reply whose `when` fits the transcript's last message. If none fits, the turn
    fails.

models.*.prices:
  webSearches: The price of a thousand of the provider's own web searches, 0 by default.
  input: The price of a million input tokens.
  output: The price of a million output tokens, which include reasoning.
  cachedInput: >-
    The price of a million input tokens that were read from the provider's cache. By default it is `input`.
  cacheWrite: >-
    The price of a million input tokens that were written to the provider's cache. By default it is `input`.

models.*.replies[]:
  when: What the last message must be. Without it, the reply fits any.
  reasoning: The reply's reasoning, which is streamed word by word.
  text: >-
    The reply's text. A string is streamed word by word, and a list item by item. Here, in `reasoning` and in
    string arguments, `{{input}}` is the turn's input, `{{result}}` is the last tool result, and `{{1}}`,
    `{{2}}` and so on are the groups of `when.input`.
  toolCalls: The tools that the reply calls.
  delay: The pause before each delta. Without it, the reply is instant.

models.*.replies[].when:
  input: A regular expression for a user's message. Case is ignored.
  tool: The name of the tool whose result came last.
  isError: Whether that result is an error.

models.*.replies[].toolCalls[]:
  name: The tool's name.
  arguments: Its arguments.

mcpServers.*:
  tenants: >-
    The tenants whose agents may have it. By default they are the tenants of the configured agents that have
    it, or all tenants if no agent has.
  url: >-
    The address of a remote server, in place of `command`. A user and password in it are sent as Basic
    authentication. A redirect is followed only within its origin, or from http to https on the same host.
  transport: >-
    With `url`, `http` is streamable HTTP and `sse` is the older transport. By default Rota tries streamable
    HTTP, and then SSE if the server answers 400, 404 or 405.
  headers: >-
    With `url`, headers that are sent with every request. `${NAME}` in a value is read from the environment.
    Secrets in them are redacted from logs, errors and tool results.
  oauth: >-
    With `url`, has each user sign in to the server with their own account. `oauth: {}` is enough for most
    servers. A cluster then needs `ROTA_SECRET_KEY`.
  command: >-
    A program that speaks MCP on stdio, in place of `url`. It is run without a shell, its standard error goes
    to the log, and it is ended when Rota stops.
  args: >-
    The command's arguments. A `${NAME}` that only the server's own `env` or `envFile` sets is left for the
    command to fill in. Text here is not redacted from results, unless it is a URL's credentials or follows a
    name such as `--api-key`.
  env: >-
    The command's environment. From Rota's own it inherits only `HOME`, `LOGNAME`, `PATH`, `SHELL`, `TERM` and
    `USER`, and the proxy and certificate variables, such as `HTTPS_PROXY` and `NODE_EXTRA_CA_CERTS`. A value
    is redacted from logs, errors and tool results, unless it is clearly a setting or is under six characters.
  envFile: >-
    A file of `NAME=value` lines for the command's environment, which is read at start-up and at each reload.
    `env` overrides it.
  cwd: The command's working folder. It is relative to `workspaceFolder`, which is also the default.
  workspaceFolder: >-
    What `${workspaceFolder}` stands for, and what `cwd` and `envFile` are relative to. By default it is this
    file's folder.
  type: >-
    The transport, as other clients name it. It must agree with `url` or `command`. As in VS Code, `http`
    falls back to SSE.
  disabled: >-
    Keeps the server from being started or called. Its agents go without its tools, and its variables need not
    be set.
  timeout: >-
    How long a call may take, unless an agent's rule says otherwise. A number is in milliseconds, as in Claude
    Code. One up to 3,600 is refused, since other clients mean seconds by it.
  name: A label, with no effect. The server is known by its key.
  description: A note, with no effect.
  version: A note that VS Code writes, with no effect.
  gallery: A note that VS Code writes, with no effect.
  autoApprove: >-
    Another client's key, which is refused unless it is empty. Approval is set in an agent's `tools`.
  alwaysAllow: >-
    Another client's key, which is refused unless it is empty. Approval is set in an agent's `tools`.
  trustHints: >-
    Believes the server when it marks a tool read-only or idempotent. A read-only tool then needs no approval,
    and runs in plan mode.
  scope: >-
    Who shares a connection or a process, and so whatever the server remembers between calls. The default is
    `user` for a command, `session` for a server that issues session ids or speaks SSE, and `shared` for a
    stateless HTTP server. A session shares with its children, and one with no `user_id` counts as a user of
    its own. Set `shared` for a command that keeps no state.
  optional: >-
    Lets turns go on without the server while it is down, and tells the model that its tools are missing.
    Otherwise turns wait for it.
  patience: >-
    How long a turn waits, with no slot, while the server is down. The turn then fails with
    `TOOL_SERVER_UNAVAILABLE`.
  startTimeout: How long a command may take to answer its handshake.
  idleTimeout: >-
    How long an unused connection or process is kept. What the server remembered in it is then lost.
  maxConnections: >-
    The most connections or processes on one node. By default it is 1,000 connections, or 32 processes. In a
    full pool the one that has been idle longest makes room, and if all are in use a call waits.

mcpServers.*.oauth:
  grant: With `client_credentials`, all users share one token of the operator's, and nobody signs in.
  clientId: >-
    A client that you have registered, with the redirect URI `<server.publicUrl>/sign-in/callback`. Without
    it, Rota offers a metadata document or registers itself.
  clientSecretEnv: The environment variable that holds that client's secret.
  privateKeyEnv: The environment variable that holds that client's RSA or EC key as PEM, in place of a secret.
  scopes: The scopes to ask for, in place of those that the server lists. Any that it demands are added.
  issuer: >-
    The authorisation server, in place of the first that the MCP server names. It may be at a private address.
    Your own client is tied to the first issuer that it meets, so set this to change it, or to use a server
    that supports PKCE and does not say so.
  metadataDocument: >-
    Lets an authorisation server read Rota's client metadata from an https `server.publicUrl`. Turn it off if
    that address is not public.
  verifyUrl: >-
    A page of your app to which the browser is sent with `?ticket=…`. The page checks who is logged in and
    calls `CompleteSignIn`, so the user has no one-time code to enter.

agents.*:
  model: The model that runs it, as a name from `models`.
  a2a: >-
    The remote A2A agent that runs this one, in place of `model`. Such an agent has no instructions or tools
    of its own, and cannot be the target of a handoff.
  fallbacks: >-
    Names from `models`, which are tried in order when the one before has failed. The turn keeps to that
    model, and the session's next turn starts again with `model`.
  description: >-
    What the agent is for. It is shown to callers, and to the agents that may delegate or hand over to this
    one.
  tenants: >-
    The tenants that may use it, which is all of them by default. For the others it does not exist. It may
    delegate or hand over only to an agent that all its own tenants may use.
  runningTurns: >-
    The most of its turns that run at once, over all tenants and nodes. The rest stay queued. There is no cap
    by default.
  instructions: The system prompt.
  mcpServers: The servers whose tools it gets, as names from `mcpServers`.
  builtins: >-
    The built-in tools that it gets. `ask_user` puts a question to a person, and `propose_plan` a plan.
    `files` gives `read_file`, `write_file`, `edit_file`, `list_files` and `search_files`; any agent has the
    three that only read once its session has a file. `shell` runs a script in the sandbox. `remember` and
    `forget` change its memories. `sleep` and `wait_for_signal` wait within a turn, and `follow_up` books a
    later one.
  skills: The names of skills from the top-level `skills`, which each of its sessions gets.
  memory: With true, or with settings, the agent is given the memories that fit each input.
  planMode: >-
    Gives it `propose_plan`, and denies each tool that is not `readOnly` until the turn's plan is approved. An
    approved plan lasts for its turn, and waives no tool's approval.
  callerTools: >-
    Which of a session's own tools and MCP servers' tools it may use, by name or glob. By default it may use
    all. A rule in `tools` can name such a tool only if this list does.
  delegates: The agents to which it may give work, with the tool `delegate`. Each call starts a child session.
  handoffs: The agents to which it may hand the session, with the tool `handoff`.
  approval: >-
    Whether a tool with no rule needs approval. If it is unset, MCP tools, functions and `shell` do. It
    applies to callers' tools, `remember`, `forget` and `send_message` only if it is set. Other built-in tools
    need approval only by a rule in `tools`.
  tools: >-
    Rules, by a tool's name or a glob in which `*` also covers dots and slashes. An MCP tool is named
    `<server>__<tool>`. Each setting comes from the rule with the tool's exact name, or else the first glob
    that has it, or else the agent, or else the hints of a server with `trustHints`. A rule that says `deny`
    wins wherever it stands, and the conditions of all matching rules apply. A name that no tool of the agent
    or its children could have stops start-up, and one that its servers do not list is logged as a warning.
  maxSteps: >-
    The most model calls in one turn, with its children's. Summaries and calls that an outage turns away do
    not count.
  maxTokens: >-
    The most input and output tokens in one turn, with its children's. It is checked between model calls, so
    each call in flight can pass it once. There is no limit by default.
  maxCost: >-
    The most that one turn may cost, with its children. It is checked as `maxTokens` is. Every model that the
    agent, its delegates and its handoffs can use needs prices. There is no limit by default.
  maxRunDuration: >-
    The longest that one turn and its children may run. Time spent waiting with no slot does not count.
  maxDepth: The most generations of children below one turn.
  maxTools: >-
    The most tools that the model is shown at once, 100 by default. An agent that has more searches for them
    with `find_tools`.
  maxWakes: >-
    The most follow-ups and background calls that it may start in a session before a new message comes.
  maxChildren: The most children that one turn starts itself.
  allowOverrides: What a caller may replace for one turn. By default it may replace nothing.
  outputSchema: >-
    A JSON Schema that the answer must fit. The answer is given in `Turn.output_json`, and the model gets two
    chances to repair one that does not fit.
  onUnknownOutcome: >-
    What happens when a call that was sent gets no answer, and Rota cannot settle it. With `ask`, the turn
    waits for a person. With `tell`, the model reads that the outcome is unknown.

agents.*.a2a:
  url: >-
    The URL of the remote agent's card, if it ends in `.json`. Otherwise the card is at
    `.well-known/agent-card.json` below it.
  headers: >-
    Headers that are sent with every request, to the card and to the interface that it names. `${NAME}` in a
    value is read from the environment.
  patience: How long the remote agent may be out of reach before a turn fails.

agents.*.memory:
  recall: How many memories it is given for each input.
  scopes: The scopes that it recalls from.
  writeScopes: >-
    The scopes that it may change. The first that the session has is the default. With `agent`, `project` or
    `tenant` here, what one user says can reach other users' turns.
  form: >-
    Has a model propose memories after each completed turn. Its calls count in usage, and not against the
    turn's budget.
  model: The model that proposes memories, as a name from `models`. By default it is the agent's.
  mem0: Also uses the server in the top-level `memory.mem0`.

agents.*.tools.*.verify:
  tool: The read-only tool to call.
  args: Its arguments, as a CEL map over `callId`, `tool`, `args`, `userId`, `context` and `state`.
  happenedWhen: >-
    A condition over `result` and those variables, which holds if the effect happened. `result` is the
    answer's structured content, or else its text read as JSON, or else its text.
  after: How long a late effect is waited for, before the check is made again.

agents.*.tools.*.preview:
  tool: The read-only tool to call.
  args: Its arguments, as a CEL map over `callId`, `tool`, `args`, `userId`, `context` and `state`.
  compare: >-
    A CEL expression over `result` and those variables, for the part that must not change. Without it, or if
    it cannot be evaluated, any change counts.

agents.*.tools.*:
  approval: >-
    Whether a call needs approval. `deny` also hides the tool from the model. By default it is the agent's
    `approval`; with `askWhen` it is `never`; and a rule for one tool that has `preview` or `approveWhen`
    makes it `required`, unless a matching rule has `approval` or `askWhen`.
  retry: >-
    With `safe`, a call that got no answer is run again without asking, up to three times in all. The default
    is `unsafe`.
  idempotencyArg: >-
    An argument that Rota fills with the call's id, as an idempotency key, and hides from the model. A call
    that got no answer is then sent again, unless `retry` is given as `unsafe`. Rota does not rely on a key
    that is over 23 hours old.
  verify: A read-only call that finds out whether a call that got no answer had its effect.
  preview: >-
    A read-only call whose result the approver sees. It is made again just before the approved call runs, and
    if the result has changed, approval is asked for again.
  approveWhen: >-
    A condition that whoever approves a call, or settles its unknown outcome, must meet. It can read
    `approver.id`, `approver.groups`, `tool`, `args`, `userId`, `context` and `state`.
  background: >-
    With true, the model is told at once that a call is pending, and the conversation goes on. The call's
    outcome comes as a later turn's input.
  forSession: >-
    With false, a call cannot be approved for the rest of its session, and any earlier grant is set aside.
  timeout: >-
    After this time a call is aborted, and its outcome is unknown. By default it is the MCP server's
    `timeout`, or else 5 minutes.
  askWhen: >-
    A condition under which a call needs approval, even if the session has a grant for the tool. It can read
    `tool`, `args`, `userId`, `context` and `state`. If it cannot be evaluated, a person is asked.
  denyWhen: >-
    A condition under which a call is denied, even after an approver's edit or a grant. It reads what
    `askWhen` does. If it cannot be evaluated, a person is asked, and if it takes over 100 ms the call is
    denied.
  readOnly: >-
    Says that the tool has no effects. It may then run in plan mode before the plan is approved, and its calls
    are not listed as effects when a long session is compacted.
  expireAfter: >-
    After this time an approval expires, the call is not run, and the model is told. By default an approval
    never expires.

routes[]:
  name: What `Turn.routing` calls this rule. By default it is called by its position, as in `routes[1]`.
  when: >-
    A condition over `input` (the text), `files` (each with `name` and `contentType`), `labels` and `session`
    (with `agentId`, `userId`, `projectId`, `title` and `labels`). One that cannot be evaluated does not
    match.
  agent: The agent to choose, as an id from `agents`.

guardrails[]:
  name: What a refusal calls this rule, in `metadata.guardrail`. By default it is called by its position.
  when: >-
    A condition under which the input is refused, as it is if the condition cannot be evaluated. It reads what
    a route does, and also `agent` and `source`. `source` says what `input` is: a `message`, an attached text
    `file`, the text of a `decision`, or an assistant's message in a `history` that a token imports.
  message: What the caller is told, in an `INPUT_REFUSED` error.
