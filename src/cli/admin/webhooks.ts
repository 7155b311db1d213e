import { create } from "@bufbuild/protobuf";
import { type Duration, DurationSchema } from "@bufbuild/protobuf/wkt";
import { type Command, Option } from "commander";
import {
  CreateWebhookResponseSchema,
  DeliverySchema,
  DeliveryState,
  DeliveryStateSchema,
  type Rota,
  RotateWebhookSecretResponseSchema,
  WebhookSchema,
  WebhookStateSchema,
} from "../../client/index.js";
import { duration, httpUrl, label, nonEmpty, repeated } from "../common/arguments.js";
import { clientCommand, connect, deadline } from "../common/connect.js";
import { collect, limitOption, listCommand, stateOption } from "../common/listing.js";
import { enumName, printDone, printJson, printList, timeOf, type View } from "../output/print.js";
import { visible } from "../output/printable.js";

const webhookView: Omit<View<typeof WebhookSchema>, "fields"> = {
  schema: WebhookSchema,
  plural: "webhooks",
  row: (webhook) => ({
    id: webhook.id,
    state: enumName(WebhookStateSchema, webhook.state),
    pending: String(webhook.pendingCount),
    "given up": String(webhook.givenUpCount),
    dropped: String(webhook.droppedCount),
    delivered: timeOf(webhook.lastSuccessTime),
    url: visible(webhook.url),
  }),
};

const deliveryView: Omit<View<typeof DeliverySchema>, "fields"> = {
  schema: DeliverySchema,
  plural: "deliveries",
  row: (delivery) => ({
    id: delivery.id,
    type: delivery.eventType,
    state: enumName(DeliveryStateSchema, delivery.state),
    attempts: String(delivery.attempts),
    next: timeOf(delivery.nextAttemptTime),
    error: visible(delivery.lastError),
  }),
};

export function addWebhooks(program: Command): void {
  const webhooks = clientCommand(
    program,
    "webhooks",
    "have events posted to a URL, and see how that is going",
  );

  listCommand(webhooks, "list webhooks, oldest first").action(async ({ limit }: { limit?: number }) => {
    const { rota, json } = connect(webhooks);
    printList(
      webhookView,
      await collect("webhooks", (page) => rota.operator.listWebhooks(page, deadline), limit),
      json,
    );
  });

  webhooks
    .command("create")
    .argument("<endpoint>", "the URL to post to", httpUrl)
    .description("make a webhook, and print its secret alone on standard output")
    .option(
      "--event <types>",
      "the event types to send, repeated or with commas (default: approvals and turn.ended)",
      repeated,
    )
    .option("--label <key=value>", "only events with this label; may be repeated", label)
    .action(async (url: string, flags: { event?: string[]; label?: Record<string, string> }) => {
      const { rota, json } = connect(webhooks);
      const eventTypes = typesOf(flags.event);
      const made = await rota.operator.createWebhook({ url, eventTypes, labels: flags.label }, deadline);
      if (json) return printJson(CreateWebhookResponseSchema, made);
      console.error(`Made webhook ${made.webhook?.id}. Its secret is not shown again.`);
      console.log(made.secret);
    });

  webhooks
    .command("delete <webhook>")
    .description("remove a webhook with its deliveries")
    .action(async (webhookId: string) => {
      const { rota, json } = connect(webhooks);
      await rota.operator.deleteWebhook({ webhookId }, deadline);
      printDone(`Deleted webhook ${webhookId}.`, json);
    });

  addUpdate(webhooks);
  addRotate(webhooks);
  addDeliveries(webhooks);
}

function typesOf(flags: readonly string[] | undefined): string[] | undefined {
  return flags?.flatMap((types) => types.split(",").map((type) => type.trim()));
}

interface UpdateFlags {
  endpoint?: string;
  event?: string[];
  label?: Record<string, string>;
  clearLabels?: boolean;
}

