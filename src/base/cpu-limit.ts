import { createContext, Script } from "node:vm";

const attempts = 6;

let runner: { script: Script; scope: { work?: () => unknown } } | undefined;

/** Runs `work` under a `vm` timeout, the only way to stop synchronous work such as a regular expression. */
function withTimeout<T>(timeout: number, work: () => T): T | undefined {
  runner ??= { script: new Script("work()"), scope: createContext() };
  const { script, scope } = runner;
  scope.work = work;
  try {
    return script.runInContext(scope, { timeout });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
    return undefined;
  } finally {
    scope.work = undefined;
  }
}

/** Returns the result of `work`, or undefined if it needs more than about `ms` of CPU time. It may be retried. */
export function withinCpu<T>(ms: number, work: () => T): T | undefined {
  // A garbage collection counts as CPU time, so one timeout proves nothing. A short first try keeps two of them cheap.
  const quick = withTimeout(Math.ceil(ms / 4), work);
  if (quick !== undefined) return quick;
  for (let attempt = 0; attempt < attempts; attempt++) {
    const start = process.cpuUsage();
    const result = withTimeout(ms * 2 ** attempt, work);
    // The timeout is in wall-clock time, so retry if the process was starved of CPU.
    if (result !== undefined || process.cpuUsage(start).user / 1000 > ms / 2) return result;
  }
  return undefined;
}
