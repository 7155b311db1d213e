import { ArrowLeft, ArrowRight, CheckCheck, MousePointerClick } from "lucide-react";
import { useEffect, useEffectEvent, useState } from "react";
import { Link, Redirect, useSearchParams } from "wouter";
import { useActor } from "../access/person.js";
import { useConnection } from "../api/connection.js";
import { isPending, pendingPageSize, useApproval, usePending } from "../api/pending-approvals.js";
import { PageHeader } from "../common/page-header.js";
import { Badge } from "../ui/badge.js";
import { Button } from "../ui/button.js";
import { Segments } from "../ui/segments.js";
import { Empty, Loaded } from "../ui/states.js";
import { useAftermath } from "./aftermath.js";
import { ApprovalCard } from "./approval-card.js";
import { Background } from "./background.js";
import { useStakes } from "./deciding.js";
import { InboxRow } from "./inbox-row.js";
import { useSeen } from "./seen.js";

const views = [
  ["all", "All"],
  ["mine", "Mine to decide"],
] as const;

/** The URL names the open approval, so that a change to the list cannot put another one under the pointer. */
export function Inbox({ id }: { id?: string }) {
  const { caller } = useConnection();
  const [params, setParams] = useSearchParams();
  const view = caller.canAnswer && params.get("show") === "mine" ? "mine" : "all";
  const { countLabel } = usePending();
  return (
    <>
      <PageHeader title="Approvals">
        {countLabel && (
          <span className="inbox-count desktop">
            <Badge tone="warn">{countLabel} waiting</Badge>
          </span>
        )}
        <span className="spacer" />
        {caller.canAnswer && (
          <Segments
            label="Show"
            value={view}
            options={views}
            onChange={(show) => setParams(show === "mine" ? { show } : {})}
          />
        )}
      </PageHeader>
      <Queue key={view} id={id} isMine={view === "mine"} />
    </>
  );
}

function Queue({ id, isMine }: { id?: string; isMine: boolean }) {
  const person = useActor();
  const [limit, setLimit] = useState(pendingPageSize);
  const { query, items } = usePending("", { limit, decidableBy: isMine ? person : undefined });
  const { seen, drop } = useSeen(items);
  const hasStake = useStakes();
  const hrefOf = (approvalId?: string) =>
    `/approvals${approvalId ? `/${approvalId}` : ""}${isMine ? "?show=mine" : ""}`;
  const place = seen.findIndex((each) => each.id === id);
  const next = [...seen.slice(place + 1), ...seen].find((each) => each.isListed && each.id !== id);

  // Going back to the list clears it of what was decided. Going on to another approval keeps its row in sight.
  const clear = useEffectEvent(() => drop(hasStake));
  useEffect(() => {
    if (id) document.querySelector(".inbox-row[aria-current]")?.scrollIntoView({ block: "nearest" });
    else clear();
  }, [id]);

  // Only the first reading opens an approval. One that comes later would come under a hand that is doing something else.
  const [opening, setOpening] = useState<{ id?: string }>();
  if (!opening && query.isSuccess && !query.isFetching)
    setOpening({ id: matchMedia("(min-width: 961px)").matches ? items[0]?.id : undefined });
  if (id && opening?.id) setOpening({});
  if (!id && opening?.id) return <Redirect to={hrefOf(opening.id)} replace />;

  if (!id && seen.length === 0) {
    const hint =
      isMine && !person.actor
        ? "A call whose rule says who may approve it is listed here once you have given your name in Settings."
        : "When an agent needs a call approved, a question answered or a plan reviewed, it appears here at once.";
    return (
      <Loaded query={query}>
        {({ hasMore }) =>
          !hasMore && <Empty icon={CheckCheck} title="Nothing is waiting for you" hint={hint} />
        }
      </Loaded>
    );
  }
  return (
    <div className="split" data-open={Boolean(id)}>
      <nav className="split-list" aria-label="Waiting approvals">
        {seen.map((each) => (
          <InboxRow key={each.id} seen={each} href={hrefOf(each.id)} isOpen={each.id === id} />
        ))}
        <Loaded query={query}>
          {({ hasMore }) => (
            <div className="list-note inbox-more">
              {items.length === 0 && "Nothing else is waiting."}
              {hasMore && `These are the oldest ${items.length}. More follow as they are decided.`}
              {hasMore && (
                <Button busy={query.isPlaceholderData} onClick={() => setLimit(limit + pendingPageSize)}>
                  Show more
                </Button>
              )}
              {seen.length > items.length && (
                <Button look="quiet" onClick={() => drop(hasStake)}>
                  Clear the decided
                </Button>
              )}
            </div>
          )}
        </Loaded>
      </nav>
      <div className="split-detail" key={id}>
        {id ? (
          <Detail id={id} nextId={next?.id} hrefOf={hrefOf} />
        ) : (
          opening && <Empty icon={MousePointerClick} title="Choose an approval" hint="Or press J." />
        )}
      </div>
    </div>
  );
}

function Detail({ id, nextId, hrefOf }: { id: string; nextId?: string; hrefOf(id?: string): string }) {
  const query = useApproval(id);
  // If this call is asked about again, that comes before the rest of the list.
  const sequelId = useAftermath(query.data)?.nextId;
  const sequel = useApproval(sequelId ?? "", sequelId !== undefined).data;
  const next = sequelId && (!sequel || isPending(sequel)) ? sequelId : nextId;
  return (
    <div className="column">
      <Link href={hrefOf()} className="back">
        <ArrowLeft /> All approvals
      </Link>
      <Loaded query={query}>
        {(approval) =>
          approval && (
            <>
              <ApprovalCard approval={approval} isAlone />
              <div className="one-line">
                {next && (
                  <Link
                    href={hrefOf(next)}
                    className="button"
                    data-look={isPending(approval) ? "quiet" : undefined}
                  >
                    Next approval <ArrowRight />
                  </Link>
                )}
              </div>
              <Background approval={approval} />
            </>
          )
        }
      </Loaded>
    </div>
  );
}
