import { KeyRound, Plus } from "lucide-react";
import { useState } from "react";
import { type Key, KeyRole } from "rota/client";
import { useChange, useRead } from "../api/calls.js";
import { useConnection } from "../api/connection.js";
import { polled } from "../api/upkeep.js";
import { PageHeader } from "../common/page-header.js";
import { Badge } from "../ui/badge.js";
import { Button } from "../ui/button.js";
import { Confirm } from "../ui/confirm.js";
import { dotted, humanize, shortId } from "../ui/format.js";
import { type Report, useOutcome } from "../ui/outcome.js";
import { Pager, usePageToken } from "../ui/pager.js";
import { Empty, Loaded, Notice } from "../ui/states.js";
import { Table } from "../ui/table.js";
import { Time } from "../ui/time.js";
import { CreateKey, nameOf } from "./create-key.js";

export function Keys() {
  const [outcome, report] = useOutcome();
  const [asked, ask] = useState<Key | "new">();
  const request = { pageToken: usePageToken() };
  const query = useRead(["keys", request], (rota, call) => rota.operator.listKeys(request, call), polled);
  const dialog = { report, onClose: () => ask(undefined) };
  return (
    <>
      <PageHeader title="Keys">
        <span className="spacer" />
        <Button look="primary" icon={Plus} onClick={() => ask("new")}>
          New key
        </Button>
      </PageHeader>
      <div className="page">
        <Loaded query={query}>
          {({ keys, nextPageToken }) => (
            <div className="column wide">
              <KeyTable keys={keys} onRevoke={ask} />
              <Pager next={nextPageToken} />
            </div>
          )}
        </Loaded>
      </div>
      {outcome}
      {asked === "new" ? <CreateKey {...dialog} /> : asked && <RevokeKey apiKey={asked} {...dialog} />}
    </>
  );
}

function KeyTable({ keys, onRevoke }: { keys: Key[]; onRevoke(key: Key): void }) {
  const { caller } = useConnection();
  const hint = caller.credentialId
    ? `A key lets a program or a person call Rota for ${caller.tenant}.`
    : "This server is open: whoever reaches it is an operator. Its first key closes it.";
  return (
    <Table
      label="Keys"
      rows={keys}
      keyOf={({ id }) => id}
      empty={<Empty icon={KeyRound} title="No keys" hint={hint} />}
      columns={[
        {
          name: "Key",
          cell: (key) => (
            <span className="two-lines">
              <strong>{nameOf(key)}</strong>
              <small>
                {dotted(
                  key.id === caller.credentialId && "You are signed in with it",
                  `id …${shortId(key.id)}`,
                )}
              </small>
            </span>
          ),
        },
        { name: "Role", cell: ({ role }) => humanize(KeyRole[role]) },
        { name: "Created", cell: ({ createTime }) => <Time at={createTime} /> },
        {
          name: "Status",
          cell: ({ revokeTime }) =>
            revokeTime ? (
              <Badge>
                Revoked <Time at={revokeTime} />
              </Badge>
            ) : (
              <Badge tone="good">Active</Badge>
            ),
        },
        {
          name: "Actions",
          kind: "actions",
          cell: (key) =>
            key.revokeTime ? null : (
              <Button look="danger" onClick={() => onRevoke(key)}>
                Revoke
              </Button>
            ),
        },
      ]}
    />
  );
}

function RevokeKey({ apiKey, report, onClose }: { apiKey: Key; report: Report; onClose(): void }) {
  const { caller } = useConnection();
  const revoke = useChange(
    (rota, _, __, call) => rota.operator.revokeKey({ keyId: apiKey.id }, call),
    () => {
      onClose();
      report.done(`Revoked “${nameOf(apiKey)}”.`);
    },
  );
  return (
    <Confirm
      title={`Revoke “${nameOf(apiKey)}”?`}
      verb="Revoke"
      look="danger"
      change={revoke}
      onClose={onClose}
    >
      {apiKey.id === caller.credentialId && (
        <Notice tone="warn">
          This is the key that you are signed in with. You will be signed out, and will need another to come
          back.
        </Notice>
      )}
      <p>
        It stops working at once, as do the tokens that it minted, and its schedules pause when they are next
        due. This cannot be undone.
      </p>
    </Confirm>
  );
}
