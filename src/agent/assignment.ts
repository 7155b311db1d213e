import { durationMs } from "@bufbuild/protobuf/wkt";
import { toolMatcher } from "../config/tool-pattern.js";
import type { CallerTool, Session, TurnSettings } from "../contract.js";
import type { ActiveTurn, Head } from "../session/head.js";
import type { Queries } from "../store/database.js";
import { getSession } from "../store/sessions.js";
import { getTurn } from "../store/turns.js";
import type { ToolFacts } from "../tools/tool.js";
import type { Agent, Catalog, ConfiguredModel, Current } from "./catalog.js";
import type { Definition } from "./definition.js";
import type { Tools } from "./toolbox.js";

/** An agent as it applies to one turn: with the caller's settings and tools, and its ancestors' rules. */
export interface Assignment {
  readonly definition: Definition;
  readonly instructions: string;
  readonly models: readonly ConfiguredModel[];
  readonly temperature?: number;
  readonly outputSchema?: Record<string, unknown>;
  readonly context?: Record<string, unknown>;
  readonly state?: Record<string, unknown>;
  readonly userId: string;
  readonly projectId: string;
  /** Whether its children would still be within the root's `maxDepth`. */
  readonly mayDelegate: boolean;
  /** The agents that it might delegate or hand over to. */
  readonly colleagues: ReadonlyMap<string, Current>;
  tools(): Promise<Tools>;
}

/** Or the id of an agent that the turn needs and that is no longer configured. A plain turn costs no read. */
export async function assign(
  catalog: Catalog,
  queries: Queries,
  head: Head,
  turn: ActiveTurn,
): Promise<Assignment | string> {
  const agent = await catalog.agent(turn);
  if (!agent) return turn.agentId;
  const ancestors: Agent[] = [];
  for (const pin of turn.ancestors ?? []) {
    const ancestor = await catalog.agent(pin);
    if (!ancestor) return pin.agentId;
    ancestors.push(ancestor);
  }
  const { definition } = agent;
  const needsSession = head.hasSetup || definition.delegates.length > 0;
  const session = needsSession ? (await getSession(queries, head.tenant, head.sessionId)).session : undefined;
  const settings = turn.hasSettings ? (await getTurn(queries, head.tenant, turn.id)).settings : undefined;
  // Overrides were allowed by the agent that accepted the turn, and not by one that it hands over to.
  const overrides = turn.handedOver ? undefined : settings?.overrides;
  const chosen = catalog.models.get(overrides?.model ?? "");
  const extras = callerToolsOf(session, definition);

  return {
    definition,
    instructions: overrides?.instructions || definition.instructions,
    models: chosen ? [chosen, ...agent.models.slice(1)] : agent.models,
    temperature: overrides?.temperature,
    outputSchema: parse(settings?.outputSchemaJson) ?? definition.outputSchema,
    ...toolData(session, settings),
    userId: head.userId,
    projectId: session?.projectId ?? "",
    mayDelegate: ancestors.length < (ancestors[0] ?? agent).definition.maxDepth,
    colleagues: catalog.current,
    async tools() {
      const tools = await agent.toolbox.tools();
      return extras.length > 0 || ancestors.length > 0
        ? agent.toolbox.adapt(tools, extras, ancestors)
        : tools;
    },
  };
}

function toolData(session: Session | undefined, settings: TurnSettings | undefined) {
  return { context: parse(settings?.contextJson), state: parse(settings?.stateJson || session?.stateJson) };
}

function callerToolsOf(session: Session | undefined, { callerTools }: Definition): ToolFacts[] {
  const isAllowed = ({ name }: CallerTool) =>
    callerTools?.some((pattern) => toolMatcher(pattern)(name)) ?? true;
  return (session?.tools ?? [])
    .filter(isAllowed)
    .map(({ name, description, inputSchemaJson, timeout, retrySafe }) => ({
      name,
      description,
      inputSchema: parse(inputSchemaJson) ?? { type: "object" },
      origin: "caller",
      hints: { readOnly: false, idempotent: retrySafe, timeoutMs: timeout && durationMs(timeout) },
    }));
}

function parse(json: string | undefined): Record<string, unknown> | undefined {
  return json ? JSON.parse(json) : undefined;
}
