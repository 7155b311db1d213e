import { randomUUID } from "node:crypto";
import type { Command } from "commander";
import { ConfigError } from "../../base/config-error.js";
import {
  type AgentVersion,
  AgentVersionSchema,
  ConnectError,
  errorDetail,
  type Rota,
} from "../../client/index.js";
import { nonEmpty } from "../common/arguments.js";
import { connect, deadline } from "../common/connect.js";
import { exitCodes } from "../common/exit.js";
import { collect, limitOption } from "../common/listing.js";
import { printDone, printList, printRecord, timeOf, type View } from "../output/print.js";
import { printable, visible } from "../output/printable.js";
import type { DefinitionFile } from "./definitions.js";

const view: View<typeof AgentVersionSchema> = {
  schema: AgentVersionSchema,
  plural: "versions",
  row: (version) => ({
    id: version.id,
    agent: version.agentId,
    state: version.published ? "published" : version.publishTime ? "was published" : "draft",
    created: timeOf(version.createTime),
    note: version.note,
  }),
  fields: (version) => view.row(version),
};

const filesHelp = "YAML or JSON: one agent's entry, in a file named for the agent, or several under agents";
const agentHelp = "the agent that a lone entry defines, or the only one to take from agents";

/** It checks definitions as the server does, so it is loaded only by the commands that read or show one. */
const definitions = () => import("./definitions.js");

export function addVersions(agents: Command): void {
  agents
    .command("push")
    .description("save each changed definition as a version, without publishing it")
    .argument("<file...>", filesHelp)
    .option("--agent <id>", agentHelp, nonEmpty)
    .option("--note <text>", "what changed")
    .option("--publish", "publish them too, once all are saved")
    .action(async (paths: string[], flags: { agent?: string; note?: string; publish?: true }) => {
      const { rota, json } = connect(agents);
      const pushed = [];
      for (const file of await (await definitions()).readDefinitions(paths, flags.agent))
        pushed.push(await push(rota, file, flags.note));
      for (const { version } of pushed) await checkRuleNames(rota, version);
      const versions = [];
      for (const { version, publishedId } of pushed)
        versions.push(
          flags.publish ? await publish(rota, version.agentId, version.id, publishedId) : version,
        );
      printList(view, versions, json);
    });

  agents
    .command("diff")
    .description("show how files differ from the published versions; exits 1 if they do")
    .argument("<file...>", filesHelp)
    .option("--agent <id>", agentHelp, nonEmpty)
    .option("--against <version>", "compare with this version", nonEmpty)
    .action(async (paths: string[], flags: { agent?: string; against?: string }) => {
      const { rota, json } = connect(agents);
      const diffs = [];
      for (const file of await (await definitions()).readDefinitions(paths, flags.agent)) {
        const versionId = flags.against ?? (await newest(rota, file.agentId, true))?.id ?? "";
        diffs.push({ agentId: file.agentId, versionId, diff: await diffOf(rota, file, versionId) });
      }
      const changed = diffs.filter(({ diff }) => diff);
      if (json) console.log(visible(JSON.stringify({ diffs: changed })));
      else if (changed.length === 0) console.error("No differences.");
      else for (const { diff } of changed) console.log(printable(diff));
      if (changed.length > 0) process.exitCode = exitCodes.failed;
    });

  addPublishing(agents);

  agents
    .command("versions [agent]")
    .description("list versions, newest first")
    .addOption(limitOption())
    .action(async (agentId: string | undefined, { limit }: { limit?: number }) => {
      const { rota, json } = connect(agents);
      const list = await collect(
        "versions",
        (page) => rota.agents.listAgentVersions({ agentId, ...page }, deadline),
        limit,
      );
      printList(view, list, json);
    });

  agents
    .command("pull <agent> [version]")
    .description("print a version's definition as YAML (default: the published one)")
    .action(async (agentId: string, given: string | undefined) => {
      const { rota, json } = connect(agents);
      const versionId = given ?? (await newest(rota, agentId, true))?.id;
      if (!versionId) throw new ConfigError(`error: ${agentId} has no published version`);
      const version = await read(rota, agentId, versionId);
      if (json) printRecord(view, version, json);
      else console.log(printable(await (await definitions()).asYaml(version.definitionJson)).trimEnd());
    });
}

