const KiB = 1024;
const MiB = 1024 * KiB;

/** With its answer or its question, a task fits the 4 MiB that unconfigured clients take. docs/a2a.md lists these. */
export const a2aLimits = {
  toolResultBytes: 64 * KiB,
  /** What a task keeps of its tool results and files: the newest. */
  artifacts: 256,
  artifactBytes: MiB,
  /** And of its messages. */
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
  /** ListTasks sorts in memory, so it reads only the newest turns, in so many of Rota's pages. */
  listedTurns: 1000,
  listedPages: 32,
  /** How long CancelTask waits for the work in flight to be aborted. */
  cancelMs: 30_000,
  cardMaxAgeSeconds: 60,
} as const;
