import { Brain, SearchX } from "lucide-react";
import { useState } from "react";
import { useSearchParams } from "wouter";
import { useRead } from "../api/calls.js";
import { polled } from "../api/upkeep.js";
import { PageHeader } from "../common/page-header.js";
import { useOutcome } from "../ui/outcome.js";
import { Pager, usePageToken } from "../ui/pager.js";
import { Empty, Loaded, Notice } from "../ui/states.js";
import { DeleteMemory, EditMemory } from "./changes.js";
import { filterOf, MemoryFilters } from "./filters.js";
import { MemoryTable, type Question } from "./memory-table.js";

const pageSize = 25;

interface Props {
  filter: ReturnType<typeof filterOf>;
  ask(question: Question): void;
}

export function Memories() {
  const filter = filterOf(useSearchParams()[0]);
  const [outcome, report] = useOutcome();
  const [question, ask] = useState<Question>();
  const Rows = filter.query && filter.isOneScope ? Recalled : Listed;
  const Dialog = question?.is === "edit" ? EditMemory : DeleteMemory;
  return (
    <>
      <PageHeader title="Memories" />
      <MemoryFilters />
      <div className="page">
        <Rows filter={filter} ask={ask} />
      </div>
      {outcome}
      {question && <Dialog memory={question.memory} report={report} onClose={() => ask(undefined)} />}
    </>
  );
}

function Listed({ filter: { scope, scopeId, query: words }, ask }: Props) {
  const request = { scope, scopeId, pageSize, pageToken: usePageToken() };
  const query = useRead(
    ["memories", request],
    (rota, call) => rota.memory.listMemories(request, call),
    polled,
  );
  const none = scope ? (
    <Empty
      icon={SearchX}
      title="No memories in this scope"
      hint="An id must match exactly. Clear the filters to see them all."
    />
  ) : (
    <Empty
      icon={Brain}
      title="No memories yet"
      hint="What agents remember from one session to the next appears here."
    />
  );
  return (
    <Loaded query={query}>
      {({ memories, nextPageToken }) => (
        <div className="column wide">
          {words && (
            <Notice tone="warn">
              These are not search results. A search looks in one scope, so choose a scope and give its id, or
              pick one below.
            </Notice>
          )}
          <MemoryTable memories={memories} empty={none} ask={ask} />
          <Pager next={nextPageToken} />
        </div>
      )}
    </Loaded>
  );
}

function Recalled({ filter: { scope, scopeId, query: words }, ask }: Props) {
  const request = { scope, scopeId, query: words, maxMemories: pageSize };
  // A search may pay for an embedding, so it is not polled.
  const query = useRead(["recall", request], (rota, call) => rota.memory.recall(request, call), {
    follows: polled.follows,
    refetchOnWindowFocus: false,
  });
  const none = (
    <Empty
      icon={SearchX}
      title="No memory matches"
      hint="A search finds only the active memories of this scope."
    />
  );
  return (
    <Loaded query={query}>
      {({ memories, unavailable }) => (
        <div className="column wide">
          {unavailable.includes("embedding") && (
            <Notice tone="warn">
              The embedding model could not be asked, so this search went by words alone.
            </Notice>
          )}
          {unavailable.includes("mem0") && (
            <Notice tone="warn">mem0 could not be asked, so its memories are missing.</Notice>
          )}
          <MemoryTable memories={memories} empty={none} ask={ask} />
          {memories.length === pageSize && (
            <small>These are the best {pageSize} matches. There may be more.</small>
          )}
        </div>
      )}
    </Loaded>
  );
}
