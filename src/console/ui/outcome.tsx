import "./outcome.css";
import { CircleAlert, CircleCheck, X } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Button } from "./button.js";
import { messageOf } from "./states.js";

export interface Report {
  done(text: ReactNode, tone?: "good" | "warn"): void;
  /** Returns a handler for an error, which it shows after these words. */
  failed(text: string): (error: unknown) => void;
}

/**
 * Says what the latest change did, until it is dismissed or another replaces it. The bar goes after `.page`, where its
 * coming moves nothing.
 */
export function useOutcome(): [bar: ReactNode, report: Report] {
  const [outcome, setOutcome] = useState<{ text: ReactNode; tone: "good" | "warn" | "bad" }>();
  const bar = (
    <div role="status">
      {outcome && (
        <div className="outcome-bar" data-tone={outcome.tone}>
          {outcome.tone === "good" ? <CircleCheck /> : <CircleAlert />}
          <p className="spacer">{outcome.text}</p>
          <Button look="quiet" icon={X} label="Dismiss" onClick={() => setOutcome(undefined)} />
        </div>
      )}
    </div>
  );
  return [
    bar,
    {
      done: (text, tone = "good") => setOutcome({ text, tone }),
      failed: (text) => (error) => setOutcome({ text: `${text} ${messageOf(error)}`, tone: "bad" }),
    },
  ];
}
