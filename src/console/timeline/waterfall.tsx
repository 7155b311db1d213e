import { ChevronRight } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link } from "wouter";
import { Badge } from "../ui/badge.js";
import { duration, plural } from "../ui/format.js";
import type { Bar, Breakdown } from "./breakdown.js";
import { LongText } from "./long-text.js";
import { scaleOf } from "./scale.js";
import type { SpanKind } from "./sheet.js";

const kinds: [SpanKind, string][] = [
  ["queue", "Queue"],
  ["model", "Model"],
  ["tool", "Tools"],
  ["retry", "Retry delays"],
  ["outage", "Outages"],
  ["wait", "Waits"],
  ["other", "Between steps"],
];

const reasonCharacters = 240;

interface Props {
  breakdown: Breakdown;
  /** Returns the address of a model call's request. It is absent if the credential may not read requests. */
  requestUrl?(sequence: bigint): string;
}

export function Waterfall({ breakdown: { bars, parts }, requestUrl }: Props) {
  const [showsAttempts, setShowsAttempts] = useState(false);
  const scale = scaleOf(bars);
  const attempts = bars.filter(({ outageKey }) => outageKey);
  return (
    <section className="card waterfall" aria-label="Waterfall">
      <header className="legend">
        {kinds.map(
          ([kind, name]) =>
            parts[kind] > 0 && (
              <span key={kind} data-kind={kind}>
                <i /> {name}{" "}
                <b>
                  <data value={parts[kind]}>{duration(parts[kind])}</data>
                </b>
              </span>
            ),
        )}
        {bars.some(scale.isShortened) && <small>Striped waits are drawn shorter than they were</small>}
      </header>
      <ol>
        {bars.map((bar) => {
          if (bar.outageKey && !showsAttempts) return null;
          const folded =
            bar.kind === "outage" ? attempts.filter(({ outageKey }) => outageKey === bar.key) : [];
          return (
            <Row key={bar.key} bar={bar} scale={scale}>
              {requestUrl && bar.requestSequence !== undefined && (
                <Link href={requestUrl(bar.requestSequence)} className="link">
                  Request
                </Link>
              )}
              {folded.length > 0 && (
                <button
                  type="button"
                  className="link"
                  aria-expanded={showsAttempts}
                  onClick={() => setShowsAttempts(!showsAttempts)}
                >
                  <ChevronRight className="twist" /> {plural(folded.length, "failed attempt")}
                </button>
              )}
            </Row>
          );
        })}
      </ol>
    </section>
  );
}

function Row({ bar, scale, children }: { bar: Bar; scale: ReturnType<typeof scaleOf>; children: ReactNode }) {
  const { name, detail, mark, reason, childSessionId, startMs, endMs } = bar;
  const left = scale.positionOf(startMs);
  return (
    <li data-kind={mark === "failed" ? "failed" : bar.kind} data-mark={mark}>
      <div className="two-lines">
        <span className="bar-name">
          <strong className="clip" title={name}>
            {childSessionId ? (
              <Link href={`/sessions/${childSessionId}/turns`} className="link">
                {name}
              </Link>
            ) : (
              name
            )}
          </strong>
          {mark === "cut" && <Badge tone="warn">Cut off</Badge>}
          {mark === "failed" && bar.kind === "model" && <Badge tone="bad">Failed</Badge>}
          {children}
        </span>
        <small>{detail}</small>
      </div>
      <span className="track">
        <i
          data-shortened={scale.isShortened(bar) || undefined}
          style={{ left: `${left * 100}%`, width: `${(scale.positionOf(endMs) - left) * 100}%` }}
        />
      </span>
      <small>{duration(endMs - startMs)}</small>
      {reason && (
        <p className="bar-reason">
          <LongText text={reason} first={reasonCharacters} />
        </p>
      )}
    </li>
  );
}
