import "./sign-in.css";
import { useActionState, useState } from "react";
import type { ConsoleIssuer } from "rota/client";
import { type Connection, connect, isSignedOut } from "../api/connection.js";
import { Button } from "../ui/button.js";
import mark from "../ui/mark.svg";
import { messageOf, Notice } from "../ui/states.js";
import { storeCredential } from "./credential.js";
import { IssuerButtons } from "./oidc/issuer-buttons.js";

const refused = "The server does not know this key or token. It may have expired or been revoked.";

interface Props {
  notice?: string;
  issuers: readonly ConsoleIssuer[];
  /** True if the server has refused the account that an issuer last signed in. */
  asksWho?: boolean;
  onConnected(to: Connection, secret: string): void;
}

export function SignIn({ notice, issuers, asksWho = false, onConnected }: Props) {
  const hasIssuers = issuers.length > 0;
  const [issuerProblem, setIssuerProblem] = useState("");
  const [remember, setRemember] = useState(false);
  const [keyProblem, submit, busy] = useActionState(async (_: string, form: FormData) => {
    setIssuerProblem("");
    const secret = String(form.get("secret")).trim();
    // Only printable ASCII can be sent in a header.
    if (!/^[!-~]+$/.test(secret)) return refused;
    try {
      const connection = await connect(secret);
      storeCredential(secret, remember);
      onConnected(connection, secret);
      return "";
    } catch (error) {
      return isSignedOut(error) && !secret.includes(".") ? refused : messageOf(error);
    }
  }, "");
  const problem = issuerProblem || keyProblem;

  return (
    <main className="sign-in">
      <title>Sign in · Rota</title>
      <form className="card" action={submit}>
        <img src={mark} alt="" width={40} height={40} />
        <h1>Sign in to Rota</h1>
        {problem ? <Notice tone="bad">{problem}</Notice> : notice && <Notice tone="warn">{notice}</Notice>}
        {hasIssuers && <IssuerButtons issuers={issuers} asksWho={asksWho} onProblem={setIssuerProblem} />}
        <label className="field">
          API key or token
          <input
            name="secret"
            type="password"
            autoComplete="current-password"
            required
            ref={hasIssuers ? undefined : focus}
          />
        </label>
        <label className="check">
          <input type="checkbox" checked={remember} onChange={({ target }) => setRemember(target.checked)} />
          Stay signed in on this device
        </label>
        <Button type="submit" look={hasIssuers ? undefined : "primary"} busy={busy}>
          Sign in
        </Button>
      </form>
      {!hasIssuers && (
        <p className="muted">
          No key? Whoever runs the server can make one:
          <code>rota keys create --tenant NAME --role admin</code>
        </p>
      )}
    </main>
  );
}

const focus = (input: HTMLInputElement | null) => input?.focus();
