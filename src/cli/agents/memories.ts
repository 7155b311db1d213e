import { type Command, Option } from "commander";
import { MemorySchema, MemoryScope, MemoryScopeSchema, MemoryStatusSchema } from "../../client/index.js";
import { integer, nonEmpty, repeated } from "../common/arguments.js";
import { clientCommand, connect, deadline } from "../common/connect.js";
import { collect, listCommand } from "../common/listing.js";
import { enumName, printDone, printList, printRecord, timeOf, type View } from "../output/print.js";

const view: View<typeof MemorySchema> = {
  schema: MemorySchema,
  plural: "memories",
  row: (memory) => ({
    id: memory.id,
    scope: `${enumName(MemoryScopeSchema, memory.scope)} ${memory.scopeId}`.trim(),
    status: enumName(MemoryStatusSchema, memory.status),
    content: memory.content,
  }),
  fields: (memory) => ({
    ...view.row(memory),
    kind: memory.kind,
    tags: memory.tags.join(", "),
    created: timeOf(memory.createTime),
  }),
};

const scopeFlags = {
  session: MemoryScope.SESSION,
  agent: MemoryScope.AGENT,
  user: MemoryScope.USER,
  project: MemoryScope.PROJECT,
  shared: MemoryScope.TENANT,
};

type Flags = Partial<Record<keyof typeof scopeFlags, string | true>> & {
  limit?: number;
  kind?: string;
  tag?: string[];
};

export function addMemories(program: Command): void {
  const memories = clientCommand(program, "memories", "list, add, recall and remove memories");

  addScopeFlags(listCommand(memories, "list memories, newest first")).action(async (flags: Flags) => {
    const { rota, json } = connect(memories);
    const list = (page: object) => rota.memory.listMemories({ ...scopeOf(flags), ...page }, deadline);
    printList(view, await collect("memories", list, flags.limit), json);
  });

  addScopeFlags(memories.command("add <text...>").description("store a memory"))
    .option("--kind <kind>", "what kind of memory it is (default: fact)", nonEmpty)
    .option("--tag <tag>", "a tag for it; may be repeated", repeated)
    .action(async (words: string[], flags: Flags, command: Command) => {
      const { rota, json } = connect(memories);
      const request = {
        ...requiredScope(flags, command),
        content: words.join(" "),
        kind: flags.kind,
        tags: flags.tag,
      };
      printRecord(view, (await rota.memory.memorize(request, deadline)).memory, json);
    });

  addScopeFlags(memories.command("recall <text...>").description("find the memories that best fit a text"))
    .option("--limit <count>", "at most this many (default: 8)", integer(1, 100))
    .action(async (words: string[], flags: Flags, command: Command) => {
      const { rota, json } = connect(memories);
      const request = { ...requiredScope(flags, command), query: words.join(" "), maxMemories: flags.limit };
      const found = await rota.memory.recall(request, deadline);
      for (const name of found.unavailable) console.error(`Without ${name}, which did not answer.`);
      printList(view, found.memories, json);
    });

  memories
    .command("delete <id>")
    .description("remove a memory")
    .action(async (memoryId: string) => {
      const { rota, json } = connect(memories);
      await rota.memory.deleteMemory({ memoryId }, deadline);
      printDone(`Deleted ${memoryId}.`, json);
    });

  memories
    .command("erase <user>")
    .description("remove a user's memories, and those that came from the user's sessions")
    .action(async (userId: string) => {
      const { rota, json } = connect(memories);
      const { erasedCount } = await rota.memory.eraseUserMemories({ userId }, deadline);
      if (json) console.log(JSON.stringify({ erasedCount: String(erasedCount) }));
      else console.error(`Erased ${erasedCount}.`);
    });
}

function addScopeFlags(command: Command): Command {
  const names = Object.keys(scopeFlags);
  for (const name of names) {
    const option =
      name === "shared"
        ? new Option("--shared", "the whole tenant's scope")
        : new Option(`--${name} <id>`, `that ${name}'s scope`).argParser(nonEmpty);
    command.addOption(option.conflicts(names.filter((other) => other !== name)));
  }
  return command;
}

function scopeOf(flags: Flags): { scope: MemoryScope; scopeId: string } | undefined {
  for (const [name, scope] of Object.entries(scopeFlags)) {
    const id = flags[name as keyof typeof scopeFlags];
    if (id) return { scope, scopeId: id === true ? "" : id };
  }
  return undefined;
}

function requiredScope(flags: Flags, command: Command) {
  return (
    scopeOf(flags) ??
    command.error("error: say whose, with --session, --agent, --user, --project or --shared")
  );
}
