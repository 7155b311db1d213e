import "./webhooks.css";
import { Plus, Webhook as WebhookIcon } from "lucide-react";
import { useState } from "react";
import { type Webhook, WebhookState } from "rota/client";
import { Link, useRoute } from "wouter";
import { PageHeader } from "../common/page-header.js";
import { Button } from "../ui/button.js";
import { excerpt } from "../ui/excerpt.js";
import { count } from "../ui/format.js";
import { type Report, useOutcome } from "../ui/outcome.js";
import { Empty, Loaded } from "../ui/states.js";
import { Table } from "../ui/table.js";
import { nameOf, useWebhooks, WebhookBadge } from "./state.js";
import { CreateWebhook } from "./webhook-form.js";
import { WebhookPage } from "./webhook-page.js";

export function Webhooks() {
  const [, params] = useRoute("/webhooks/:id");
  const [outcome, report] = useOutcome();
  return (
    <>
      {params ? (
        <WebhookPage key={params.id} id={params.id} report={report} />
      ) : (
        <WebhookList report={report} />
      )}
      {outcome}
    </>
  );
}

const none = (
  <Empty
    icon={WebhookIcon}
    title="No webhooks"
    hint="A webhook posts events to your own service, as when a call needs approval or a turn ends."
  />
);

function WebhookList({ report }: { report: Report }) {
  const query = useWebhooks();
  const [isCreating, setIsCreating] = useState(false);
  return (
    <>
      <PageHeader title="Webhooks">
        <span className="spacer" />
        <Button look="primary" icon={Plus} onClick={() => setIsCreating(true)}>
          New webhook
        </Button>
      </PageHeader>
      <div className="page">
        <Loaded query={query}>
          {(webhooks) => (
            <div className="column wide">
              <Table
                label="Webhooks"
                rows={webhooks}
                keyOf={({ id }) => id}
                empty={none}
                columns={[
                  { name: "Webhook", cell: (webhook) => <Name webhook={webhook} /> },
                  { name: "Status", cell: (webhook) => <Status webhook={webhook} /> },
                  { name: "Given up", kind: "figure", cell: ({ givenUpCount }) => count(givenUpCount) },
                  { name: "Pending", kind: "figure", cell: ({ pendingCount }) => count(pendingCount) },
                ]}
              />
            </div>
          )}
        </Loaded>
      </div>
      {isCreating && <CreateWebhook report={report} onClose={() => setIsCreating(false)} />}
    </>
  );
}

function Name({ webhook }: { webhook: Webhook }) {
  return (
    <span className="two-lines">
      <Link href={`/webhooks/${webhook.id}`} className="link" data-row>
        {excerpt(nameOf(webhook))}
      </Link>
      <small>{excerpt(webhook.eventTypes.join(", "), 120)}</small>
    </span>
  );
}

function Status({ webhook }: { webhook: Webhook }) {
  return (
    <span className="two-lines">
      <WebhookBadge webhook={webhook} />
      {webhook.state !== WebhookState.ACTIVE && <small>{webhook.lastError}</small>}
    </span>
  );
}
