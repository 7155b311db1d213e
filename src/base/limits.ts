const KiB = 1024;
const MiB = 1024 * KiB;

/**
 * The fixed limits; docs/reference/limits.md lists those that users meet. Those on content are chosen so that the
 * largest record, a turn with its input and its pending approvals, fits the 4 MiB of an unconfigured gRPC client.
 */
export const limits = {
  requestBytes: 32 * MiB,
  /** The text of one input. Its files are kept in the message while the whole fits this too. */
  inputBytes: MiB,
  /** The files of one input together. */
  fileBytes: 20 * MiB,
  /** How much of a text file a guardrail reads at once, and how much of that it reads again with the next piece. */
  guardedCharacters: 256 * KiB,
  guardedOverlapCharacters: 4 * KiB,
  /** Context, state, an output schema, or instructions. */
  settingBytes: 64 * KiB,
  callerTools: 128,
  /** The tools that a session keeps loaded from its searches. The one found longest ago makes room. */
  loadedTools: 64,
  /** The declarations of a session's tools together, and of a turn's. */
  callerToolBytes: 256 * KiB,
  /** The schemas that one agent's description shows. */
  agentSchemaBytes: 2 * MiB,
  /** Inputs that wait to join an active turn; together they are held to `inputBytes`. */
  steers: 32,
  outputRepairs: 2,
  /** Consecutive steps with the same calls and results, before the model is warned and before its turn is stopped. */
  repeatsBeforeWarning: 3,
  repeats: 10,
  /** What a turn's overrides may ask for. */
  steps: 10_000,
  leastRunMs: 60_000,
  runMs: 8 * 3_600_000,
  /** The longest timeout of a client's tool, and the longest lease on a call to one. */
  callerToolMs: 30 * 24 * 3_600_000,
  claimMs: 8 * 3_600_000,
  claimedCalls: 100,
  watchedSessions: 200,
  /** The messages of an imported history, or of a bundle's. */
  historyMessages: 20_000,
  /** The messages that one fork copies. */
  forkBytes: 64 * MiB,
  /** What one transaction of a fork or of a deletion handles, unless a single row is larger. */
  pieceBytes: MiB,
  /** How long a commit waits for another process's lock on SQLite. */
  sqliteLockMs: 30_000,
  /** The disk space reserved for deletions, once the data folder's disk has less than `lowDiskBytes` free. */
  diskReserveBytes: 32 * MiB,
  lowDiskBytes: 1024 * MiB,
  previewCharacters: 200,
  /** A search of sessions: its text, the words in that, and the sessions on a page. */
  queryCharacters: 1024,
  queryWords: 64,
  searchPageSize: 100,
  /** A longer message is searched as passages of this length, and a query's words must all be in one. */
  passageCharacters: 16 * KiB,
  inputParts: 256,
  /** Text, reasoning and tool arguments of one model reply together. */
  replyBytes: MiB,
  /** Parts of one model reply. */
  replyParts: 10_000,
  /** Signatures, search results and all else that a provider wants back from one reply. */
  replyStateBytes: 8 * MiB,
  /** How often a reply that the provider pauses is continued. */
  replyPauses: 10,
  /** A provider's response, as one JSON body and as a stream of events. */
  modelResponseBytes: 64 * MiB,
  modelStreamBytes: 256 * MiB,
  callsPerStep: 128,
  /** One run of an agent with its own loop: its text and reasoning, its messages and calls, and its state as JSON. */
  loopReplyBytes: 512 * KiB,
  loopParts: 1000,
  loopStateBytes: 512 * KiB,
  /** The most of a tool result that a message holds, or less in a small context window. The rest is in a file. */
  toolResultBytes: MiB,
  /** The binary parts of one result that are kept, and the most of its images that a model is shown. */
  resultFiles: 256,
  resultImages: 20,
  editedArgumentsBytes: 256 * KiB,
  /** Feedback, answers and reasons from clients. */
  remarkBytes: 64 * KiB,
  /** A rating's score on either side of 0, its comment, and the raters of one turn. */
  score: 100,
  commentBytes: 16 * KiB,
  raters: 1000,
  /** What WatchEvents holds for a slow reader, and then the sessions whose gaps it can tell of. */
  watchBacklogBytes: 8 * MiB,
  watchGaps: 10_000,
  /** Another system's error text, quoted in a failure, an approval or a result. */
  noteBytes: 4 * KiB,
  requestIdCharacters: 128,
  /** User, project and external ids, and actors. */
  nameCharacters: 256,
  /** Another protocol's id for a conversation or a message. */
  originCharacters: 4096,
  titleCharacters: 1024,
  labels: 64,
  labelKeyCharacters: 128,
  labelValueCharacters: 256,
  /** A spending cap, in the unit of `Usage.cost`. */
  spendingCap: 1e15,
  defaultPageSize: 50,
  pageSize: 1000,
  /** A page or stream frame is closed before it passes this, unless it holds only one item. */
  pageBytes: MiB,
  defaultWaitMs: 60_000,
  waitMs: 3_600_000,
  /** Runs of a `retry: safe` call before its outcome is left unknown. */
  safeAttempts: 3,
  /** Runs of a call that its `verify` keeps finding to have had no effect. */
  verifiedAttempts: 8,
  /** Checks of one lost answer, while they fail. */
  verifications: 3,
  /** How long a server is trusted to remember an idempotency key. Stripe, for one, keeps it for 24 hours. */
  idempotencyMs: 23 * 3_600_000,
  /** How old a preview may be when its call starts. */
  previewMs: 60_000,
  /** What is kept of one check's result, and of those of a step's calls together. */
  checkBytes: 64 * KiB,
  stepCheckBytes: 512 * KiB,
  /** The groups of one person. */
  groups: 256,
  /** The approvals that one page of `decidable` looks through. */
  scannedApprovals: 2000,
  /** The histories that a node keeps for the sessions' next turns, and their size as stored. */
  hotSessions: 512,
  hotHistoryBytes: 16 * MiB,
  /** Clients' commands that may be waiting for a commit. */
  pendingCommands: 10_000,
  configBytes: 4 * MiB,
  /** How long a reload waits for the other nodes, and how much it says of a file's mistakes. */
  reloadWaitMs: 20_000,
  reloadErrorBytes: 2 * KiB,
  /** The most that S3 copies in one call. */
  artifactBytes: 5 * 1024 * MiB,
  defaultTokenMs: 15 * 60_000,
  tokenMs: 24 * 3_600_000,
  tokenSessions: 100,
  tokenAgents: 100,
  /** One tenant's PUTs to one node at once. */
  uploads: 128,
  /** How long a call that a bridge makes waits for its place under `requestsPerSecond`. */
  bridgeRateWaitMs: 5000,
  defaultLinkMs: 15 * 60_000,
  linkMs: 24 * 3_600_000,
  /** One PUT to a signed URL. */
  transferMs: 6 * 3_600_000,
  /** The files in the messages of one model request; older ones are left out. */
  requestFileBytes: 32 * MiB,
  /** The memory of all a node's model requests in flight. */
  modelRequestBytes: 256 * MiB,
  /** The lines that tell a model of the effects of messages that have left its context. */
  effectBytes: 128 * KiB,
  /** The sessions that a turn may leave behind, and how many of their newest turns it is kept from repeating. */
  leftSessions: 16,
  leftTurns: 200,
  /** A session's config as it is kept. */
  sessionConfigBytes: 512 * KiB,
  /** The largest file that a model's tools edit or search, and all that one search reads. */
  editedFileBytes: 32 * MiB,
  searchedBytes: 256 * MiB,
  sessionFiles: 20_000,
  /** Within what PostgreSQL can index. */
  pathBytes: 2 * KiB,
  pathDepth: 64,
  /** What common file systems allow, so that a session's tree can be laid out on one. */
  fileNameBytes: 255,
  /** The files and data of one answer from a remote agent. */
  remoteAgentFiles: 1000,
  skillZipBytes: 16 * MiB,
  skillBytes: 128 * MiB,
  skillFiles: 1000,
  skillDepth: 16,
  skillPathCharacters: 512,
} as const;

