import { parse, printParseErrorCode, visit } from "jsonc-parser";
import { ConfigError } from "../../base/config-error.js";
import { limits } from "../../base/limits.js";
import { readTextFile } from "../../config/reading/text-file.js";

const lenient = { allowTrailingComma: true };

/** Reads JSON that may have comments and trailing commas. An error gives the position, never the text. */
export async function readJsonFile(path: string, maxBytes: number = limits.configBytes): Promise<unknown> {
  const text = await readTextFile(path, maxBytes);
  const refuse = (problem: string, line: number, column: number) => {
    throw new ConfigError(`${path}: line ${line + 1}, column ${column + 1}: ${problem}`);
  };
  if (text.startsWith("```"))
    refuse("expected JSON, got a Markdown fence; remove the lines of backticks", 0, 0);
  const keys: Set<string>[] = [];
  visit(
    text,
    {
      onObjectBegin: () => void keys.push(new Set()),
      onObjectEnd: () => void keys.pop(),
      onObjectProperty(key, _offset, _length, line, column) {
        if (keys.at(-1)?.has(key)) refuse("duplicate key", line, column);
        keys.at(-1)?.add(key);
      },
      onError: (code, _offset, _length, line, column) =>
        refuse(
          printParseErrorCode(code)
            .replace(/\B[A-Z]/g, " $&")
            .toLowerCase(),
          line,
          column,
        ),
    },
    lenient,
  );
  return parse(text, [], lenient);
}
