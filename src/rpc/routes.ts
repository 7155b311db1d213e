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
import { agentService } from "./agents/agent-service.js";
import type { Backend } from "./backend.js";
import { eventService } from "./events/event-service.js";
import { evidenceService } from "./evidence/evidence-service.js";
import { artifactService } from "./files/artifact-service.js";
import { libraryService } from "./files/library-service.js";
import { Gate } from "./gate/gate.js";
import { memoryService } from "./memory/memory-service.js";
import { operatorService } from "./operator/operator-service.js";
import { type Route, routesOf } from "./route.js";
import { approvalService } from "./sessions/approval-service.js";
import { sessionService } from "./sessions/session-service.js";
import { turnService } from "./sessions/turn-service.js";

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
