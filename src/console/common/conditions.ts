const comparisons: Record<string, string> = {
  ">": "is over",
  ">=": "is at least",
  "<": "is under",
  "<=": "is at most",
  "==": "is",
  "!=": "is not",
};

/** Returns a condition in words if it has one of a few common forms, or is a list of such with one kind of joint. */
export function inWords(condition: string): string | undefined {
  const [joint, word] = condition.includes("||") ? ["||", ", or "] : ["&&", " and "];
  const parts = condition.split(joint).map(partInWords);
  return parts.includes(undefined) ? undefined : parts.join(word);
}

function partInWords(condition: string): string | undefined {
  const source = condition.trim();
  const [, name, operator = "", value] =
    /^args\.(\w+) *([<>]=?|[=!]=) *(-?\d+(?:\.\d+)?|true|false|'[\w .@-]*'|"[\w .@-]*")$/.exec(source) ?? [];
  if (name) return `the argument ${name} ${comparisons[operator]} ${value}`;
  const [, , group] = /^(['"])([\w .@-]+)\1 in approver\.groups$/.exec(source) ?? [];
  if (group) return `the approver is in the group ${group}`;
  return source === "approver.id != userId" ? "the approver is not the session's own user" : undefined;
}
