import { durationMs } from "@bufbuild/protobuf/wkt";
import type { CallerTool, EvaluationBundle, Session } from "../../../base/contract.js";
import type { CallersServer } from "../../../config/sections/mcp-servers.js";
import type { SessionConfig } from "../../../config/session/session.js";
import { toolMatcher } from "../../../config/values/tool-pattern.js";
import type { Queries } from "../../../engine/db/database.js";
import { getSession } from "../../../engine/log/queries/sessions.js";
import { getTurn } from "../../../engine/log/queries/turns.js";
import type { UpdateAgent } from "../../../engine/session/commands/bookings.js";
import type { ActiveTurn, Head } from "../../../engine/session/state/head.js";
import { formerAgentsOf, isBackground } from "../../../engine/session/state/head.js";
import type { Agent, ConfiguredAgent, ConfiguredModel } from "../../catalog/agent.js";
import type { Catalog } from "../../catalog/catalog.js";
import type { Catalogs } from "../../catalog/catalogs.js";
import type { Definition } from "../../catalog/definition.js";
import { isOwnLoop } from "../../models/run.js";
import type { SessionFiles } from "../../session-files.js";
import { policyOf } from "../../tools/layered-policy.js";
import type { SessionServers } from "../../tools/mcp/session-servers.js";
import { ownLoopTools, withOwnLoopRules } from "../../tools/own-loop.js";
import { withSearch } from "../../tools/search.js";
import type { ToolFacts } from "../../tools/tool.js";
import { ownerOf } from "../../tools/tool.js";
import { type Tools, toolsIn } from "../../tools/toolbox.js";
import type { Assignment } from "./assignment.js";
import { readRecording, replaying, standIns } from "./recording.js";
import { replacedEffects } from "./replaced-effects.js";
import type { TurnHook } from "./turn-hooks.js";

type Assigned =
  | { readonly kind: "assigned"; readonly assignment: Assignment }
  /** The turn has done nothing yet, and must first take this revision of its agent. */
  | { readonly kind: "outdated"; readonly pin: UpdateAgent["pin"] }
  /** The turn needs an agent that this node lacks or, if `isConfigured`, has in a form that the turn cannot use. */
  | { readonly kind: "missingAgent"; readonly agentId: string; readonly isConfigured: boolean };

type RuleSource = Pick<Agent, "inherit">;

/** Works out how its tenant's catalog applies to one turn. A turn with no special settings needs no read of its own. */
export class Assigner {
  constructor(
    private readonly catalogs: Catalogs,
    private readonly queries: Queries,
    private readonly files: SessionFiles,
    private readonly hooks: readonly TurnHook[],
    private readonly openServers: (
      sessionId: string,
      servers: Record<string, CallersServer>,
    ) => SessionServers,
    private readonly retiredTool: Assignment["retiredTool"],
  ) {}

