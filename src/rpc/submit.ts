import { create } from "@bufbuild/protobuf";
import { v7 as newId } from "uuid";
import {
  BusyPolicySchema,
  NewSessionSchema,
  type RunTurnRequest,
  type SubmitTurnRequest,
  SubmitTurnRequestSchema,
} from "../contract.js";
import type { FromCaller } from "../store/submission.js";
import type { Backend } from "./backend.js";
import { requestRecord } from "./request-id.js";
import {
  checkEnum,
  checkId,
  checkInput,
  checkLabels,
  checkName,
  checkNewSession,
  invalid,
} from "./validate.js";

/** The checked submission for SubmitTurn or RunTurn. */
export function turnSubmission(
  { catalog }: Backend,
  tenant: string,
  request: SubmitTurnRequest | RunTurnRequest,
): FromCaller {
  const { agentId, input, labels, priority, ifBusy } = request;
  checkName("agent_id", agentId);
  checkInput(input);
  checkLabels("labels", labels);
  checkEnum("if_busy", BusyPolicySchema, [ifBusy]);
  if (request.sessionId && request.newSession)
    throw invalid("new_session", "cannot be given with session_id");

  let session: FromCaller["create"];
  if (!request.sessionId) {
    session = request.newSession ?? create(NewSessionSchema);
    checkNewSession("new_session.", session);
    session = { ...session, agentId: session.agentId || agentId || catalog.defaultId };
  }
  const sessionId = session ? newId() : checkId("session", request.sessionId);
  const turnId = newId();
  const asSubmitTurn = { ...request, $typeName: SubmitTurnRequestSchema.typeName };
  return {
    tenant,
    sessionId,
    create: session,
    command: {
      type: "submitTurn",
      turnId,
      agentId,
      revisions: catalog.revisions,
      input,
      labels,
      priority,
      ifBusy,
    },
    request: requestRecord(SubmitTurnRequestSchema, asSubmitTurn, turnId),
  };
}
