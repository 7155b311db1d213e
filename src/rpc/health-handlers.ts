import type { OperatorService } from "../contract.js";
import type { Backend } from "./backend.js";
import type { Handlers } from "./route.js";

type HealthHandlers = Pick<
  Handlers<typeof OperatorService>,
  "getHealth" | "watchHealth" | "getOverview" | "listUsage"
>;

export function healthHandlers(_: Backend): HealthHandlers {
  return {
    getHealth: async () => ({}),
    async *watchHealth() {
      yield {};
    },
    getOverview: async () => ({}),
    listUsage: async () => ({}),
  };
}