  async assign(head: Head, turn: ActiveTurn): Promise<Assigned> {
    const { queries } = this;
    const catalog = await this.catalogs.of(head.tenant);
    const missing = (agentId: string): Assigned => ({
      kind: "missingAgent",
      agentId,
      isConfigured: catalog.agents.has(agentId),
    });
    const pin = newerPin(catalog, head, turn);
    if (pin) return { kind: "outdated", pin };
    const agent = await this.catalogs.pinned(catalog, head.tenant, turn);
    if (!agent) return missing(turn.agentId);
    const ancestors: Agent[] = [];
    for (const each of turn.ancestors ?? []) {
      const ancestor = await this.catalogs.pinned(catalog, head.tenant, each);
      if (!ancestor) return missing(each.agentId);
      ancestors.push(ancestor);
    }
    const { definition } = agent;
    const formerIds = [
      ...formerAgentsOf(head),
      ...(turn.ancestors ?? []).flatMap((each) => each.formerAgentIds ?? []),
    ];
    const ruleSources = [
      ...ancestors,
      ...formerIds.flatMap((id) => denialsOf(catalog.agents.get(id) ?? catalog.configured(id))),
    ];

    // A background call is made with the tools and servers of the session that it is for.
    const parentId = isBackground(turn) ? turn.ancestors?.at(-1)?.sessionId : undefined;
    const startsChildren = definition.delegates.length > 0 || hasBackgroundRule(definition);
    const needsSession = head.hasSetup || startsChildren || parentId;
    const session = needsSession
      ? (await getSession(queries, head.tenant, parentId ?? head.sessionId)).session
      : undefined;
    const settings = turn.hasSettings ? (await getTurn(queries, head.tenant, turn.id)).settings : undefined;
    const rootId = turn.ancestors?.[0]?.turnId;
    const root = rootId ? (await getTurn(queries, head.tenant, rootId)).settings : settings;
    const replacedIds = [
      turn.replaces,
      ...(turn.ancestors ?? []).map((each) => each.replaceTurnId),
      ...(root?.leftTurnIds ?? []),
    ];
    // Overrides were allowed by the agent that accepted the turn, and not by one that it hands over to.
    const overrides = turn.handedOver ? undefined : settings?.overrides;
    const config = catalog.sessionConfig(session?.config);
    // Likewise, a session's model and instructions are for the agent that it began with.
    const own = turn.agentId === head.entryAgentId ? config : undefined;
    const named = catalog.models.get(overrides?.model || (own?.model ?? ""));
    // A cost limit may have been added after the session chose its model, and cannot be enforced without prices.
    const chosen = named?.prices || !turn.budget.cost ? named : undefined;
    const replay = settings?.replay;
    const recording = replay && (await readRecording(this.files, head.tenant, replay));
    const recorded = replay?.liveTools ? undefined : recording;
    // A remote agent runs its tools itself, where no recording can answer for them.
    if (recorded && definition.remote) return missing(turn.agentId);

    const models = distinct(chosen ? [chosen, ...agent.models.slice(1)] : agent.models);
    const assignment: Assignment = {
      agentId: turn.agentId,
      isCurrent: async () => (await this.catalogs.of(head.tenant)) === catalog,
      definition,
      instructions: overrides?.instructions || (own?.system ?? definition.instructions),
      models,
      temperature: overrides?.temperature,
      outputSchema: parse(settings?.outputSchemaJson) ?? definition.outputSchema,
      context: parse(settings?.contextJson),
      state: parse(settings?.stateJson || (parentId ? "" : session?.stateJson)),
      directCall: settings?.toolCall,
      turnTools: settings?.tools ?? [],
      isBackground: parentId !== undefined,
      mayDetach: !head.isChild && !settings?.toolCall,
      recording,
      isRecorded: recorded !== undefined,
      hasProviderTools: recorded === undefined,
      replacedEffects: await replacedEffects(queries, head.tenant, replacedIds),
      userId: head.userId,
      projectId: session?.projectId ?? "",
      mayDelegate:
        (turn.ancestors ?? []).filter(({ background }) => !background).length <
        (ancestors[0] ?? agent).definition.maxDepth,
      targetAgents: catalog.agents,
      retiredTool: this.retiredTool,
      ...this.#toolsOf(
        catalog,
        agent,
        ruleSources,
        session,
        config,
        recorded,
        models.some(isOwnLoop),
        settings?.tools,
      ),
    };
    if (settings?.withoutTools) return { kind: "assigned", assignment: withoutTools(assignment) };
    return { kind: "assigned", assignment: recorded ? replaying(queries, assignment, recorded) : assignment };
  }

  #toolsOf(
    catalog: Catalog,
    { definition, toolbox }: Agent,
    ruleSources: readonly RuleSource[],
    session: Session | undefined,
    config: SessionConfig,
    recorded: EvaluationBundle | undefined,
    hasOwnLoop: boolean,
    turnTools: readonly CallerTool[] | undefined,
  ): Pick<Assignment, "tools" | "holdServers" | "close"> {
    const isAllowed = ({ name }: ToolFacts) =>
      definition.callerTools?.some((pattern) => toolMatcher(pattern)(name)) ?? true;
    const declared = declaredTools(session?.tools, turnTools).map(callerTool);
    // Skip a name that the operator has since given to a server, or it would get that server's rules.
    const own = Object.entries(config.mcpServers ?? {}).filter(([name]) => !catalog.servers.has(name));
    const servers =
      session && own.length > 0 ? this.openServers(session.id, Object.fromEntries(own)) : undefined;
    let release: (() => void) | undefined;
    return {
      tools: async (head, retired) => {
        const [listed, listings] = await Promise.all([toolbox.tools(ownerOf(head)), servers?.list()]);
        // A call that goes on through a retired server does not wait for the one that has taken its name.
        const tools = retired ? { ...listed, awaited: undefined, unreachable: new Map() } : listed;
        const view = { head, config: session?.config && config, definition, tools };
        const fromFeatures = this.hooks.flatMap((hook) => hook.sessionTools?.(view) ?? []);
        const added = [
          ...(recorded ? standIns(recorded, tools.unreachable) : []),
          ...fromFeatures.flatMap((each) => each.added ?? []),
          ...[...declared, ...toolsIn(listings ?? [])].filter(isAllowed),
        ];
        const replacing = [
          ...fromFeatures.flatMap((each) => each.replacing ?? []),
          ...(retired ? [retired] : []),
          ...(hasOwnLoop ? ownLoopTools : []),
        ];
        const isPlain = added.length + replacing.length + ruleSources.length === 0 && !listings;
        const all = isPlain ? tools : toolbox.adapt(tools, { added, replacing, listings }, ruleSources);
        return withSearch(hasOwnLoop ? withOwnLoopRules(all) : all, head.loadedTools, definition.maxTools);
      },
      holdServers() {
        release ??= toolbox.hold();
      },
      async close() {
        release?.();
        await servers?.close();
      },
    };
  }
}

