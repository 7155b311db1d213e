import { createContext, use } from "react";
import {
  Code,
  ConnectError,
  createRota,
  type GetCallerResponse,
  OriginKind,
  type Rota,
  type Session,
} from "rota/client";
import { Activity } from "./activity.js";
import { Changes } from "./changes.js";
import { tenantIn } from "./tenant.js";

/** A connection to the server under one credential. */
export interface Connection {
  rota: Rota;
  caller: GetCallerResponse;
  activity: Activity;
  changes: Changes;
}

/** Connects for the tenant that the address names or, if the credential may not act for that one, for its own. */
export async function connect(secret: string | (() => Promise<string>)): Promise<Connection> {
  const connectFor = async (tenant?: string) => {
    const rota = createRota({ url: location.origin, apiKey: secret, tenant });
    const caller = await rota.operator.getCaller({}, { timeoutMs: 15_000 });
    const activity = new Activity(rota, `rota/${caller.tenant}/${caller.credentialId}`);
    return { rota, caller, activity, changes: new Changes(rota, activity) };
  };
  const named = tenantIn(location.pathname);
  return connectFor(named).catch((error: unknown) => {
    if (named && ConnectError.from(error).code === Code.PermissionDenied) return connectFor();
    throw error;
  });
}

export const isSignedOut = (error: unknown) => ConnectError.from(error).code === Code.Unauthenticated;

export const ConnectionContext = createContext<(Connection & { signOut(): void }) | undefined>(undefined);

export function useConnection() {
  const connection = use(ConnectionContext);
  if (!connection) throw new Error("There is no connection outside the gate.");
  return connection;
}

/** True for a child session if the token may not see tool payloads, which a child's text and files count as. */
export const hidesContent = ({ grant }: GetCallerResponse, { origin }: Session) =>
  grant?.showToolPayloads === false &&
  (origin?.kind === OriginKind.DELEGATION || origin?.copiesChild === true);

/** True if the caller may create sessions. A token that is bound to its sessions may not. */
export const canCreate = ({ canRun, grant }: GetCallerResponse) => canRun && grant?.userId !== "";

/** True for a key, or a JWT with a role. A token has a grant in its place, and sees only its own sessions. */
export const hasRole = ({ grant }: GetCallerResponse) => !grant;

/** True if the caller may manage its tenant's agents, keys and webhooks. */
export const canManage = (caller: GetCallerResponse) => hasRole(caller) && caller.canRun && caller.canApprove;

/** True for somebody who decides and does nothing else. They are offered the inbox alone, though links still open. */
export const onlyApproves = ({ canApprove, canRun }: GetCallerResponse) => canApprove && !canRun;
