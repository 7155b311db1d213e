import "./agents.css";
import { Route, Switch } from "wouter";
import { canManage, useConnection } from "../api/connection.js";
import { AgentList } from "./agent-list.js";
import { AgentPage, type AgentParams } from "./agent-page.js";
import { NewAgent } from "./new-agent.js";
import { newAgentPath } from "./queries.js";

export function Agents() {
  const { caller } = useConnection();
  return (
    <Switch>
      <Route path={newAgentPath} component={canManage(caller) ? NewAgent : AgentList} />
      <Route<AgentParams> path="/agents/:id/:tab?/:versionId?">
        {(params) => <AgentPage key={params.id} {...params} />}
      </Route>
      <Route component={AgentList} />
    </Switch>
  );
}
