import type { ReactNode } from "react";
import { createRoot } from "react-dom/client";
import { Button, CopyButton } from "./button.js";
import { Modal } from "./modal.js";
import { Notice } from "./states.js";

interface Secret {
  title: string;
  /** Empty if the call was a repeat, because the first answer was lost. */
  secret: string;
  use: ReactNode;
  /** What to do about an empty secret. */
  ifLost: string;
}

/**
 * Shows a secret that the server gives only once, until the user says that they have it. It has a root of its own,
 * so that it outlasts its page: a server's first key signs the console out.
 */
export function showSecret({ title, secret, use, ifLost }: Secret): void {
  const host = document.body.appendChild(document.createElement("div"));
  const root = createRoot(host);
  const shown = new AbortController();
  if (secret) addEventListener("beforeunload", (event) => event.preventDefault(), { signal: shown.signal });
  const close = () => {
    shown.abort();
    root.unmount();
    host.remove();
  };
  root.render(
    <Modal title={title}>
      {secret ? (
        <>
          <Notice tone="warn">Copy it now. It will not be shown again.</Notice>
          <div className="actions">
            <code className="code secret">{secret}</code>
            <CopyButton text={() => secret} label="Copy the secret" />
          </div>
          <p className="muted">{use}</p>
        </>
      ) : (
        <Notice tone="bad">
          The connection broke before the secret arrived, and it is never sent twice. {ifLost}
        </Notice>
      )}
      <footer className="actions">
        <Button look="primary" onClick={close}>
          {secret ? "I have saved it" : "Close"}
        </Button>
      </footer>
    </Modal>,
  );
}
