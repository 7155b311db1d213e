import type { Memory } from "rota/client";
import { useChange } from "../api/calls.js";
import { unlessGone } from "../api/upkeep.js";
import { splitList, useFields } from "../common/use-fields.js";
import { Confirm } from "../ui/confirm.js";
import { excerpt } from "../ui/excerpt.js";
import type { Report } from "../ui/outcome.js";

interface Props {
  memory: Memory;
  report: Report;
  onClose(): void;
}

export function EditMemory({ memory, report, onClose }: Props) {
  const { id: memoryId, content, kind, tags } = memory;
  const { values, changed, bind, discard } = useFields(`memory/${memoryId}`, {
    content,
    kind,
    tags: tags.join(", "),
  });
  const paths = Object.keys(changed);
  const save = useChange(
    async (rota, _, __, call) => {
      const fields = { ...values, tags: splitList(values.tags) };
      if (paths.length > 0)
        await rota.memory.updateMemory({ memoryId, ...fields, updateMask: { paths } }, call);
    },
    () => {
      discard();
      onClose();
      report.done(paths.length > 0 ? `Saved “${excerpt(values.content)}”.` : "Nothing was changed.");
    },
  );
  return (
    <Confirm title="Edit a memory" verb="Save" change={save} onClose={onClose} onCancel={discard}>
      <label className="field">
        Text
        <textarea {...bind("content")} required rows={5} />
      </label>
      <label className="field">
        Kind
        <input {...bind("kind")} required />
      </label>
      <label className="field">
        Tags
        <input {...bind("tags")} placeholder="With commas between them" />
      </label>
    </Confirm>
  );
}

export function DeleteMemory({ memory, report, onClose }: Props) {
  const remove = useChange(
    (rota, _, __, call) => unlessGone(rota.memory.deleteMemory({ memoryId: memory.id }, call)),
    () => {
      onClose();
      report.done(`Deleted “${excerpt(memory.content)}”.`);
    },
  );
  return (
    <Confirm title="Delete this memory?" verb="Delete" look="danger" change={remove} onClose={onClose}>
      <p className="code">{excerpt(memory.content, 400)}</p>
      <p>
        Agents will no longer recall it, and this cannot be undone. Sessions keep what was said and recalled
        in them.
      </p>
    </Confirm>
  );
}
