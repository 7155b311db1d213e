import { Download } from "lucide-react";
import { useMemo } from "react";
import type { GetModelRequestResponse } from "rota/client";
import { useRead } from "../api/calls.js";
import { Badge } from "../ui/badge.js";
import { Button, CopyButton } from "../ui/button.js";
import { Dialog } from "../ui/dialog.js";
import { dotted, shortId, size } from "../ui/format.js";
import { saveAs } from "../ui/save-as.js";
import { Loaded, Notice } from "../ui/states.js";
import { RequestTree } from "./request-tree.js";

/** How long a download has to begin before its bytes are let go. */
const downloadMs = 60_000;

/** Shows what a model was sent in the call that the event at `sequence` ended. */
export function ModelRequest({
  turnId,
  sequence,
  onClose,
}: {
  turnId: string;
  sequence: bigint;
  onClose(): void;
}) {
  const query = useRead(
    ["model request", turnId, `${sequence}`],
    (rota, call) => rota.turns.getModelRequest({ turnId, sequence }, { ...call, timeoutMs: undefined }),
    { staleTime: Number.POSITIVE_INFINITY, gcTime: 0, structuralSharing: false },
  );
  return (
    <Dialog title="What the model was sent" onClose={onClose}>
      <div className="request">
        <Loaded query={query}>
          {(request) => <Body request={request} fileName={`request-${shortId(turnId)}-${sequence}.json`} />}
        </Loaded>
      </div>
    </Dialog>
  );
}

function Body({ request, fileName }: { request: GetModelRequestResponse; fileName: string }) {
  const { bodyJson, exact, caveat, step, model } = request;
  const bytes = useMemo(() => new Blob([bodyJson], { type: "application/json" }), [bodyJson]);
  const download = () => {
    const url = URL.createObjectURL(bytes);
    saveAs(url, fileName);
    setTimeout(() => URL.revokeObjectURL(url), downloadMs);
  };
  return (
    <>
      <div className="actions">
        <span className="muted">{dotted(`Step ${step}`, model, size(bytes.size))}</span>
        {exact && <Badge tone="good">Exactly as sent</Badge>}
        <span className="spacer" />
        <CopyButton label="Copy as JSON" text={() => bodyJson} />
        <Button icon={Download} onClick={download}>
          Download
        </Button>
      </div>
      {!exact && <Notice tone="warn">This may differ from what was sent. {caveat}</Notice>}
      <RequestTree json={bodyJson} />
    </>
  );
}
