/** What an MCP server asks of a person: a sign-in, a visit to a page, or a form. */

import { ArrowUpRight, X } from "lucide-react";
import { useState } from "react";
import {
  type Approval,
  ApprovalKind,
  type FieldValue,
  type FormField,
  formAnswer,
  formFields,
  needsCode,
} from "rota/client";
import { useConnection } from "../api/connection.js";
import { Button, CopyButton } from "../ui/button.js";
import { escapeInvisible } from "../ui/json.js";
import { Notice } from "../ui/states.js";
import type { Deciding } from "./deciding.js";

/** Only a web address may be opened, because any other scheme could act in this page. */
function pageOf({ url }: Approval): URL | undefined {
  return /^https?:/i.test(url) && URL.canParse(url) ? new URL(url) : undefined;
}

/** A server's words are shown as written, so that they cannot draw a link. Its address is shown whole, as text. */
export function ServerRequest({ approval }: { approval: Approval }) {
  const page = approval.kind === ApprovalKind.QUESTION ? pageOf(approval) : undefined;
  // The first slash after the scheme's two ends the host, even in an address that has a user name.
  const hostEnd = page?.href.indexOf("/", page.protocol.length + 2) ?? 0;
  return (
    <>
      {approval.prompt && <p className="as-written">{escapeInvisible(approval.prompt)}</p>}
      {approval.kind === ApprovalKind.SIGN_IN && approval.url && (
        <p>
          The link is for this session's user. If you sign in with it, their agents will use your account.
        </p>
      )}
      {page && (
        <pre className="code address">
          {page.href.slice(0, hostEnd - page.host.length)}
          <strong>{page.host}</strong>
          {page.href.slice(hostEnd)}
        </pre>
      )}
      {page?.host.includes("xn--") && (
        <Notice tone="warn">
          This site's name has letters from outside ASCII, and may imitate another's.
        </Notice>
      )}
    </>
  );
}

export function ServerDecisions({ deciding: { approval, draft, decide, keep } }: { deciding: Deciding }) {
  const typed = new Map(draft.fields);
  const values = new Map(
    formFields(approval).map((field) => [field, typed.get(field.name) ?? field.initial]),
  );
  // A sign-in's code is a secret, so it is no part of the draft.
  const [code, setCode] = useState("");
  const { caller } = useConnection();
  const page = pageOf(approval);
  const takesCode = needsCode(approval) && caller.canRun;
  const isSignIn = approval.kind === ApprovalKind.SIGN_IN;
  const send = values.size > 0 ? `Send to ${approval.server}` : "Agree";
  const afterSignIn = takesCode ? "Confirm the code" : "Check again";
  const afterPage = isSignIn ? afterSignIn : "I have done it";
  return (
    <form
      className="decisions"
      onSubmit={(event) => {
        event.preventDefault();
        if (takesCode) decide({ case: "answer", value: { text: code } });
        else decide(isSignIn ? { case: "approve", value: {} } : formAnswer(values));
      }}
    >
      {[...values].map(([field, value]) => (
        <Field
          key={field.name}
          field={field}
          value={value}
          set={(next) => keep({ fields: [...new Map(typed).set(field.name, next)] })}
        />
      ))}
      {takesCode && (
        <label className="field">
          <span>Code</span>
          <input
            required
            autoComplete="off"
            spellCheck={false}
            value={code}
            onChange={({ target }) => setCode(target.value)}
          />
        </label>
      )}
      <div className="actions">
        {page && (
          <a
            className="button"
            data-look="primary"
            href={page.href}
            target="_blank"
            rel="noopener noreferrer"
          >
            {isSignIn ? "Sign in" : `Open ${page.host}`} <ArrowUpRight />
          </a>
        )}
        {page && <CopyButton label="Copy the link" text={() => page.href} />}
        <Button type="submit" look={page ? undefined : "primary"}>
          {page ? afterPage : send}
        </Button>
        <Button look="danger" icon={X} onClick={() => decide({ case: "reject", value: {} })}>
          Decline
        </Button>
      </div>
    </form>
  );
}

function Field({ field, value, set }: { field: FormField; value: FieldValue; set(value: FieldValue): void }) {
  const { title, description, type, required, choices } = field;
  const isList = type === "array";
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: It has one of two controls.
    <label className="field">
      <span>
        {escapeInvisible(title)} {!required && <small>optional</small>}
      </span>
      {choices.length > 0 ? (
        <select
          required={required}
          multiple={isList}
          size={isList ? Math.min(choices.length, 6) : undefined}
          value={value}
          onChange={({ target }) =>
            set(isList ? [...target.selectedOptions].map((each) => each.value) : target.value)
          }
        >
          {!isList && field.initial === "" && <option value="" />}
          {choices.map((choice) => (
            <option key={choice.value} value={choice.value}>
              {escapeInvisible(choice.title)}
            </option>
          ))}
        </select>
      ) : (
        <input
          required={required}
          autoComplete="off"
          type={type === "number" || type === "integer" ? "number" : "text"}
          step={type === "number" ? "any" : undefined}
          value={String(value)}
          onChange={({ target }) =>
            set(isList ? (target.value ? target.value.split(",") : []) : target.value)
          }
        />
      )}
      {description && <small>{escapeInvisible(description)}</small>}
    </label>
  );
}
