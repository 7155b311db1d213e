import { type Command, Option } from "commander";
import {
  type Approval,
  ApprovalKind,
  ApprovalKindSchema,
  ApprovalSchema,
  ApprovalState,
  ApprovalStateSchema,
  type Decision,
  type Finding,
  findingsOf,
  formFields,
} from "../../client/index.js";
import { label, nonEmpty, repeated } from "../common/arguments.js";
import { clientCommand, connect, deadline } from "../common/connect.js";
import { localActor } from "../common/invocation.js";
import { collect, listCommand, requireKnown, stateOption } from "../common/listing.js";
import { describeField, describeState, describeSubject } from "../output/describe.js";
import { enumName, printList, printRecord, timeOf, type View } from "../output/print.js";
import { printableArguments, visible, visibleLines } from "../output/printable.js";

const findingNames: Record<Finding["kind"], string> = {
  previousPreview: "approved preview",
  preview: "preview",
  previewError: "preview failed",
  change: "changed",
  verification: "check",
};

const groupHelp = "a group of that person's; may be repeated";

const view: View<typeof ApprovalSchema> = {
  schema: ApprovalSchema,
  plural: "approvals",
  row: (approval) => ({
    id: approval.id,
    kind: enumName(ApprovalKindSchema, approval.kind),
    state: describeState(approval),
    call: (!approval.server && approval.prompt) || describeSubject(approval),
  }),
  fields: (approval) => ({
    id: approval.id,
    session: approval.sessionId,
    turn: approval.turnId,
    kind: enumName(ApprovalKindSchema, approval.kind),
    state: describeState(approval),
    reason: approval.reason,
    ...subjectFields(approval),
    ...Object.fromEntries(
      findingsOf(approval).map(({ kind, text }) => [findingNames[kind], visibleLines(text)]),
    ),
    "who may approve": approval.approveWhen.join("\n"),
    "for the session": approval.forbidsGrant ? "not allowed" : "",
    ...decisionFields(approval),
    actor: approval.actor,
    groups: approval.actorGroups.map(visible).join(", "),
    credential: approval.credentialId,
    created: timeOf(approval.createTime),
    expires: timeOf(approval.expireTime),
    resolved: timeOf(approval.resolveTime),
  }),
};

function subjectFields(approval: Approval): Record<string, string> {
  const { kind, prompt, choices, toolCall, server, url } = approval;
  if (server) {
    return {
      server: visible(server),
      "for tool": toolCall?.name === server ? "" : visible(toolCall?.name ?? ""),
      question: prompt,
      link: visible(url),
      fields: formFields(approval).map(describeField).join("\n"),
    };
  }
  if (kind === ApprovalKind.QUESTION) return { question: prompt, choices: choices.map(visible).join("\n") };
  if (kind === ApprovalKind.PLAN) return { plan: prompt };
  return {
    tool: visible(toolCall?.name ?? ""),
    arguments: printableArguments(toolCall?.argumentsJson ?? "", 2),
  };
}

function decisionFields({ decision }: Approval): Record<string, string> {
  if (decision.case === "reject") return { feedback: decision.value.feedback };
  if (decision.case === "answer") return { answer: decision.value.text };
  if (decision.case !== "approve") return {};
  const { argumentsJson, forSession } = decision.value;
  return { "edited to": printableArguments(argumentsJson, 2), grant: forSession ? "for the session" : "" };
}

interface PersonFlags {
  actor: string;
  group?: string[];
}

interface ListFlags extends Partial<PersonFlags> {
  mine?: true;
  session?: string;
  turn?: string;
  state?: ApprovalState[];
  all?: true;
  label?: Record<string, string>;
  limit?: number;
}

export function addApprovals(program: Command): void {
  const approvals = clientCommand(program, "approvals", "list and decide approvals");

  listCommand(approvals, "list pending approvals, oldest first")
    .option("--session <id>", "only this session's and its children's", nonEmpty)
    .option("--turn <id>", "only this turn's and its children's", nonEmpty)
    .addOption(stateOption(ApprovalStateSchema).conflicts("all"))
    .option("--all", "in any state")
    .option("--label <key=value>", "only with this label on the turn or session; may be repeated", label)
    .addOption(new Option("--mine", "only those that you may approve or answer").conflicts(["all", "state"]))
    .option("--actor <name>", "with --mine, who you are (default: your login name)", nonEmpty)
    .option("--group <name>", groupHelp, repeated)
    .action(async (flags: ListFlags, command: Command) => {
      if (!flags.mine && (flags.actor || flags.group))
        command.error("error: --actor and --group need --mine");
      const person = flags.mine && { decidable: true, actor: flags.actor ?? localActor, groups: flags.group };
      const { rota, json } = connect(approvals);
      const states = flags.state ?? (flags.all ? [] : [ApprovalState.PENDING]);
      const filter = { sessionId: flags.session, turnId: flags.turn, states, labels: flags.label, ...person };
      const found = await collect(
        "approvals",
        (page) => rota.approvals.listApprovals({ ...filter, ...page }, deadline),
        flags.limit,
      );
      if (found.length === 0) await requireKnown(rota, flags);
      printList(view, found, json);
    });

  approvals
    .command("get <approval>")
    .description("show an approval, with the whole call and what its checks found")
    .action(async (approvalId: string) => {
      const { rota, json } = connect(approvals);
      printRecord(view, (await rota.approvals.getApproval({ approvalId }, deadline)).approval, json);
    });

  addDecisions(approvals);
}

function addDecisions(approvals: Command): void {
  const decision = (usage: string, description: string) =>
    approvals
      .command(usage)
      .description(description)
      .option("--actor <name>", "who decided", localActor)
      .option("--group <name>", groupHelp, repeated);
  const resolve = async (approvalId: string, { actor, group: groups }: PersonFlags, decision: Decision) => {
    const { rota, json } = connect(approvals);
    const { approval } = await rota.approvals.resolveApproval(
      { approvalId, actor, groups, decision },
      deadline,
    );
    printRecord(view, approval, json);
  };

  decision("approve <approval>", "let the call run, or the plan go ahead; for a sign-in, look again")
    .option("--arguments <json>", "run it with these arguments instead", nonEmpty)
    .option("--for-session", "also run this session's later calls of the tool")
    .action((id: string, flags: PersonFlags & { arguments?: string; forSession?: true }) =>
      resolve(id, flags, {
        case: "approve",
        value: { argumentsJson: flags.arguments, forSession: flags.forSession },
      }),
    );
  decision(
    "reject <approval>",
    "refuse a call, plan, question or sign-in; for an unknown outcome, say that it did not happen",
  )
    .option("--feedback <text>", "the reason, which the model reads")
    .action((id: string, flags: PersonFlags & { feedback?: string }) =>
      resolve(id, flags, { case: "reject", value: { feedback: flags.feedback } }),
    );
  decision(
    "answer <approval> <text>",
    "answer a question, or a form with a JSON object; for an unknown outcome, say what the call did",
  ).action((id: string, text: string, flags: PersonFlags) =>
    resolve(id, flags, { case: "answer", value: { text } }),
  );
  decision("retry <approval>", "for an unknown outcome, run the call again").action(
    (id: string, flags: PersonFlags) => resolve(id, flags, { case: "retry", value: {} }),
  );
}
