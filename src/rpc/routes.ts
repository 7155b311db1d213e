import type { Logger } from "pino";
import {
  AgentService,
  ApprovalService,
  ArtifactService,
  EventService,
  LibraryService,
  OperatorService,
  SessionService,
  TurnService,
} from "../contract.js";
import { agentService } from "./agent-service.js";
import { approvalService } from "./approval-service.js";
import { artifactService } from "./artifact-service.js";
import type { Backend } from "./backend.js";
import { eventService } from "./event-service.js";
import { libraryService } from "./library-service.js";
import { operatorService } from "./operator-service.js";
import { type Route, routesOf } from "./route.js";
import { sessionService } from "./session-service.js";
import { turnService } from "./turn-service.js";

export function allRoutes(backend: Backend, log: Logger): Route[] {
  return [
    ...routesOf(SessionService, sessionService(backend), log),
    ...routesOf(TurnService, turnService(backend), log),
    ...routesOf(ApprovalService, approvalService(backend), log),
    ...routesOf(EventService, eventService(backend), log),
    ...routesOf(AgentService, agentService(backend), log),
    ...routesOf(ArtifactService, artifactService(backend), log),
    ...routesOf(LibraryService, libraryService(backend), log),
    ...routesOf(OperatorService, operatorService(backend), log),
  ];
}