/** For images that are scaled down or converted for a model. */
export const imageLimits = {
  /** The most pixels that are decoded; a phone's largest photographs have about 50 million. */
  pixels: 64_000_000,
  /** One node's conversions at once. They share Node's thread pool with file access and name look-ups. */
  conversions: 2,
  conversionSeconds: 60,
  /** A copy that is larger than this as a PNG is likely a photograph, and is sent as a JPEG. */
  pngBytes: 2 * MiB,
  /** The converted copies that a node keeps. */
  cacheBytes: 32 * MiB,
} as const;

export const listenerLimits = {
  /** For a call's body to arrive: enough for the largest request at 2.3 Mbit/s. */
  bodyMs: 120_000,
  /** Longer than the 60 s of common load balancers, which would otherwise reuse a socket that is closing. */
  idleMs: 65_000,
  /** How long a transfer by a signed URL may go without moving a byte. */
  stalledMs: 120_000,
  http2Streams: 1000,
  /** A gRPC request that needs no credential. */
  openRequestBytes: 16 * KiB,
} as const;

/** For JWTs and their issuers. */
export const oidcLimits = {
  /** Node takes no more for all the headers of an HTTP/1.1 request. */
  tokenBytes: 16 * KiB,
  /** How far an issuer's clock may be ahead, for `nbf`. An expiry has no tolerance. */
  toleranceMs: 60_000,
  /** One read of an issuer's discovery document and keys, and the size of each. */
  readMs: 5000,
  documentBytes: MiB,
  /** How old keys may be before a call has them read again in the background. */
  keysMs: 600_000,
  /** The least time between reads for unknown keys, and after a read that failed. */
  coolDownMs: 5000,
  retryMs: 1000,
  /** How long a page of the console waits for an issuer that has never been read. */
  pageWaitMs: 2000,
  /** The tokens whose callers a node keeps. */
  cacheBytes: 32 * MiB,
} as const;

