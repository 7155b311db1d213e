import type { ReactNode } from "react";
import { Button } from "./button.js";
import { Modal } from "./modal.js";
import { ErrorNotice, Notice } from "./states.js";

interface Props {
  title: string;
  /** The name of the button that makes the change. */
  verb: string;
  look?: "primary" | "danger";
  /** What `useChange` returned. Its owner closes the dialog when it succeeds. */
  change: { mutate(): void; isPending: boolean; error: unknown; unanswered?: { stop(): void } };
  onClose(): void;
  /** Called for Cancel and not for Esc, so that a stray key discards nothing that was typed. */
  onCancel?(): void;
  children: ReactNode;
}

/** In a long form, an error could otherwise appear below what is in sight. */
const reveal = (element: Element | null) => void element?.scrollIntoView({ block: "center" });

/** Asks before a change, with words or with fields. It stays open while the change is under way, and if it fails. */
export function Confirm({ title, verb, look = "primary", change, onClose, onCancel, children }: Props) {
  const cancel = () => {
    onCancel?.();
    onClose();
  };
  return (
    <Modal title={title} onClose={change.isPending ? undefined : onClose}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          if (!change.isPending) change.mutate();
        }}
      >
        {children}
        {Boolean(change.error) && (
          <div ref={reveal}>
            <ErrorNotice error={change.error} />
          </div>
        )}
        {change.unanswered && (
          <div ref={reveal}>
            <Notice tone="warn">
              <p role="status">
                The server has not answered. This may or may not have arrived, and is being sent again.
              </p>
              <Button onClick={change.unanswered.stop}>Stop trying</Button>
            </Notice>
          </div>
        )}
        <footer className="actions">
          <Button disabled={change.isPending} onClick={cancel}>
            Cancel
          </Button>
          <Button type="submit" look={look} busy={change.isPending}>
            {verb}
          </Button>
        </footer>
      </form>
    </Modal>
  );
}
