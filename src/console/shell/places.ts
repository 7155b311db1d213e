import { Gauge, type LucideIcon } from "lucide-react";
import type { ComponentType } from "react";
import type { GetCallerResponse } from "rota/client";
import { hasRole } from "../api/connection.js";
import { Overview } from "../overview/overview.js";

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
];

export const placesOf = (caller: GetCallerResponse) => places.filter((place) => place.isOpenTo(caller));
