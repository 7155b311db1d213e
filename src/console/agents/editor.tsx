import { ChevronRight } from "lucide-react";
import { type ReactNode, useDeferredValue, useEffect, useMemo, useRef, useState } from "react";
import { type Agent, errorDetail } from "rota/client";
import { useLocation } from "wouter";
import { useChange, useRead } from "../api/calls.js";
import { Button } from "../ui/button.js";
import { Confirm } from "../ui/confirm.js";
import { ErrorNotice, messageOf, Notice } from "../ui/states.js";
import { Comparison } from "./comparison.js";
import { locate, type Mistake, readDefinition } from "./definition.js";
import type { Draft, DraftHandle } from "./draft.js";
import { versionPath } from "./queries.js";

const example = `description: Handles orders and refunds.
model: main
instructions: |
  You help Acme's customers.
  Answer in British English.
mcpServers: [shop]          # its tools are named shop__…
builtins: [files, ask_user]
maxSteps: 20                # model calls in one turn
tools:
  shop__cancel:
    approval: required      # or never, or deny
    approveWhen: "'managers' in approver.groups"
  shop__refund:
    askWhen: args.amount > 100
    denyWhen: args.amount > 1000`;

interface Props {
  handle: DraftHandle;
  /** Unset for an agent that is being created. */
  agent?: Agent;
  /** Shown above the definition. */
  children: ReactNode;
  /** Shown below it, where its coming does not move the text that is being typed. */
  notices?: ReactNode;
}

export function Editor({ handle: { draft, isEdited, edit, forget }, agent, children, notices }: Props) {
  const [, navigate] = useLocation();
  const field = useRef<HTMLTextAreaElement>(null);
  const settled = useDeferredValue(draft.text);
  const read = useMemo(() => readDefinition(settled), [settled]);
  const save = useChange(
    (rota, { agentId, note, baseId, json }: Draft & { json: string }, requestId, call) =>
      rota.agents.createAgentVersion(
        { requestId, agentId, note, definitionJson: json, baseVersionId: baseId },
        call,
      ),
    forget,
  );
  const verdict = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (save.error) verdict.current?.scrollIntoView({ block: "nearest" });
  }, [save.error]);
  const goTo = (line = 1) => {
    const lines = draft.text.split("\n");
    const end = lines.slice(0, line).join("\n").length;
    field.current?.setSelectionRange(end - (lines[line - 1]?.length ?? 0), end);
    field.current?.focus();
  };
  const submit = () => {
    const typed = readDefinition(draft.text);
    if ("mistake" in typed) return goTo(typed.mistake.line);
    // This callback is dropped if the editor has been left meanwhile.
    save.mutate(
      { ...draft, json: typed.json },
      { onSuccess: ({ version }) => version && navigate(versionPath(version)) },
    );
  };
  const isRefused = errorDetail(save.error)?.metadata.field === "definition_json";
  const mistakes =
    "mistake" in read ? [read.mistake] : isRefused ? locate(messageOf(save.error), settled) : [];

  return (
    <div className="column wide editor">
      <form
        id="definition"
        className="agent-section"
        onSubmit={(event) => {
          event.preventDefault();
          if (!save.isPending) submit();
        }}
      >
        {children}
        <label className="field">
          Definition, in YAML
          <textarea
            ref={field}
            className="mono"
            rows={16}
            spellCheck={false}
            autoCapitalize="off"
            autoCorrect="off"
            placeholder="instructions: Answer in British English."
            readOnly={save.isPending}
            aria-invalid={mistakes.length > 0}
            value={draft.text}
            onChange={({ target }) => edit({ text: target.value })}
          />
        </label>
      </form>
      <div className="agent-section">
        <div className="save-row">
          <label className="field spacer">
            What changed
            <input
              form="definition"
              maxLength={1024}
              readOnly={save.isPending}
              value={draft.note}
              onChange={({ target }) => edit({ note: target.value })}
            />
          </label>
          <Discard
            disabled={!isEdited || save.isPending}
            discard={() => {
              forget();
              save.reset();
            }}
          />
          <Button type="submit" form="definition" look="primary" busy={save.isPending}>
            Save draft
          </Button>
        </div>
        <small>
          Saving publishes nothing: you can then try the draft, and test its rules. Comments are not saved.
        </small>
        <div ref={verdict}>
          <Mistakes mistakes={mistakes} wasRefused={"json" in read} goTo={goTo} />
          {!isRefused && <ErrorNotice error={save.error} />}
        </div>
        {notices}
        <Help />
      </div>
      {agent && "json" in read && <Comparison agent={agent} json={read.json} />}
    </div>
  );
}

function Discard({ disabled, discard }: { disabled: boolean; discard(): void }) {
  const [isAsking, setIsAsking] = useState(false);
  const close = () => setIsAsking(false);
  const change = {
    isPending: false,
    error: null,
    mutate() {
      discard();
      close();
    },
  };
  return (
    <>
      <Button disabled={disabled} onClick={() => setIsAsking(true)}>
        Discard
      </Button>
      {isAsking && (
        <Confirm title="Discard what you typed?" verb="Discard" look="danger" change={change} onClose={close}>
          <p>It has not been saved, and cannot be brought back.</p>
        </Confirm>
      )}
    </>
  );
}

function Mistakes({
  mistakes,
  wasRefused,
  goTo,
}: {
  mistakes: Mistake[];
  wasRefused: boolean;
  goTo(line: number): void;
}) {
  if (mistakes.length === 0) return null;
  // Half-typed YAML is often wrong, so it is not announced as an alert at every key.
  return (
    <Notice tone={wasRefused ? "bad" : "warn"}>
      <strong>{wasRefused ? "The draft was not saved." : "This cannot be saved yet."}</strong>
      {mistakes.map(({ line, message }) => (
        <p key={message}>
          {line && (
            <button type="button" className="link" onClick={() => goTo(line)}>
              Line {line}:
            </button>
          )}{" "}
          {message}
        </p>
      ))}
    </Notice>
  );
}

export const useModelNames = () =>
  useRead(["model names"], async (rota, call) =>
    (await rota.operator.listModels({ pageSize: 1000 }, call)).models.map(({ name }) => name),
  );

function Help() {
  const models = useModelNames().data;
  return (
    <details className="fold">
      <summary>
        <ChevronRight className="twist" /> An example, and the models that you can name
      </summary>
      <p>Models: {models?.join(", ")}</p>
      <pre className="code">{example}</pre>
    </details>
  );
}
