/** The latest turn is replaced where it is. Any other message is sent again in a fork that ends just before it. */
import { Pencil, X } from "lucide-react";
import { useRef, useState } from "react";
import { errorDetail, type Session, textOf } from "rota/client";
import { useLocation } from "wouter";
import { useChange } from "../api/calls.js";
import { canCreate, hidesContent, useConnection } from "../api/connection.js";
import { isChild } from "../api/sessions.js";
import { useDraft } from "../common/drafts.js";
import { Button } from "../ui/button.js";
import { Confirm } from "../ui/confirm.js";
import { readFile } from "./attachments.js";
import { forkOf } from "./fork.js";
import type { RowContext, RowDialog } from "./row-context.js";
import type { Opening } from "./rows.js";
import { triedVersionId } from "./trial.js";
import { partsOf } from "./unsent.js";

/** True for the refusal to replace a turn that is no longer its session's latest. */
export const isOvertaken = (error: unknown) => errorDetail(error)?.metadata.latest_turn_id !== undefined;

export function EditButton({
  opening,
  session,
  isLatest,
  isReplaced,
  open,
}: RowContext & { opening: Opening }) {
  const { caller } = useConnection();
  const replaces = isLatest && !opening.isForeign;
  const isAllowed = replaces ? caller.canRun : canCreate(caller);
  if (!isAllowed || isReplaced || isChild(session) || session.isReplay || hidesContent(caller, session))
    return null;
  return (
    <Button
      look="quiet"
      icon={Pencil}
      label="Edit and resend"
      onClick={() => open({ is: "resend", opening, replaces })}
    />
  );
}

interface Props {
  session: Session;
  dialog: RowDialog & { is: "resend" };
  onSent(): void;
  onClose(): void;
}

export function Resend({ session, dialog: { opening, repeats, ...dialog }, onSent, onClose }: Props) {
  const { caller } = useConnection();
  const [, navigate] = useLocation();
  const messages = repeats ? [opening.message, ...opening.steers] : [opening.message];
  const [draft, setDraft] = useDraft(`edit/${session.id}/${opening.message.id}`);
  const [text, setText] = useState(draft || messages.map(({ parts }) => textOf(parts)).join("\n\n"));
  const [files, setFiles] = useState(
    messages.flatMap(({ parts }) => parts).flatMap(({ kind }) => (kind.case === "file" ? kind.value : [])),
  );
  const [replaces, setReplaces] = useState(dialog.replaces);
  /** Kept so that a second try, after a refusal of the message, makes no second fork. */
  const forkId = useRef("");

  const resend = useChange(
    async (rota, _, requestId, call) => {
      if (text.trim() === "" && files.length === 0) throw new Error("Write a message to send.");
      const read = files.map(
        async (file) =>
          new File([await readFile(rota, session.id, file, call)], file.name, { type: file.contentType }),
      );
      const input = await partsOf({ text, files: await Promise.all(read) });
      const turn = { requestId, input, agentVersionId: triedVersionId(caller, session) };
      if (replaces)
        return rota.turns.submitTurn(
          { ...turn, sessionId: session.id, replaceTurnId: opening.message.turnId },
          call,
        );
      forkId.current ||= await forkOf(
        rota,
        session,
        { beforeSequence: opening.sequence },
        `${requestId}/fork`,
        call,
      );
      return rota.turns.submitTurn(
        { ...turn, sessionId: forkId.current, leaveSessionIds: [session.id] },
        call,
      );
    },
    () => setDraft(""),
  );
  const mutate = () =>
    resend.mutate(undefined, {
      onSuccess: () =>
        replaces ? onSent() : navigate(`/sessions/${forkId.current}`, { state: { isWriting: true } }),
      onError: (error) => isOvertaken(error) && canCreate(caller) && setReplaces(false),
    });
  const error = isOvertaken(resend.error)
    ? "It was not sent, because another message has been sent since."
    : resend.error;

  return (
    <Confirm
      title={repeats ? "Regenerate in a fork" : "Edit and resend"}
      verb={replaces ? "Resend" : "Send in a fork"}
      change={{ mutate, isPending: resend.isPending, error }}
      onClose={onClose}
      onCancel={() => setDraft("")}
    >
      <label className="field">
        Your message
        <textarea
          rows={5}
          value={text}
          readOnly={resend.isPending}
          onChange={({ target }) => {
            setText(target.value);
            setDraft(target.value);
          }}
          onKeyDown={({ key, ctrlKey, metaKey, currentTarget }) =>
            key === "Enter" && (ctrlKey || metaKey) && currentTarget.form?.requestSubmit()
          }
        />
      </label>
      {files.length > 0 && (
        <div className="actions">
          {[...files.entries()].map(([index, { name }]) => (
            <button
              key={index}
              type="button"
              className="chip"
              aria-label={`Remove ${name}`}
              onClick={() => setFiles(files.toSpliced(index, 1))}
            >
              <span className="clip">{name}</span> <X />
            </button>
          ))}
        </div>
      )}
      <p className="muted">
        {replaces
          ? `This replaces the message and its answer${opening.steers.length > 0 ? ", and keeps what it was steered with" : ""}.`
          : "This goes on in a fork: a new session with all that came before this message. This session stays as it is."}{" "}
        What tools have done is not undone, and the agent is told of it.
      </p>
    </Confirm>
  );
}
