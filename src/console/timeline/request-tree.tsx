/**
 * Shows a request's body as nested fields, with its text as it reads. It knows no provider's format, so nothing is left
 * out. Only what is unfolded is drawn, which keeps a body of megabytes quick.
 */
import { type Node, type ParseError, parseTree } from "jsonc-parser";
import { ChevronRight } from "lucide-react";
import { type ReactNode, useMemo, useState } from "react";
import { count, plural } from "../ui/format.js";
import { escapeInvisible } from "../ui/json.js";
import { LongText } from "./long-text.js";

const textCharacters = 2000;
/** A long list shows its start and its end, since the latest messages matter most. */
const firstItems = 5;
const lastItems = 45;
const moreItems = 200;
/** A list of up to this many items has them unfolded. */
const fewItems = 6;
const deepestUnfolded = 8;

/** The fields that say what an item is, and those that say nothing to a reader, in any of the formats. */
const namingFields = ["role", "name", "type"];
const opaqueFields = /^(role|name|type|id|.+_id|.*[sS]ignature|data)$/;

interface Props {
  json: string;
  node: Node;
  depth: number;
}

export function RequestTree({ json }: { json: string }) {
  const node = useMemo(() => treeOf(json), [json]);
  return (
    <div className="request-tree">
      {node ? <Value json={json} node={node} depth={0} /> : <LongText text={json} first={textCharacters} />}
    </div>
  );
}

function treeOf(json: string): Node | undefined {
  const errors: ParseError[] = [];
  try {
    const tree = parseTree(json, errors);
    return errors.length === 0 ? tree : undefined;
  } catch {
    // Nested too deeply for the parser.
    return undefined;
  }
}

function Value({ json, node, depth }: Props) {
  if (node.children?.length) return <Members json={json} node={node} depth={depth} />;
  // A number is shown as it was written, since parsing may round it.
  const isText = node.type === "string" && node.value !== "";
  const text = isText ? node.value : json.slice(node.offset, node.offset + node.length);
  return (
    <span data-type={isText ? "text" : "literal"}>
      <LongText text={text} first={textCharacters} />
    </span>
  );
}

function Members({ json, node, depth }: Props) {
  const [shownLast, setShownLast] = useState(lastItems);
  const members = node.children ?? [];
  const hidden = Math.max(0, members.length - firstItems - shownLast);
  const draw = (member: Node, index: number) => {
    const [key, value = member] = member.type === "property" ? (member.children ?? []) : [];
    const name = key ? escapeInvisible(key.value) : count(index + 1);
    const content = <Value json={json} node={value} depth={depth + 1} />;
    if (!value.children?.length)
      return (
        <div key={member.offset} className="request-field">
          <span className="muted">{name}</span> {content}
        </div>
      );
    const isWanted = key ? key.value !== "tools" : members.length <= fewItems || index === members.length - 1;
    const isTool = node.parent?.children?.[0]?.value === "tools";
    return (
      <Fold
        key={member.offset}
        name={name}
        node={value}
        isOpen={isWanted && !isTool && depth < deepestUnfolded}
      >
        {content}
      </Fold>
    );
  };
  const resumeAt = firstItems + hidden;
  return (
    <>
      {members.slice(0, firstItems).map(draw)}
      {hidden > 0 && (
        <button type="button" className="link" onClick={() => setShownLast(shownLast + moreItems)}>
          Show more ({count(hidden)} left out here)
        </button>
      )}
      {members.slice(resumeAt).map((member, index) => draw(member, resumeAt + index))}
    </>
  );
}

function Fold(props: { name: string; node: Node; isOpen: boolean; children: ReactNode }) {
  const { name, node, children } = props;
  const [isOpen, setIsOpen] = useState(props.isOpen);
  const label = node.type === "array" ? plural(node.children?.length ?? 0, "item") : labelOf(node);
  return (
    <details open={isOpen} onToggle={({ currentTarget }) => setIsOpen(currentTarget.open)}>
      <summary className="clip">
        <ChevronRight className="twist" /> <span className="muted">{name}</span> <b>{oneLine(label)}</b>{" "}
        {!isOpen && node.type === "object" && <span className="muted">{oneLine(previewOf(node, 0))}</span>}
      </summary>
      {isOpen && <div>{children}</div>}
    </details>
  );
}

const oneLine = (text = "") => escapeInvisible(text.slice(0, 160).replace(/\s+/g, " "));

const fieldOf = ({ children }: Node, name: string) =>
  children?.find((property) => property.children?.[0]?.value === name)?.children?.[1];

function labelOf(node: Node): string | undefined {
  const named = fieldOf(node, "function") ?? node;
  return namingFields.map((name) => fieldOf(named, name)).find((field) => field?.type === "string")?.value;
}

/** Returns the first text in a value that a person would want to read. */
function previewOf(node: Node, depth: number): string | undefined {
  if (node.type === "string") return node.value;
  const isField = node.type === "property";
  if (depth > 2 * deepestUnfolded || (isField && opaqueFields.test(node.children?.[0]?.value)))
    return undefined;
  for (const child of node.children?.slice(isField ? 1 : 0, fewItems) ?? []) {
    const text = previewOf(child, depth + 1);
    if (text) return text;
  }
  return undefined;
}