function addPublishing(agents: Command): void {
  type Choice = (rota: Rota, agentId: string, publishedId: string) => Promise<string>;
  const add = (name: string, description: string, choose: Choice) =>
    agents
      .command(`${name} <agent> [version]`)
      .description(description)
      .option(
        "--expect <version>",
        "only if this version is the published one; give none to expect that none is",
        nonEmpty,
      )
      .action(async (agentId: string, given: string | undefined, { expect }: { expect?: string }) => {
        const { rota, json } = connect(agents);
        const publishedId = expect?.replace(/^none$/, "") ?? (await newest(rota, agentId, true))?.id ?? "";
        const versionId = given ?? (await choose(rota, agentId, publishedId));
        printRecord(view, await publish(rota, agentId, versionId, publishedId), json);
      });

  add("publish", "have new turns use a version (default: the newest)", async (rota, agentId) => {
    const version = await newest(rota, agentId, false);
    if (version) return version.id;
    throw new ConfigError(`error: ${agentId} has no version; save one with \`rota agents push\``);
  });
  add(
    "rollback",
    "publish an older version (default: the newest older one that was ever published)",
    async (rota, agentId, publishedId) => {
      const all = await collect("versions", (page) =>
        rota.agents.listAgentVersions({ agentId, ...page }, deadline),
      );
      const older = all.slice(all.findIndex(({ id }) => id === publishedId) + 1);
      const version = older.find(({ publishTime }) => publishTime);
      if (version) return version.id;
      throw new ConfigError(
        `error: no older version of ${agentId} was published; \`rota agents archive\` unpublishes it`,
      );
    },
  );

  agents
    .command("archive <agent>")
    .description("unpublish an agent's version, which leaves the configured agent of that id, if any")
    .action(async (agentId: string) => {
      const { rota, json } = connect(agents);
      await rota.agents.archiveAgent({ agentId }, deadline);
      printDone(`${agentId} has no published version.`, json);
    });
}

/** Saves a definition, unless it is that of the agent's newest version, so that pushing twice saves once. */
async function push(rota: Rota, file: DefinitionFile, note: string | undefined) {
  const { agentId, json: definitionJson, place } = file;
  const publishedId = (await newest(rota, agentId, true))?.id ?? "";
  const latest = await newest(rota, agentId, false);
  if (latest && !(await diffOf(rota, file, latest.id))) {
    console.error(visible(`${agentId} is unchanged.`));
    return { version: latest, publishedId };
  }
  const request = { requestId: randomUUID(), agentId, definitionJson, note };
  const { version } = await rota.agents
    .createAgentVersion(request, deadline)
    .catch(async (error: unknown) => {
      if (!(error instanceof ConnectError) || errorDetail(error)?.metadata.field !== "definition_json")
        throw error;
      throw new ConfigError((await definitions()).inPlace(error.rawMessage, place));
    });
  if (!version) throw new Error("The server sent no version");
  return { version, publishedId };
}

/** A rule for a misspelt tool protects nothing. Only the tool's server can tell, so a version is saved before this. */
async function checkRuleNames(rota: Rota, { id, agentId }: AgentVersion): Promise<void> {
  const { tools: rules = {} }: { tools?: object } = JSON.parse(
    (await read(rota, agentId, id)).definitionJson,
  );
  // A model knows a longer or an odder name by another, and a glob may be meant for tools to come.
  const named = Object.keys(rules).filter((name) => /^(?=[\w-]{1,64}$).+__/.test(name));
  if (named.length === 0) return;
  const { agent } = await rota.agents.getAgent({ agentId, agentVersionId: id }, deadline);
  const listed = agent?.tools.map(({ name }) => name) ?? [];
  const isOfListedServer = (name: string) =>
    listed.some((each) => each.startsWith(name.slice(0, name.indexOf("__") + 2)));
  const unknown = named.filter((name) => !listed.includes(name) && isOfListedServer(name));
  if (unknown.length > 0)
    throw new ConfigError(
      `error: ${agentId}: tools: no server lists ${unknown.join(", ")}. The version ${id} is saved, and nothing is published.`,
    );
}

async function publish(
  rota: Rota,
  agentId: string,
  versionId: string,
  expectedVersionId: string,
): Promise<AgentVersion> {
  await rota.agents.publishAgentVersion({ agentId, versionId, expectedVersionId }, deadline);
  return read(rota, agentId, versionId);
}

/** Returns a unified diff from a version, or from nothing, to a file. It is empty if they are the same. */
async function diffOf(
  rota: Rota,
  { agentId, json, place }: DefinitionFile,
  versionId: string,
): Promise<string> {
  const [{ asYaml }, { createTwoFilesPatch }] = await Promise.all([definitions(), import("diff")]);
  const before = await asYaml(versionId && (await read(rota, agentId, versionId)).definitionJson);
  const after = await asYaml(json);
  if (before === after) return "";
  const patch = createTwoFilesPatch(`${agentId} ${versionId || "(no version)"}`, place, before, after);
  return patch.slice(patch.indexOf("---")).trimEnd();
}

async function newest(rota: Rota, agentId: string, published: boolean): Promise<AgentVersion | undefined> {
  return (await rota.agents.listAgentVersions({ agentId, published, pageSize: 1 }, deadline)).versions[0];
}

async function read(rota: Rota, agentId: string, versionId: string): Promise<AgentVersion> {
  const { version } = await rota.agents.getAgentVersion({ agentId, versionId }, deadline);
  if (!version) throw new Error("The server sent no version");
  return version;
}
