import { Pencil, Trash2 } from "lucide-react";
import type { ReactNode } from "react";
import { type Memory, MemoryScope, MemoryStatus } from "rota/client";
import { Link, useSearchParams } from "wouter";
import { useConnection } from "../api/connection.js";
import { SessionLink } from "../common/session-link.js";
import { Badge } from "../ui/badge.js";
import { Button } from "../ui/button.js";
import { dotted, humanize } from "../ui/format.js";
import { Table } from "../ui/table.js";
import { fullTime, Time } from "../ui/time.js";
import { filterOf, scopeName, scopePath } from "./filters.js";

export interface Question {
  is: "edit" | "delete";
  memory: Memory;
}

export function MemoryTable({
  memories,
  empty,
  ask,
}: {
  memories: Memory[];
  empty: ReactNode;
  ask(question: Question): void;
}) {
  const { caller } = useConnection();
  const actions = (memory: Memory) =>
    memory.external ? null : (
      <div className="actions">
        <Button look="quiet" icon={Pencil} label="Edit" onClick={() => ask({ is: "edit", memory })} />
        <Button look="quiet" icon={Trash2} label="Delete" onClick={() => ask({ is: "delete", memory })} />
      </div>
    );
  return (
    <Table
      label="Memories"
      rows={memories}
      keyOf={({ id }) => id}
      empty={empty}
      columns={[
        { name: "Memory", cell: (memory) => <Content memory={memory} /> },
        { name: "Scope", cell: (memory) => <Scope memory={memory} /> },
        { name: "From", cell: (memory) => <Source memory={memory} /> },
        caller.canRun && { name: "Actions", kind: "actions", cell: actions },
      ]}
    />
  );
}

function Content({ memory: { content, kind, tags, status, expireTime } }: { memory: Memory }) {
  const isActive = status === MemoryStatus.ACTIVE;
  return (
    <span className="two-lines">
      <span className="as-written">{content}</span>
      <small>
        {dotted(kind, tags.join(", "), isActive && expireTime && `expires ${fullTime(expireTime)}`)}
      </small>
      {!isActive && <Badge>{humanize(MemoryStatus[status])}</Badge>}
    </span>
  );
}

function Scope({ memory: { scope, scopeId } }: { memory: Memory }) {
  const { query } = filterOf(useSearchParams()[0]);
  const isNamed = scope !== MemoryScope.SESSION && scope !== MemoryScope.TENANT;
  return (
    <span className="two-lines">
      <Link href={scopePath(scope, scopeId, query)} className="link" data-row>
        {isNamed ? scopeId : humanize(scopeName(scope))}
      </Link>
      <small>
        {isNamed && humanize(scopeName(scope))}
        {scope === MemoryScope.TENANT && "Every session"}
        {scope === MemoryScope.SESSION && <SessionLink sessionId={scopeId} />}
      </small>
    </span>
  );
}

function Source({ memory: { external, sessionId, turnId, createTime } }: { memory: Memory }) {
  return (
    <span className="two-lines">
      {sessionId ? (
        <SessionLink sessionId={sessionId} turnId={turnId} />
      ) : external ? (
        "Kept by mem0"
      ) : (
        "Added through the API"
      )}
      <small>
        <Time at={createTime} />
      </small>
    </span>
  );
}
