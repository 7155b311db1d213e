import { ChevronRight, Pencil, RefreshCw, SearchX, Trash2 } from "lucide-react";
import { useState } from "react";
import { type Webhook, WebhookState } from "rota/client";
import { Link } from "wouter";
import { PageHeader } from "../common/page-header.js";
import { Button } from "../ui/button.js";
import { FactList } from "../ui/facts.js";
import { msOf, plural } from "../ui/format.js";
import type { Report } from "../ui/outcome.js";
import { Empty, Loaded } from "../ui/states.js";
import { fullTime } from "../ui/time.js";
import { DeleteWebhook, RotateSecret } from "./changes.js";
import { Deliveries } from "./deliveries.js";
import { nameOf, useWebhooks, WebhookBadge } from "./state.js";
import { ChangeWebhook, labelsText } from "./webhook-form.js";

const states: Partial<Record<WebhookState, string>> = {
  [WebhookState.ACTIVE]: "Enabled",
  [WebhookState.FAILING]: "Enabled, but its latest attempt failed",
  [WebhookState.DISABLED]: "Disabled by a 410 Gone. Retry a delivery, or save its URL again.",
};

const dialogs = { change: ChangeWebhook, rotate: RotateSecret, delete: DeleteWebhook };

export function WebhookPage({ id, report }: { id: string; report: Report }) {
  const query = useWebhooks();
  const [question, ask] = useState<keyof typeof dialogs>();
  const webhook = query.data?.find((each) => each.id === id);
  const Dialog = question && dialogs[question];
  const back = (
    <Link href="/webhooks" className="crumb">
      Webhooks <ChevronRight />
    </Link>
  );
  return (
    <>
      <PageHeader title={webhook ? nameOf(webhook) : "Webhook"} before={back}>
        {webhook && <WebhookBadge webhook={webhook} />}
      </PageHeader>
      <div className="page">
        <Loaded query={query}>
          {() =>
            webhook ? (
              <div className="column wide">
                <div className="actions">
                  <Button icon={Pencil} onClick={() => ask("change")}>
                    Change
                  </Button>
                  <Button icon={RefreshCw} onClick={() => ask("rotate")}>
                    Rotate secret
                  </Button>
                  <Button look="danger" icon={Trash2} onClick={() => ask("delete")}>
                    Delete
                  </Button>
                </div>
                <Facts webhook={webhook} />
                <Deliveries webhook={webhook} report={report} />
              </div>
            ) : (
              <Empty
                icon={SearchX}
                title="Not found"
                hint="This webhook has been deleted, or is another tenant's."
              />
            )
          }
        </Loaded>
      </div>
      {Dialog && webhook && <Dialog webhook={webhook} report={report} onClose={() => ask(undefined)} />}
    </>
  );
}

/** The rows about its health are always there, so that a retry does not move the deliveries below. */
function Facts({ webhook }: { webhook: Webhook }) {
  const { lastSuccessTime, lastFailureTime, overlapEndTime, droppedCount } = webhook;
  const facts = {
    URL: webhook.url,
    Events: webhook.eventTypes.join(", "),
    Labels: labelsText(webhook),
    Status: states[webhook.state],
    "Last success": lastSuccessTime ? fullTime(lastSuccessTime) : "None",
    "Last failure": lastFailureTime ? `${fullTime(lastFailureTime)}: ${webhook.lastError}` : "None",
    "Old secret": msOf(overlapEndTime) > Date.now() && `Also signs until ${fullTime(overlapEndTime)}`,
    Dropped:
      droppedCount > 0 && `${plural(droppedCount, "delivery", "deliveries")}, because its backlog was full`,
  };
  return <FactList facts={facts} className="card webhook-facts" />;
}