function addUpdate(webhooks: Command): void {
  webhooks
    .command("update <webhook>")
    .description("change a webhook, which keeps its secret and its deliveries")
    .option("--endpoint <url>", "the URL to post to, pending deliveries included", httpUrl)
    .option("--event <types>", "replace its event types; repeated or with commas", repeated)
    .option("--label <key=value>", "replace its labels; may be repeated", label)
    .addOption(new Option("--clear-labels", "send events whatever their labels").conflicts("label"))
    .action(async (webhookId: string, flags: UpdateFlags, command: Command) => {
      const given = {
        url: flags.endpoint,
        event_types: flags.event,
        labels: flags.label ?? flags.clearLabels,
      };
      const paths = Object.entries(given).flatMap(([path, value]) => (value ? path : []));
      if (paths.length === 0) command.error("error: pass --endpoint, --event, --label or --clear-labels");
      const { rota, json } = connect(webhooks);
      const changes = { url: flags.endpoint, eventTypes: typesOf(flags.event), labels: flags.label };
      const { webhook } = await rota.operator.updateWebhook(
        { webhookId, ...changes, updateMask: { paths } },
        deadline,
      );
      if (json && webhook) printJson(WebhookSchema, webhook);
      else printDone(`Updated webhook ${webhookId}.`, json);
    });
}

function addRotate(webhooks: Command): void {
  const overlapOf = (text: string) => (/^0[a-z]*$/.test(text) ? create(DurationSchema) : duration(text));
  webhooks
    .command("rotate-secret <webhook>")
    .description("give a webhook a new secret, and print it alone on standard output")
    .option("--overlap <duration>", "how long the old secret signs too, or 0 (default: 24h)", overlapOf)
    .action(async (webhookId: string, { overlap }: { overlap?: Duration }) => {
      const { rota, json } = connect(webhooks);
      const rotated = await rota.operator.rotateWebhookSecret({ webhookId, overlap }, deadline);
      if (json) return printJson(RotateWebhookSecretResponseSchema, rotated);
      const end = rotated.webhook?.overlapEndTime;
      const old = end ? `The old secret signs too until ${timeOf(end)}.` : "The old secret no longer signs.";
      console.error(`${old} The new one is not shown again.`);
      console.log(rotated.secret);
    });
}

function addDeliveries(webhooks: Command): void {
  webhooks
    .command("deliveries [webhook]")
    .description("list the deliveries that are pending or given up, oldest first")
    .addOption(stateOption(DeliveryStateSchema))
    .addOption(limitOption())
    .action(async (webhookId: string | undefined, flags: { state?: DeliveryState[]; limit?: number }) => {
      const { rota, json } = connect(webhooks);
      printList(
        deliveryView,
        await deliveriesOf(rota, { webhookId, states: flags.state }, flags.limit),
        json,
      );
    });

  webhooks
    .command("retry [deliveries...]")
    .description("try deliveries again now")
    .option("--webhook <id>", "retry all the deliveries that this webhook has given up", nonEmpty)
    .action(async (ids: string[], { webhook: webhookId }: { webhook?: string }, command: Command) => {
      if (ids.length === 0 && !webhookId) command.error("error: name a delivery, or pass --webhook");
      const { rota, json } = connect(webhooks);
      const givenUp = webhookId
        ? await deliveriesOf(rota, { webhookId, states: [DeliveryState.GIVEN_UP] })
        : [];
      const due = [];
      for (const deliveryId of new Set([...ids, ...givenUp.map(({ id }) => id)])) {
        const { delivery } = await rota.operator.retryDelivery({ deliveryId }, deadline);
        if (delivery) due.push(delivery);
      }
      printList(deliveryView, due, json);
    });
}

function deliveriesOf(rota: Rota, filter: { webhookId?: string; states?: DeliveryState[] }, limit?: number) {
  const list = (page: object) => rota.operator.listDeliveries({ ...filter, ...page }, deadline);
  return collect("deliveries", list, limit);
}
