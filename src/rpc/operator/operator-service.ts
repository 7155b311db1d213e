import type { OperatorService } from "../../contract.js";
import type { Backend } from "../backend.js";
import type { Handlers } from "../route.js";
import { credentialHandlers } from "./credential-handlers.js";
import { healthHandlers } from "./health-handlers.js";
import { recordHandlers } from "./record-handlers.js";
import { webhookHandlers } from "./webhook-handlers.js";

export function operatorService(backend: Backend): Handlers<typeof OperatorService> {
  return {
    ...credentialHandlers(backend.database),
    ...healthHandlers(backend),
    ...webhookHandlers(backend),
    ...recordHandlers(backend),
  };
}
