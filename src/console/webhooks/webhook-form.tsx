import { Code, ConnectError, type Webhook, WebhookState } from "rota/client";
import { useChange } from "../api/calls.js";
import { splitList, useFields } from "../common/use-fields.js";
import { Confirm } from "../ui/confirm.js";
import { messageOf } from "../ui/states.js";
import { type DialogProps, showSigningSecret } from "./changes.js";
import { nameOf } from "./state.js";

const commonTypes = new Map([
  ["approval.requested", "Something needs a decision"],
  ["approval.resolved", "It has been decided"],
  ["turn.completed", "A turn completes"],
  ["turn.failed", "A turn fails"],
  ["turn.cancelled", "A turn is cancelled"],
  ["schedule.paused", "A schedule pauses itself"],
  ["cap.approached", "Spending nears a cap"],
  ["cap.reached", "Spending reaches a cap"],
]);
const defaultTypes = [...commonTypes.keys()].slice(0, 5);

export const labelsText = ({ labels }: Pick<Webhook, "labels">) =>
  Object.entries(labels)
    .map(([name, value]) => `${name}=${value}`)
    .join("\n");

const fieldsOf = (webhook: Pick<Webhook, "url" | "eventTypes" | "labels">) => ({
  url: webhook.url,
  ticked: webhook.eventTypes.filter((type) => commonTypes.has(type)).join(","),
  others: webhook.eventTypes.filter((type) => !commonTypes.has(type)).join(", "),
  labels: labelsText(webhook),
});

type Values = ReturnType<typeof fieldsOf>;

function requestOf({ url, ticked, others, labels }: Values) {
  const eventTypes = splitList(`${ticked},${others}`);
  // The server would take none to mean its defaults.
  if (eventTypes.length === 0) throw new ConnectError("Choose at least one event.", Code.InvalidArgument);
  const pairs = labels
    .split("\n")
    .filter((line) => line.trim())
    .map((line) => {
      const [, name, value = ""] = /^([^=]+)=(.*)$/.exec(line) ?? [];
      if (!name) throw new ConnectError(`Write the label “${line}” as name=value.`, Code.InvalidArgument);
      return [name.trim(), value.trim()] as const;
    });
  return { url: url.trim(), eventTypes, labels: Object.fromEntries(pairs) };
}

/** Sends the form. The server names an unknown event type by its index, which the form does not show. */
async function send<Response>(
  values: Values,
  call: (fields: ReturnType<typeof requestOf>) => Promise<Response>,
) {
  const fields = requestOf(values);
  return call(fields).catch((error: unknown) => {
    const [, index, rest] = /^event_types\[(\d+)\](.*)/.exec(messageOf(error)) ?? [];
    if (!index) throw error;
    throw new ConnectError(
      `“${fields.eventTypes[Number(index)]}” is no event type. It${rest}`,
      Code.InvalidArgument,
    );
  });
}

export function CreateWebhook({ report, onClose }: Omit<DialogProps, "webhook">) {
  const form = useFields("new webhook", fieldsOf({ url: "", eventTypes: defaultTypes, labels: {} }));
  const create = useChange(
    (rota, _, requestId, call) =>
      send(form.values, (fields) => rota.operator.createWebhook({ requestId, ...fields }, call)),
    ({ webhook, secret }) => {
      form.discard();
      onClose();
      if (webhook) report.done(`Created a webhook for ${nameOf(webhook)}.`);
      showSigningSecret(secret);
    },
  );
  return (
    <Confirm title="New webhook" verb="Create" change={create} onClose={onClose} onCancel={form.discard}>
      <Fields {...form} />
    </Confirm>
  );
}

export function ChangeWebhook({ webhook, report, onClose }: DialogProps) {
  const form = useFields(`webhook/${webhook.id}`, fieldsOf(webhook));
  const { changed } = form;
  const isSet = {
    // Setting the URL, even to the same one, is what enables a webhook again.
    url: "url" in changed || webhook.state === WebhookState.DISABLED,
    event_types: "ticked" in changed || "others" in changed,
    labels: "labels" in changed,
  };
  const paths = Object.entries(isSet).flatMap(([path, isWanted]) => (isWanted ? path : []));
  const save = useChange(
    async (rota, _, __, call) =>
      paths.length > 0 &&
      send(form.values, (fields) =>
        rota.operator.updateWebhook({ webhookId: webhook.id, ...fields, updateMask: { paths } }, call),
      ),
    (saved) => {
      form.discard();
      onClose();
      report.done(saved ? "Saved the webhook. It keeps its secret." : "Nothing was changed.");
    },
  );
  return (
    <Confirm title="Change the webhook" verb="Save" change={save} onClose={onClose} onCancel={form.discard}>
      <Fields {...form} />
    </Confirm>
  );
}

function Fields({ values, bind, set }: ReturnType<typeof useFields<keyof Values>>) {
  const ticked = splitList(values.ticked);
  const toggle = (type: string) =>
    set(
      "ticked",
      (ticked.includes(type) ? ticked.filter((each) => each !== type) : [...ticked, type]).join(","),
    );
  return (
    <>
      <label className="field">
        URL
        <input {...bind("url")} type="url" required placeholder="https://example.com/rota" />
      </label>
      <fieldset className="webhook-events">
        <legend className="field">Send an event when</legend>
        {[...commonTypes].map(([type, meaning]) => (
          <label key={type} className="check" title={type}>
            <input type="checkbox" checked={ticked.includes(type)} onChange={() => toggle(type)} /> {meaning}
          </label>
        ))}
      </fieldset>
      <label className="field">
        Other event types
        <input {...bind("others")} placeholder="Such as tool.finished, message.completed" />
      </label>
      <label className="field">
        Only with these labels
        <textarea {...bind("labels")} rows={2} placeholder="One name=value on each line" />
        <small>A webhook with labels gets no events about schedules or caps.</small>
      </label>
    </>
  );
}
