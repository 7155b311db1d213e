/** A control declares its shortcut in `data-keys`. J and K step through the links that have `data-row`. */
import { useEffect } from "react";
import { useConnection } from "../api/connection.js";
import { Dialog } from "../ui/dialog.js";
import { placesOf } from "./places.js";

const actions = [
  ["New session", "N"],
  ["Next or previous in a list", "J", "K"],
  ["Transcript, timeline or files", "1", "2", "3"],
  ["Write a message, or filter", "/"],
  ["Leave a field", "Esc"],
  ["Approve the open call or plan", "Shift", "A"],
  ["Edit its arguments", "E"],
  ["Reject it", "R"],
  ["Send a decision's form", "Ctrl", "Enter"],
  ["Show this list", "?"],
];

export function useShortcuts(): void {
  useEffect(() => {
    let prefix = "";
    const onKey = (event: KeyboardEvent) => {
      const { key, target } = event;
      if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
      if (target instanceof HTMLElement && target.matches("input, textarea, select")) {
        if (key === "Escape") target.blur();
        return;
      }
      // Caps Lock must not turn a stray A into an approval.
      const name = /^[a-z]$/i.test(key) && event.shiftKey ? `shift+${key.toLowerCase()}` : key.toLowerCase();
      const keys = prefix + name;
      prefix = keys === "g" ? "g " : "";
      if (keys === "j" || keys === "k") return walk(keys === "j" ? 1 : -1);
      const control = document.querySelector<HTMLElement>(`[data-keys="${CSS.escape(keys)}"]`);
      if (!control || event.repeat) return;
      event.preventDefault();
      control.focus();
      control.click();
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
}

function walk(by: number): void {
  const rows = [...document.querySelectorAll<HTMLElement>("[data-row]")];
  const current = rows.findIndex((row) => row.ariaCurrent);
  const from = current >= 0 ? current : rows.findIndex((row) => row.matches(":focus"));
  const row = rows[Math.max(0, from + by)];
  row?.focus();
  if (row?.dataset.row === "opens") row.click();
}

export function Shortcuts({ onClose }: { onClose(): void }) {
  const { caller } = useConnection();
  const listed = [
    ["Go to approvals", "G", "A"],
    ["Go to sessions", "G", "S"],
    ...placesOf(caller).map(({ name, keys }) => [
      `Go to ${name.toLowerCase()}`,
      ...keys.toUpperCase().split(" "),
    ]),
    ...actions,
  ];
  return (
    <Dialog title="Keyboard shortcuts" onClose={onClose}>
      <dl className="shortcuts">
        {listed.map(([what, ...keys]) => (
          <div key={what}>
            <dt>{what}</dt>
            <dd>
              {keys.map((key) => (
                <kbd key={key}>{key}</kbd>
              ))}
            </dd>
          </div>
        ))}
      </dl>
    </Dialog>
  );
}
