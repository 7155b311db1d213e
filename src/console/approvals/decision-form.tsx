import type { ReactNode } from "react";
import type { Decision } from "rota/client";
import { Button } from "../ui/button.js";
import { escapeInvisible, indented, isJsonObject } from "../ui/json.js";
import { Notice } from "../ui/states.js";
import type { Deciding, FormName } from "./deciding.js";

interface Form {
  /** The label of the form's text field, if it has one. */
  label?: string;
  warning?: string;
  submit: string;
  accepts?(text: string): boolean;
  decision(text: string): Decision;
}

const hasText = (text: string) => text.trim() !== "";
const answer = (text: string): Decision => ({ case: "answer", value: { text } });
const reject = (feedback: string): Decision => ({ case: "reject", value: { feedback } });

const forms = {
  edit: {
    label: "Arguments, as a JSON object",
    submit: "Approve with edits",
    accepts: isJsonObject,
    decision: (argumentsJson) => ({ case: "approve", value: { argumentsJson } }),
  },
  reject: { label: "Feedback for the agent (optional)", submit: "Send rejection", decision: reject },
  answer: { label: "Your answer", submit: "Send answer", accepts: hasText, decision: answer },
  happened: {
    label: "What it did (required); the agent reads this as the result",
    submit: "Mark as done",
    accepts: hasText,
    decision: answer,
  },
  didNotHappen: { label: "Feedback for the agent (optional)", submit: "Mark as not done", decision: reject },
  retry: {
    warning: "If the first call did take effect, this repeats it, unless the tool knows a call by its id.",
    submit: "Yes, run it again",
    decision: () => ({ case: "retry", value: {} }),
  },
} satisfies Record<FormName, Form>;

interface Props {
  name: FormName;
  deciding: Deciding;
  /** Set if the user opened the form. What they have typed is there when they open it again. */
  cancel?(): void;
  /** Another button, shown beside the submit button. */
  also?: ReactNode;
  /** Suggested answers, shown above the text field. */
  children?: ReactNode[];
}

export function DecisionForm({ name, deciding, cancel, also, children = [] }: Props) {
  const form: Form = forms[name];
  const isCode = name === "edit";
  const { approval, draft, decide, keep } = deciding;
  const initial = isCode ? escapeInvisible(indented(approval.toolCall?.argumentsJson ?? "")) : "";
  const text = draft.texts?.[name] ?? initial;
  const setText = (next: string) =>
    keep({ texts: { ...draft.texts, [name]: next === initial ? undefined : next } });
  const isAccepted = form.accepts?.(text) ?? true;

  return (
    <form
      className="decisions"
      onSubmit={(event) => {
        event.preventDefault();
        if (isAccepted) decide(form.decision(text));
      }}
      onKeyDown={({ key, ctrlKey, metaKey, currentTarget }) => {
        if (key === "Escape") cancel?.();
        if (key === "Enter" && (ctrlKey || metaKey)) currentTarget.requestSubmit();
      }}
    >
      {children.length > 0 && <div className="actions choices">{children}</div>}
      {form.warning && <Notice tone="warn">{form.warning}</Notice>}
      {form.label && (
        <label className="field">
          {form.label}
          <textarea
            className={isCode ? "mono" : undefined}
            rows={isCode ? 8 : 2}
            spellCheck={!isCode}
            aria-invalid={isCode && !isAccepted}
            value={text}
            onChange={({ target }) => setText(target.value)}
          />
        </label>
      )}
      {isCode && (
        <small>
          What the card says above is about the original arguments. Yours are checked when you send them. If a
          rule denies them, the call ends without running.
          {approval.preview && " If they change what is previewed, you are asked again with the new preview."}
        </small>
      )}
      <div className="actions">
        <Button type="submit" look="primary" disabled={!isAccepted}>
          {form.submit}
        </Button>
        {cancel && <Button onClick={cancel}>Back</Button>}
        {isCode && text !== initial && (
          <Button look="quiet" onClick={() => setText(initial)}>
            Undo my edits
          </Button>
        )}
        {also}
        {isCode && !isAccepted && <span className="muted">This is not a JSON object yet.</span>}
      </div>
    </form>
  );
}
