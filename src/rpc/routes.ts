import {
  AgentService,
  ApprovalService,
  ArtifactService,
  EventService,
  EvidenceService,
  LibraryService,
  MemoryService,
  OperatorService,
  SessionService,
  TurnService,
} from "../contract.js";
import { agentService } from "./agent-service.js";
import { approvalService } from "./approval-service.js";
import { artifactService } from "./artifact-service.js";
import type { Backend } from "./backend.js";
import { eventService } from "./event-service.js";
import { evidenceService } from "./evidence-service.js";
import { Gate } from "./gate.js";
import { libraryService } from "./library-service.js";
import { memoryService } from "./memory-service.js";
import { operatorService } from "./operator-service.js";
import { type Route, routesOf } from "./route.js";
import { sessionService } from "./session-service.js";
import { turnService } from "./turn-service.js";

export function allRoutes(backend: Backend): Route[] {
  const wrapping = { ...backend, gate: new Gate(backend.credentials, backend.throttle) };
  return [
    ...routesOf(SessionService, sessionService(backend), wrapping),
    ...routesOf(TurnService, turnService(backend), wrapping),
    ...routesOf(ApprovalService, approvalService(backend), wrapping),
    ...routesOf(EventService, eventService(backend), wrapping),
    ...routesOf(AgentService, agentService(backend), wrapping),
    ...routesOf(ArtifactService, artifactService(backend), wrapping),
    ...routesOf(LibraryService, libraryService(backend), wrapping),
    ...routesOf(MemoryService, memoryService(backend), wrapping),
    ...routesOf(EvidenceService, evidenceService(backend), wrapping),
    ...routesOf(OperatorService, operatorService(backend), wrapping),
  ];
}