const noTools: Tools = { byName: new Map(), offered: [], unreachable: new Map(), instructions: new Map() };

/** Leaves a turn nothing to act with. An agent that another service runs is reached by a tool, so it is not run. */
function withoutTools(assignment: Assignment): Assignment {
  const { definition } = assignment;
  const memory = definition.memory && { ...definition.memory, form: false, mem0: false };
  // An agent with its own loop has tools of its own, so a fallback answers for it if there is one.
  const plain = assignment.models.filter((model) => !isOwnLoop(model));
  return {
    ...assignment,
    definition: { ...definition, memory, planMode: false },
    models: plain.length > 0 ? plain : assignment.models,
    hasProviderTools: false,
    tools: async () => noTools,
  };
}

/** A prompt or a rule that was changed last week must hold for a turn that was booked before that. */
function newerPin({ agents }: Catalog, head: Head, turn: ActiveTurn): UpdateAgent["pin"] | undefined {
  if (!turn.takesLatest || turn.handedOver || turn.steps + turn.calls.length > 0) return undefined;
  const latest = agents.get(turn.takesLatest === "session" ? head.agentId : turn.agentId);
  if (!latest || (latest.id === turn.agentId && latest.revision === turn.agentRevision)) return undefined;
  return { agentId: latest.id, agentRevision: latest.revision, agentVersionId: latest.versionId ?? "" };
}

function hasBackgroundRule({ rules, overlay }: Definition): boolean {
  return [...rules, ...(overlay?.rules ?? [])].some(([, { background }]) => background);
}

/** Returns the deny rules of an agent that handed the session over. They apply while it is still configured. */
function denialsOf(former: ConfiguredAgent | undefined): RuleSource[] {
  const policy = former && policyOf(former.definition);
  return policy ? [{ inherit: (rule, tool) => policy.handOver(rule, tool) }] : [];
}

/** Removes duplicates, because a turn identifies its current model by name. */
function distinct(models: readonly ConfiguredModel[]): ConfiguredModel[] {
  return models.filter(({ name }, index) => models.findIndex((other) => other.name === name) === index);
}

/** The session's declaration of a name wins, so that a turn cannot drop the approval that it asks for. */
export function declaredTools(
  ofSession: readonly CallerTool[] = [],
  ofTurn: readonly CallerTool[] = [],
): CallerTool[] {
  return [...ofSession, ...ofTurn.filter(({ name }) => !ofSession.some((own) => own.name === name))];
}

export function callerTool({
  name,
  description,
  inputSchemaJson,
  timeout,
  retrySafe,
  needsApproval,
}: CallerTool): ToolFacts {
  return {
    name,
    description,
    inputSchema: parse(inputSchemaJson) ?? { type: "object" },
    origin: "caller",
    hints: {
      readOnly: false,
      idempotent: retrySafe,
      needsApproval,
      timeoutMs: timeout && durationMs(timeout),
    },
  };
}

function parse(json: string | undefined): Record<string, unknown> | undefined {
  return json ? JSON.parse(json) : undefined;
}
