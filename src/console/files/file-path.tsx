import { escapeInvisible } from "../ui/json.js";

/** Shows a file's whole name, over its folder, which is cut at its start if it is too long. */
export function FilePath({ path }: { path: string }) {
  const shown = escapeInvisible(path);
  const nameAt = shown.lastIndexOf("/") + 1;
  return (
    <span className="two-lines" title={shown}>
      <span className="as-written">{shown.slice(nameAt)}</span>
      {nameAt > 0 && (
        <small className="clip folder">
          <bdi>{shown.slice(0, nameAt)}</bdi>
        </small>
      )}
    </span>
  );
}
