import { limitsOf } from "../config/limits.js";
import type { Config } from "../config/schema.js";
import type { Caps } from "../store/lanes.js";

/** None if the configuration caps nothing, so that claims then count nothing. */
export function capsOf(config: Config): Caps | undefined {
  const agents = new Map(Object.entries(config.agents).map(([id, { runningTurns }]) => [id, runningTurns]));
  const tenants = [config.limits, ...Object.values(config.tenants)].map(({ runningTurns }) => runningTurns);
  if ([...agents.values(), ...tenants].every((cap) => cap === undefined)) return undefined;
  return { tenant: (name) => limitsOf(config, name).runningTurns, agent: (id) => agents.get(id) };
}