/** The values in one message: its numbers, strings, lists and objects, or its Protobuf fields. */
export const widthLimits = {
  requestValues: 50_000,
  /** A request with an evaluation's bundle: 50 for each message of the longest history. */
  bundleValues: 1_000_000,
  /** JSON that is only parsed: a message to a bridge or from a model, and JSON in a string. */
  jsonValues: 250_000,
  /** One message from a tool server or a remote agent. It may hold a large result that cannot be asked for again. */
  answerValues: 500_000,
  depth: 256,
} as const;

/** The time that one CEL condition may take. */
export const conditionLimits = {
  /** A tool's `askWhen` or `denyWhen`, on the event loop. */
  inlineMs: 100,
  /** A route or a guardrail, on a thread of its own. */
  threadMs: 10_000,
} as const;

/** Request bodies in flight on one node; `rpc/listeners/body-budget.ts` explains them. */
export const bodyLimits = {
  smallBytes: 64 * KiB,
  mediumBytes: 2 * MiB,
  mediumPoolBytes: 32 * MiB,
  /** For bodies of no declared size that have outgrown a medium share, and wait for a large one. */
  outgrownPoolBytes: 64 * MiB,
  largePoolBytes: 160 * MiB,
  /** While another body waits, one that is arriving must keep the minimum rate over each period of this length. */
  paceMs: 5000,
  leastBytesPerSecond: 256 * KiB,
  /** Once the other body has waited this long, the higher minimum rate applies. */
  impatientMs: 20_000,
  impatientBytesPerSecond: 2 * MiB,
  /** How long a fully received body may keep its share while another waits. */
  answerMs: 10_000,
} as const;

export const evaluationLimits = {
  /** A bundle as Protobuf, less its evidence. It leaves room in a request for the rest of a replay. */
  bundleBytes: 31 * MiB,
  /** A bundle's file, with its evidence. */
  fileBytes: 256 * MiB,
  /** The differences in one report, and the size of each one's texts. */
  differences: 100,
  differenceBytes: 2 * KiB,
} as const;

/** The limits of TestRules. With the most examples and tools, a report fits the 4 MiB that unconfigured clients take. */
export const ruleTestLimits = {
  runsPerNode: 4,
  runsPerTenant: 2,
  runMs: 600_000,
  /** The CPU time for reading the drafts, and for judging any one call. */
  blockingMs: 500,
  /** A condition that is stopped for taking too long has held up every turn meanwhile, so a test may meet only a few. */
  slowMs: 50,
  slowCalls: 5,
  /** The drafts of one request together. */
  draftBytes: MiB,
  /** The length of a draft's glob, and about how many ways there are through its groups. */
  patternCharacters: 1024,
  patternChoices: 1024,
  defaultExamples: 10,
  examples: 100,
  /** The examples of calls that someone rejected or edited. */
  overruledExamples: 1000,
  /** An example's arguments, and its reason. */
  exampleBytes: 512,
  tools: 1000,
  damagedSessions: 100,
} as const;

/** With its answer or its question, a task fits the 4 MiB that unconfigured clients take. */
export const a2aLimits = {
  toolResultBytes: 64 * KiB,
  /** What a task keeps of its tool results and files: the newest. */
  artifacts: 256,
  artifactBytes: MiB,
  /** What a task keeps of its messages. */
  messages: 256,
  historyBytes: MiB,
  /** What one `input-required` status asks; the rest follow as these are answered. */
  requests: 32,
  /** The decisions in one message. */
  replies: 128,
  /** The text of a status. A request's data part has the whole of its plan or arguments. */
  quoteBytes: 16 * KiB,
  defaultPageSize: 50,
  pageSize: 100,
  /** ListTasks sorts in memory, so it reads only the newest turns, and at most this many of Rota's pages. */
  listedTurns: 1000,
  listedPages: 32,
  /** How long CancelTask waits for the work in flight to be aborted. */
  cancelMs: 30_000,
  cardMaxAgeSeconds: 60,
} as const;

