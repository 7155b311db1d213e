import { memo } from "react";
import { type Approval, findingsOf } from "rota/client";
import { inWords } from "../common/conditions.js";
import { Arguments, escapeInvisible } from "../ui/json.js";
import { editOf } from "./wording.js";

const changeTones: Record<string, string> = { "+": "good", "-": "bad" };

interface Props {
  approval: Approval;
  /** The call's arguments, or "" if they are not what is asked about. */
  json: string;
  isEdited: boolean;
  /** True while the person is writing other arguments, which nothing here is about. */
  isEditing: boolean;
}

/** Shows a call's arguments beside what its checks found, and who may approve it. A tool's words stay plain text. */
export const Findings = memo(({ approval, json, isEdited, isEditing }: Props) => {
  const findings = findingsOf(approval);
  const { approveWhen } = approval;
  if (findings.length + approveWhen.length === 0 && !isEdited) return json && <Arguments json={json} />;
  return (
    <div className="findings">
      {json && (
        <figure data-kind="arguments">
          <h3 className="eyebrow">
            {isEdited ? "As the agent proposed it" : isEditing ? "Original arguments" : "Arguments"}
          </h3>
          <Arguments json={json} />
        </figure>
      )}
      {findings.map(({ kind, heading, text }) => (
        <figure key={kind} data-kind={kind} aria-label={heading}>
          <h3 className="eyebrow">
            {heading}
            {kind === "preview" && (isEditing || editOf(approval)) && ", of the original arguments"}
          </h3>
          <pre className="code">{kind === "change" ? <Change text={shown(text)} /> : shown(text)}</pre>
        </figure>
      ))}
      {approveWhen.length > 0 && (
        <figure aria-label="Who may approve">
          <h3 className="eyebrow">Who may approve</h3>
          <div>
            {approveWhen.map((condition) => {
              const words = inWords(condition);
              return words ? (
                <p key={condition} title={condition}>
                  It can be approved only when {words}.
                </p>
              ) : (
                <pre key={condition} className="code">
                  {shown(condition)}
                </pre>
              );
            })}
          </div>
        </figure>
      )}
    </div>
  );
});

const shown = (text: string) => escapeInvisible(text.replaceAll("\r\n", "\n"));

function Change({ text }: { text: string }) {
  return [...text.matchAll(/[^\n]+\n?/g)].map(({ 0: line, index }) => (
    <span key={index} data-tone={changeTones[line.charAt(0)]}>
      {line}
    </span>
  ));
}
