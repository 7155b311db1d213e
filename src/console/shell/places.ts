import {
  Bot,
  Brain,
  CalendarClock,
  ChartColumn,
  Gauge,
  KeyRound,
  type LucideIcon,
  Webhook,
} from "lucide-react";
import type { ComponentType } from "react";
import type { GetCallerResponse } from "rota/client";
import { Agents } from "../agents/agents.js";
import { canManage, hasRole } from "../api/connection.js";
import { Keys } from "../keys/keys.js";
import { Memories } from "../memories/memories.js";
import { Overview } from "../overview/overview.js";
import { Schedules } from "../schedules/schedules.js";
import { Usage } from "../usage/usage.js";
import { Webhooks } from "../webhooks/webhooks.js";

/** A section of the console for running the service. The server must know its path too, in console-files.ts. */
export interface Place {
  path: string;
  name: string;
  icon: LucideIcon;
  keys: string;
  /** Draws every address under `path`. */
  page: ComponentType;
  isOpenTo(caller: GetCallerResponse): boolean;
}

const places: Place[] = [
  { path: "/overview", name: "Overview", icon: Gauge, keys: "g o", page: Overview, isOpenTo: hasRole },
  { path: "/agents", name: "Agents", icon: Bot, keys: "g e", page: Agents, isOpenTo: hasRole },
  {
    path: "/schedules",
    name: "Schedules",
    icon: CalendarClock,
    keys: "g c",
    page: Schedules,
    isOpenTo: hasRole,
  },
  { path: "/usage", name: "Usage", icon: ChartColumn, keys: "g u", page: Usage, isOpenTo: hasRole },
  { path: "/memories", name: "Memories", icon: Brain, keys: "g m", page: Memories, isOpenTo: hasRole },
  { path: "/webhooks", name: "Webhooks", icon: Webhook, keys: "g w", page: Webhooks, isOpenTo: canManage },
  { path: "/keys", name: "Keys", icon: KeyRound, keys: "g k", page: Keys, isOpenTo: canManage },
];

export const placesOf = (caller: GetCallerResponse) => places.filter((place) => place.isOpenTo(caller));
