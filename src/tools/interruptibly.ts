import { createContext, Script } from "node:vm";

let runner: { script: Script; scope: { work?: () => unknown } } | undefined;

/** A script's timeout is the one thing that stops synchronous work, a regular expression included. */
export function interruptibly<T>(timeout: number, work: () => T): T | undefined {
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
