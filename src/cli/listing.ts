import type { DescEnum } from "@bufbuild/protobuf";
import { type Command, InvalidArgumentError, Option } from "commander";
import { integer } from "./arguments.js";
import { nameOf } from "./output.js";

/** The `list` of a noun, which is also what the bare noun does. */
export function listCommand(noun: Command, description: string): Command {
  return noun
    .command("list", { isDefault: true })
    .description(description)
    .option("--limit <count>", "at most this many (default: all)", integer(1));
}

/** `--state`, repeated or with commas, as values of the enum. */
export function stateOption(schema: DescEnum): Option {
  const states = new Map(schema.values.slice(1).map(({ number }) => [nameOf(schema, number), number]));
  const names = [...states.keys()].join(", ");
  const parse = (name: string) => {
    const state = states.get(name.trim().toLowerCase());
    if (state === undefined) throw new InvalidArgumentError(`Expected one of ${names}.`);
    return state;
  };
  return new Option("--state <states>", `only in these states: ${names}`).argParser<number[] | undefined>(
    (text, earlier = []) => [...earlier, ...text.split(",").map(parse)],
  );
}

/** The items under `key` of every page, up to `limit`. */
export async function collect<Key extends string, Page extends Record<Key, unknown[]>>(
  key: Key,
  list: (page: { pageSize: number; pageToken: string }) => Promise<Page & { nextPageToken: string }>,
  limit = Number.POSITIVE_INFINITY,
): Promise<Page[Key][number][]> {
  const items: Page[Key][number][] = [];
  let pageToken = "";
  do {
    const page = await list({ pageSize: Math.min(limit - items.length, 1000), pageToken });
    items.push(...page[key]);
    pageToken = page.nextPageToken;
  } while (pageToken && items.length < limit);
  return items;
}
