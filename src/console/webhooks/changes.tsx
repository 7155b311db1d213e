import { useState } from "react";
import type { Webhook } from "rota/client";
import { useLocation } from "wouter";
import { useChange } from "../api/calls.js";
import { unlessGone } from "../api/upkeep.js";
import { Confirm } from "../ui/confirm.js";
import { plural } from "../ui/format.js";
import type { Report } from "../ui/outcome.js";
import { showSecret } from "../ui/secret.js";
import { nameOf } from "./state.js";

export interface DialogProps {
  webhook: Webhook;
  report: Report;
  onClose(): void;
}

const overlaps = [
  [1, "In an hour"],
  [24, "In 24 hours"],
  [168, "In 7 days"],
  [0, "Now, because it has leaked"],
] as const;

export const showSigningSecret = (secret: string) =>
  showSecret({
    title: "The webhook's secret",
    secret,
    use: "The receiver verifies each request with it, using any Standard Webhooks library.",
    ifLost: "Rotate the secret to get another.",
  });

export function RotateSecret({ webhook, report, onClose }: DialogProps) {
  const [hours, setHours] = useState(24);
  const rotate = useChange(
    (rota, _, requestId, call) =>
      rota.operator.rotateWebhookSecret(
        { requestId, webhookId: webhook.id, overlap: { seconds: BigInt(hours * 3600) } },
        call,
      ),
    ({ secret }) => {
      onClose();
      report.done(
        `Rotated the secret. The old one ${hours ? `also signs for ${plural(hours, "hour")}` : "has stopped"}.`,
      );
      showSigningSecret(secret);
    },
  );
  return (
    <Confirm title="Rotate the secret?" verb="Rotate" change={rotate} onClose={onClose}>
      <p>
        Deliveries are signed with both secrets until the old one stops. Give the receiver the new one before
        then.
      </p>
      <label className="field">
        The old secret stops
        <select value={hours} onChange={({ target }) => setHours(Number(target.value))}>
          {overlaps.map(([each, name]) => (
            <option key={each} value={each}>
              {name}
            </option>
          ))}
        </select>
      </label>
    </Confirm>
  );
}

export function DeleteWebhook({ webhook, report, onClose }: DialogProps) {
  const [, navigate] = useLocation();
  const remove = useChange(
    (rota, _, __, call) => unlessGone(rota.operator.deleteWebhook({ webhookId: webhook.id }, call)),
    () => {
      navigate("/webhooks", { replace: true });
      report.done(`Deleted the webhook for ${nameOf(webhook)}.`);
    },
  );
  const waiting = webhook.pendingCount + webhook.givenUpCount;
  return (
    <Confirm title="Delete this webhook?" verb="Delete" look="danger" change={remove} onClose={onClose}>
      <p>
        {nameOf(webhook)} will get no more events
        {waiting > 0 && `, and its ${plural(waiting, "undelivered event")} will be dropped`}. This cannot be
        undone.
      </p>
    </Confirm>
  );
}
