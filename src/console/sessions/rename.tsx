import { useState } from "react";
import type { Session } from "rota/client";
import { useChange } from "../api/calls.js";
import { useDraft } from "../common/drafts.js";
import { Button } from "../ui/button.js";
import { Modal } from "../ui/modal.js";
import { ErrorNotice } from "../ui/states.js";

export function Rename({ session, onClose }: { session: Session; onClose(): void }) {
  const [draft, setDraft] = useDraft(`title/${session.id}`);
  const [title, setTitle] = useState(draft || session.title);
  const finish = () => {
    setDraft("");
    onClose();
  };
  const rename = useChange(
    (rota, title: string, _, call) =>
      rota.sessions.updateSession({ sessionId: session.id, title, updateMask: { paths: ["title"] } }, call),
    finish,
  );
  return (
    <Modal title="Rename the session" onClose={onClose}>
      <form
        className="rename"
        onSubmit={(event) => {
          event.preventDefault();
          rename.mutate(title.trim());
        }}
      >
        <label className="field">
          Title
          <input
            value={title}
            onFocus={({ target }) => target.select()}
            onChange={({ target }) => {
              setTitle(target.value);
              setDraft(target.value);
            }}
          />
        </label>
        <ErrorNotice error={rename.error} />
        <div className="actions">
          <span className="spacer" />
          <Button disabled={rename.isPending} onClick={finish}>
            Cancel
          </Button>
          <Button type="submit" look="primary" busy={rename.isPending}>
            Rename
          </Button>
        </div>
      </form>
    </Modal>
  );
}
