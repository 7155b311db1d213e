import { useIsMutating } from "@tanstack/react-query";
import { ArrowUp, Paperclip, Square, X } from "lucide-react";
import { type KeyboardEvent, type ReactNode, useLayoutEffect, useRef } from "react";
import {
  type Approval,
  BusyPolicy,
  type Part,
  type SubmitTurnRequest,
  sendDecision,
  textOf,
} from "rota/client";
import { useChange } from "../api/calls.js";
import { termsOfDecision } from "../approvals/deciding.js";
import { actorGroups, actorName } from "../common/preferences.js";
import { FilePicker, maxUploadBytes } from "../files/file-picker.js";
import { Button } from "../ui/button.js";
import { size } from "../ui/format.js";
import { Segments } from "../ui/segments.js";
import { ErrorNotice, Notice } from "../ui/states.js";
import { type Situation, useMode } from "./composer-mode.js";
import { partsOf, type Unsent, useUnsent } from "./unsent.js";

type Settings = Partial<Pick<SubmitTurnRequest, "agentId" | "agentVersionId">> & {
  newSession?: { title: string; labels?: Record<string, string> };
};

interface Props extends Situation {
  /** Empty if the first message creates the session. */
  sessionId: string;
  describe(input: Part[]): Settings;
  takesFocus?: boolean;
  onSent(sessionId: string): void;
  children?: ReactNode;
}

interface Sending extends Unsent {
  sessionId: string;
  steers: boolean;
  answers?: Approval;
}

export function Composer({ sessionId, describe, takesFocus, onSent, children, ...situation }: Props) {
  const unsent = useUnsent(sessionId);
  const { text, files } = unsent;
  const { mode, options, hint, choose, endSteering } = useMode(situation, unsent);
  const field = useRef<HTMLTextAreaElement>(null);
  // This runs before the next key is handled, which would otherwise be taken for a shortcut.
  useLayoutEffect(() => {
    if (!takesFocus || !field.current) return;
    field.current.focus();
    field.current.selectionStart = field.current.value.length;
  }, [takesFocus]);

  const { send, isSending } = useSend(sessionId, describe, (sent, takenBy) => {
    unsent.remove(sent, takenBy);
    endSteering();
  });
  const stop = useChange(
    (rota, turnId: string, _, call) => rota.turns.cancelTurn({ turnId }, call),
    // A message whose turn never began does not join the transcript, so it comes back here.
    ({ turn }) => turn && !turn.startTime && !turn.cause && unsent.giveBack(textOf(turn.input)),
  );
  const isTooLarge = files.reduce((total, file) => total + file.size, 0) > maxUploadBytes;
  const isReady = (text.trim() !== "" || files.length > 0) && !isTooLarge && !isSending;
  const attach = (more: Iterable<File>) => unsent.setFiles([...files, ...more]);
  const submit = () => {
    const answers = mode === "answer" ? situation.question : undefined;
    send.mutate({ sessionId, text, files, steers: mode === "steer", answers }, { onSuccess: onSent });
    field.current?.focus();
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
    event.preventDefault();
    if (isReady) submit();
  };
  const { activeTurnId } = situation;

  return (
    <>
      <ErrorNotice error={send.error ?? stop.error} />
      {isTooLarge && (
        <Notice tone="warn">A message takes {size(maxUploadBytes)} of files. Remove some.</Notice>
      )}
      {unsent.lostFiles && (
        <Notice tone="warn">A reload keeps no files. Attach again: {unsent.lostFiles}</Notice>
      )}
      <fieldset
        className="composer"
        onDragOver={(event) => event.dataTransfer.types.includes("Files") && event.preventDefault()}
        onDrop={(event) => {
          if (event.dataTransfer.files.length === 0) return;
          event.preventDefault();
          attach(event.dataTransfer.files);
        }}
      >
        {files.length > 0 && <Chips files={files} disabled={isSending} onChange={unsent.setFiles} />}
        <textarea
          ref={field}
          rows={1}
          aria-label="Message to the agent"
          placeholder={hint}
          data-keys="/"
          value={text}
          onChange={({ target }) => unsent.setText(target.value)}
          onKeyDown={onKeyDown}
          onPaste={({ clipboardData }) =>
            clipboardData.types.includes("text/plain") || attach(clipboardData.files)
          }
        />
        <div className="actions">
          <FilePicker look="quiet" icon={Paperclip} label="Attach a file" onPick={attach} />
          {children}
          {options.length > 1 && (
            <Segments label="While the turn runs" value={mode} options={options} onChange={choose} />
          )}
          <span className="spacer" />
          {activeTurnId && (
            <Button
              icon={Square}
              aria-label="Stop"
              busy={stop.isPending}
              onClick={() => stop.mutate(activeTurnId)}
            >
              <span className="desktop">Stop</span>
            </Button>
          )}
          <Button
            look="primary"
            icon={ArrowUp}
            label="Send"
            busy={isSending}
            disabled={!isReady}
            onClick={submit}
          />
        </div>
      </fieldset>
    </>
  );
}

/** Sends a message or an answer, and returns the id of the session that now has it. */
function useSend(
  sessionId: string,
  describe: Props["describe"],
  onTaken: (sent: Unsent, to: string) => void,
) {
  const send = useChange(
    async (rota, sending: Sending, requestId, call) => {
      const { text, steers, answers } = sending;
      if (answers) {
        const decision = { case: "answer", value: { text } } as const;
        await sendDecision(
          rota,
          answers,
          { requestId, actor: actorName(), groups: actorGroups(), decision },
          call,
        );
        return sessionId;
      }
      const input = await partsOf(sending);
      const ifBusy = steers ? BusyPolicy.STEER : BusyPolicy.ENQUEUE;
      const { turn } = await rota.turns.submitTurn(
        { requestId, sessionId, input, ifBusy, ...describe(input) },
        call,
      );
      return turn?.sessionId ?? sessionId;
    },
    (takenBy, sent) => onTaken(sent, takenBy),
    { terms: ({ answers }) => (answers ? termsOfDecision(answers) : { mayWait: true }) },
  );
  // A message may still be under way from before the reader left this page and came back.
  const underWay = useIsMutating({
    predicate: ({ state: { variables } }) =>
      variables instanceof Object &&
      "steers" in variables &&
      "sessionId" in variables &&
      variables.sessionId === sessionId,
  });
  return { send, isSending: send.isPending || underWay > 0 };
}

function Chips({
  files,
  disabled,
  onChange,
}: {
  files: readonly File[];
  disabled: boolean;
  onChange(kept: File[]): void;
}) {
  return (
    <div className="actions">
      {[...files.entries()].map(([index, file]) => (
        <button
          key={index}
          type="button"
          className="chip"
          aria-label={`Remove ${file.name}`}
          disabled={disabled}
          onClick={() => onChange(files.toSpliced(index, 1))}
        >
          <span className="clip">{file.name}</span> <small>{size(file.size)}</small> <X />
        </button>
      ))}
    </div>
  );
}
