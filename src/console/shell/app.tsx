import "./shell.css";
import "./split.css";
import { SearchX } from "lucide-react";
import { Link, Redirect, Route, Switch, useLocation } from "wouter";
import { canCreate, onlyApproves, useConnection } from "../api/connection.js";
import { Inbox } from "../approvals/inbox.js";
import { UnknownTenant } from "../common/tenants.js";
import { NewSession } from "../sessions/new-session.js";
import { SessionList } from "../sessions/session-list.js";
import { SessionPage, type SessionParams } from "../sessions/session-page.js";
import { Empty, ErrorBoundary, Failed } from "../ui/states.js";
import { Outage } from "./outage.js";
import { placesOf } from "./places.js";
import { useShortcuts } from "./shortcuts.js";
import { Sidebar } from "./sidebar.js";

export function App() {
  const { caller } = useConnection();
  const [, section] = useLocation()[0].split("/");
  useShortcuts();
  const broken = <Failed error="The console met a fault of its own." retry={() => location.reload()} />;
  return (
    <div className="shell">
      <Sidebar />
      <main>
        <Outage />
        {caller.canOperate && <UnknownTenant />}
        <ErrorBoundary key={section} fallback={broken}>
          <Switch>
            <Route path="/approvals/:id?">{({ id }) => <Inbox id={id} />}</Route>
            <Route path="/sessions" component={SessionList} />
            {canCreate(caller) && <Route path="/sessions/new" component={NewSession} />}
            <Route<SessionParams> path="/sessions/:id/:tab?/:turnId?">
              {(params) => <SessionPage key={params.id} {...params} />}
            </Route>
            {placesOf(caller).map(({ path, page }) => (
              <Route key={path} path={`${path}/*?`} component={page} />
            ))}
            <Route path="/">
              <Redirect to={onlyApproves(caller) ? "/approvals" : "/sessions"} replace />
            </Route>
            <Route>
              <Empty icon={SearchX} title="Not found" hint="There is no such page for this key or token.">
                <Link href="/" className="button">
                  Go to the start
                </Link>
              </Empty>
            </Route>
          </Switch>
        </ErrorBoundary>
      </main>
    </div>
  );
}