/** For AG-UI and the AI SDK. */
export const chatLimits = {
  /** How much of a transcript is read, from its end, in pages of 1 MiB or 1,000 messages. */
  historyPages: 64,
  /** The files that one history carries; older ones are named by their hashes. */
  historyFileBytes: 8 * MiB,
  /** The approvals that one response asks, and the decisions in one request. */
  decisions: 128,
  /** How long a call waits for the front end, whose tool may be a form for a person. */
  toolMs: 24 * 3_600_000,
  /** How long a stop waits for the work in flight to be aborted. */
  stopMs: 30_000,
  /** How long a response waits at its end to learn whether a background call needs approval. */
  backgroundMs: 5000,
  /** The turns after which a page's context is sent again though it has not changed. */
  contextTurns: 10,
} as const;

export const mcpLimits = {
  /** One message from a host. It holds the largest input, however that is escaped. */
  messageBytes: 8 * MiB,
  /** A list or a record as JSON: about 8,000 tokens, which every common host passes to its model whole. */
  resultBytes: 32 * KiB,
  /** One part of a file, an answer or a tool's result. */
  textBytes: 24 * KiB,
  imageBytes: MiB,
  defaultPageSize: 20,
  pageSize: 100,
  /** Pages of the log that one call reads in search of events that are not deltas. */
  eventPages: 10,
  /** Below the minute after which the SDKs' clients give up. */
  defaultWaitMs: 45_000,
  /** How long after a call has ended a retry still joins it, if its answer was never sent. */
  retryWindowMs: 3_600_000,
  /** Times that one call asks the person; the SDK fails a call at 8. */
  askRounds: 6,
  /** What a person is shown in one form. */
  formBytes: 16 * KiB,
} as const;

/** The limits of a JSON Schema, beyond which it cannot be used. */
export const schemaLimits = {
  /** One tool's schema in an MCP server's list. */
  bytes: MiB,
  /** Levels of objects and arrays. */
  depth: 256,
  /** Its different patterns together. Any more are treated as not understood. */
  patternCharacters: 32 * KiB,
} as const;

/** What a tenant may keep of its own. */
export const tenantLimits = {
  definitionBytes: 256 * KiB,
  versions: 100_000,
  publishedAgents: 200,
  /** A definition's tool rules, and the length of one glob and of one CEL expression in it. */
  rules: 256,
  patternCharacters: 200,
  expressionCharacters: 2000,
  /** How long reading a definition may hold the event loop. */
  readingMs: 1000,
  modelKeyBytes: 8 * KiB,
} as const;

/** The limits on what happens later in one session. */
export const laterLimits = {
  /** The longest sleep or wait for a signal, and how far ahead a turn can be booked. */
  aheadMs: 366 * 24 * 3_600_000,
  /** A wait this short is not ended by a turn that was already queued when it began. */
  briefWaitMs: 60_000,
  bookedTurns: 100,
  followUpsPerMinute: 12,
  backgroundCalls: 64,
  /** What the session is told of a background call's result. */
  reportBytes: 256 * KiB,
  reportArgumentBytes: 500,
  signalBytes: 64 * KiB,
  /** The signals that no call has taken, their payloads together, and how long each is kept. */
  keptSignals: 100,
  keptSignalBytes: 256 * KiB,
  signalMs: 30 * 24 * 3_600_000,
} as const;

export const openAiLimits = {
  /** How long a function call waits for its output, which is as long as OpenAI keeps a response. */
  callMs: limits.callerToolMs,
  /** How long a retry joins a turn whose answer was never sent. */
  retryWindowMs: 3_600_000,
  /** How long a retry may be for an answer that was sent and lost. The SDKs give up on one after 10 minutes. */
  lostAnswerMs: 15 * 60_000,
  /** What the network and the nodes' clocks may add to an SDK's backoff, for a retry to be given such an answer. */
  retrySlackMs: 5000,
  /** The refused requests that a node remembers, so that their retries are not joined to an older turn. */
  refusedRequests: 10_000,
  /** A reply outside the background ends at a sleep or a wait for a signal that may be longer than this. */
  sleepMs: 60_000,
  /** What `max_tokens` is measured with, since a bridge has no tokenizer. */
  bytesPerToken: 4,
  /** Each text that a request for approval quotes. */
  quoteBytes: 64 * KiB,
  metadataKeys: 16,
  /** The turns with one label that are looked through. There are several only if a request has been repeated. */
  candidates: 16,
  /** The turns that nobody asked for whose answers open a reply. Their ids must fit one label. */
  missedTurns: 6,
} as const;
