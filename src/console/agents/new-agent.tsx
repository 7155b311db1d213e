import { Link } from "wouter";
import { PageHeader } from "../common/page-header.js";
import { Loaded } from "../ui/states.js";
import { agentsCrumb } from "./badges.js";
import { asYaml } from "./definition.js";
import { useAgentDraft } from "./draft.js";
import { Editor, useModelNames } from "./editor.js";
import { useAllAgents } from "./queries.js";

export function NewAgent() {
  return (
    <>
      <PageHeader title="New agent" before={agentsCrumb} />
      <div className="page agent-pane">
        <Loaded query={useModelNames()}>{([model = ""]) => <Form model={model} />}</Loaded>
      </div>
    </>
  );
}

function Form({ model }: { model: string }) {
  const text = asYaml(JSON.stringify({ model, instructions: "You are a helpful assistant." }));
  const handle = useAgentDraft("", { agentId: "", text, note: "", fromId: "", baseId: "" });
  const { agentId } = handle.draft;
  const isTaken = useAllAgents().data?.some(({ id }) => id === agentId) ?? false;
  return (
    <Editor handle={handle}>
      <div className="field agent-id">
        <label htmlFor="agent-id">Id</label>
        <input
          id="agent-id"
          ref={(input) => input?.setCustomValidity(isTaken ? "Choose an id that no agent has." : "")}
          required
          pattern="[a-zA-Z][\w.\-]{0,63}"
          autoCapitalize="off"
          autoComplete="off"
          aria-describedby="agent-id-hint"
          aria-invalid={isTaken}
          value={agentId}
          onChange={({ target }) => handle.edit({ agentId: target.value.trim() })}
        />
        <small id="agent-id-hint">
          {isTaken ? (
            <>
              There is already an agent with this id.{" "}
              <Link href={`/agents/${agentId}/edit`} className="link">
                Edit it
              </Link>
            </>
          ) : (
            "A letter, then up to 63 letters, digits, _, . or -. It cannot be changed later."
          )}
        </small>
      </div>
    </Editor>
  );
}
