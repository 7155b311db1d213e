import { MutationCache, QueryCache, QueryClient, QueryClientProvider } from "@tanstack/react-query";
import { type ReactNode, useCallback, useEffect, useMemo, useState } from "react";
import { type ConsoleIssuer, errorDetail } from "rota/client";
import { type Connection, ConnectionContext, connect, isSignedOut } from "../api/connection.js";
import { keepFresh } from "../api/keep-fresh.js";
import { Failed, Loading, messageOf } from "../ui/states.js";
import { forgetCredential, onForgotten, storedCredential } from "./credential.js";
import { listIssuers } from "./oidc/authorization.js";
import { IssuerSession } from "./oidc/issuer-session.js";
import { SignInAgain } from "./oidc/sign-in-again.js";
import { markSignedOut, onSignedOut, storedProblem, storedTokens } from "./oidc/stored.js";
import { admitPerson, forgetPerson } from "./person.js";
import { SignIn } from "./sign-in.js";

type GateState =
  | { is: "connecting" }
  | { is: "failed"; error: unknown }
  | { is: "out"; notice?: string; issuers: ConsoleIssuer[]; asksWho?: boolean }
  | { is: "in"; connection: Connection; secret: string; session?: IssuerSession };

const expiredNotice = "Your key or token has expired or was revoked. Sign in again to go on where you were.";

/** Shows its children once the server accepts this tab's credential, or needs none. */
export function Gate({ children }: { children: ReactNode }) {
  const [state, setState] = useState<GateState>({ is: "connecting" });
  const showSignIn = useCallback(async (notice?: string, asksWho?: boolean) => {
    setState({ is: "connecting" });
    setState({ is: "out", notice, asksWho, issuers: await listIssuers().catch(() => []) });
  }, []);
  const leave = useCallback(
    (secret: string, notice?: string) => {
      forgetCredential(secret);
      void showSignIn(notice);
    },
    [showSignIn],
  );
  const enter = useCallback((connection: Connection, secret: string, session?: IssuerSession) => {
    admitPerson(connection.caller, secret);
    setState({ is: "in", connection, secret, session });
  }, []);
  const attempt = useCallback(() => {
    const problem = storedProblem.take();
    const tokens = storedTokens.get();
    const session = tokens && new IssuerSession(tokens);
    const secret = session ? "" : storedCredential();
    connect(session?.credential ?? secret).then(
      (connection) => enter(connection, secret, session),
      (error: unknown) => {
        if (!isSignedOut(error)) return setState({ is: "failed", error });
        if (!session) return leave(secret, problem ?? (secret && expiredNotice));
        session.end();
        // Only the server's own refusal has a detail. A sign-in that has merely expired can be renewed silently.
        void showSignIn(messageOf(error), errorDetail(error) !== undefined);
      },
    );
  }, [enter, leave, showSignIn]);
  useEffect(attempt, [attempt]);

  switch (state.is) {
    case "connecting":
      return <Loading />;
    case "failed":
      return (
        <Failed error={state.error} retry={attempt}>
          <a className="button" href="/">
            Go to the start
          </a>
        </Failed>
      );
    case "out":
      return (
        <SignIn notice={state.notice} issuers={state.issuers} asksWho={state.asksWho} onConnected={enter} />
      );
    case "in":
      return (
        <Connected connection={state.connection} secret={state.secret} session={state.session} leave={leave}>
          {children}
        </Connected>
      );
  }
}

interface ConnectedProps {
  connection: Connection;
  /** The key or token that was pasted, if one was. */
  secret: string;
  /** Set if the credential comes from a sign-in at an issuer. */
  session?: IssuerSession;
  leave(secret: string, notice?: string): void;
  children: ReactNode;
}

function Connected({ connection, secret, session, leave, children }: ConnectedProps) {
  const [lapse, setLapse] = useState<string>();
  const { value, queries, onError } = useMemo(() => {
    const onError = (error: unknown) => {
      if (!isSignedOut(error)) return;
      if (session) return void session.recover().then(() => queries.invalidateQueries());
      leave(secret, connection.caller.credentialId ? expiredNotice : "This server now needs a key.");
    };
    const queries: QueryClient = new QueryClient({
      queryCache: new QueryCache({ onError }),
      mutationCache: new MutationCache({ onError }),
      // Calls already retry through outages, and a server on localhost is reachable even when the browser is offline.
      defaultOptions: {
        queries: { retry: false, networkMode: "always" },
        mutations: { networkMode: "always" },
      },
    });
    const signOut = () => {
      // When the server signs a tab out, its changes are left to end by themselves: one may bring the first key's secret.
      for (const change of connection.changes.underWay()) change.stop();
      forgetPerson();
      if (!session) return leave(secret);
      markSignedOut();
      // The page would otherwise come back signed in with a remembered key.
      forgetCredential(storedCredential());
      endSession(session);
    };
    return { value: { ...connection, signOut }, queries, onError };
  }, [connection, secret, session, leave]);

  useEffect(() => onForgotten(secret, value.signOut), [secret, value]);

  useEffect(() => {
    session?.attach({ credentialId: connection.caller.credentialId, onLapse: setLapse });
    return session && onSignedOut(() => endSession(session));
  }, [connection, session]);

  useEffect(() => {
    const end = new AbortController();
    keepFresh(queries, connection.activity, end.signal);
    connection.activity.start(end.signal, onError);
    return () => end.abort();
  }, [connection, queries, onError]);

  return (
    <ConnectionContext value={value}>
      <QueryClientProvider client={queries}>{children}</QueryClientProvider>
      {session && lapse && <SignInAgain session={session} why={lapse} signOut={value.signOut} />}
    </ConnectionContext>
  );
}

/** Reloads the page too, so that no call of this person's is left waiting for the next one's sign-in. */
function endSession(session: IssuerSession): void {
  forgetPerson();
  session.end();
  location.reload();
}
