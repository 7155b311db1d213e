import type { OperatorService } from "../contract.js";
import type { Backend } from "./backend.js";
import type { Handlers } from "./route.js";

type WebhookHandlers = Pick<
  Handlers<typeof OperatorService>,
  "createWebhook" | "listWebhooks" | "deleteWebhook" | "listDeliveries" | "retryDelivery"
>;

export function webhookHandlers(_: Backend): WebhookHandlers {
  return {
    createWebhook: async () => ({}),
    listWebhooks: async () => ({}),
    deleteWebhook: async () => ({}),
    listDeliveries: async () => ({}),
    retryDelivery: async () => ({}),
  };
}
