import { type Delivery, DeliveryState, type Webhook } from "rota/client";
import { useChange, useRead } from "../api/calls.js";
import { polled, unlessGone } from "../api/upkeep.js";
import { SessionLink } from "../common/session-link.js";
import { Button } from "../ui/button.js";
import { count, plural } from "../ui/format.js";
import type { Report } from "../ui/outcome.js";
import { Pager, usePageToken } from "../ui/pager.js";
import { Loaded } from "../ui/states.js";
import { Table } from "../ui/table.js";
import { Time } from "../ui/time.js";

interface Props {
  webhook: Webhook;
  report: Report;
}

export function Deliveries({ webhook, report }: Props) {
  return (
    <>
      <div className="actions">
        <small className="spacer">A delivery leaves these lists once it has arrived.</small>
        <RetryAll webhook={webhook} report={report} />
      </div>
      <h2 className="eyebrow">Given up: {count(webhook.givenUpCount)}</h2>
      <DeliveryTable webhook={webhook} report={report} state={DeliveryState.GIVEN_UP} />
      <h2 className="eyebrow">Pending: {count(webhook.pendingCount)}</h2>
      <DeliveryTable webhook={webhook} report={report} state={DeliveryState.PENDING} />
    </>
  );
}

function DeliveryTable({ webhook, report, state }: Props & { state: DeliveryState }) {
  const isGivenUp = state === DeliveryState.GIVEN_UP;
  const param = isGivenUp ? "given-up" : "pending";
  const request = { webhookId: webhook.id, states: [state], pageSize: 10, pageToken: usePageToken(param) };
  const query = useRead(
    ["deliveries", request],
    (rota, call) => rota.operator.listDeliveries(request, call),
    polled,
  );
  return (
    <Loaded query={query}>
      {({ deliveries, nextPageToken }) => (
        <>
          <Table
            label={isGivenUp ? "Given up" : "Pending"}
            rows={deliveries}
            keyOf={({ id }) => id}
            empty={<p className="muted">None.</p>}
            columns={[
              { name: "Event", cell: (delivery) => <Event delivery={delivery} /> },
              { name: "Why it failed", cell: (delivery) => <Failure delivery={delivery} /> },
              !isGivenUp && {
                name: "Next attempt",
                cell: ({ nextAttemptTime }) =>
                  nextAttemptTime ? <Time at={nextAttemptTime} ahead /> : "Under way",
              },
              {
                name: "Actions",
                kind: "actions",
                cell: (delivery) => <Retry delivery={delivery} report={report} />,
              },
            ]}
          />
          <Pager next={nextPageToken} param={param} />
        </>
      )}
    </Loaded>
  );
}

function Event({ delivery: { eventType, sessionId, createTime } }: { delivery: Delivery }) {
  return (
    <span className="two-lines">
      <code>{eventType}</code>
      <small>
        <Time at={createTime} />
        {sessionId && " · "}
        {sessionId && <SessionLink sessionId={sessionId} />}
      </small>
    </span>
  );
}

function Failure({ delivery: { attempts, lastError, lastAttemptTime } }: { delivery: Delivery }) {
  if (attempts === 0) return <span className="muted">{lastError || "It has not failed"}</span>;
  return (
    <span className="two-lines">
      {lastError}
      <small>
        {plural(attempts, "attempt")}, the last <Time at={lastAttemptTime} />
      </small>
    </span>
  );
}

function Retry({ delivery: { id, eventType }, report }: { delivery: Delivery; report: Report }) {
  const retry = useChange(
    (rota, _, __, call) => unlessGone(rota.operator.retryDelivery({ deliveryId: id }, call)),
    (isDue) =>
      report.done(
        isDue
          ? `Sending ${eventType} again. It stays listed if it fails.`
          : `That ${eventType} has already arrived, or was dropped.`,
      ),
  );
  const onError = report.failed(`${eventType} was not sent again.`);
  return (
    <Button busy={retry.isPending} onClick={() => retry.mutate(undefined, { onError })}>
      Retry
    </Button>
  );
}

function RetryAll({ webhook, report }: Props) {
  const retry = useChange(
    // The progress is in the input, so that after an outage it goes on and sends none twice.
    async (rota, progress: { pageToken: string; sent: Set<string> }, _, call) => {
      const filter = { webhookId: webhook.id, states: [DeliveryState.GIVEN_UP, DeliveryState.PENDING] };
      do {
        const page = await rota.operator.listDeliveries({ ...filter, pageToken: progress.pageToken }, call);
        for (const { id } of page.deliveries.filter((each) => !progress.sent.has(each.id))) {
          await unlessGone(rota.operator.retryDelivery({ deliveryId: id }, call));
          progress.sent.add(id);
        }
        progress.pageToken = page.nextPageToken;
      } while (progress.pageToken);
      return progress.sent.size;
    },
    (sent) =>
      report.done(`Sending ${plural(sent, "delivery", "deliveries")} again. Any that fail stay listed.`),
  );
  const onError = report.failed("Not all of them were sent again.");
  return (
    <Button
      busy={retry.isPending}
      disabled={webhook.givenUpCount + webhook.pendingCount === 0}
      onClick={() => retry.mutate({ pageToken: "", sent: new Set() }, { onError })}
    >
      Retry all
    </Button>
  );
}
