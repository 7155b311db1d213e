import { expect, test } from "vitest";
import { ApprovalRule, KeyRole } from "../../../src/base/contract.js";
import { printed } from "../../cli/in-process.js";
import { actingFor, holding, lock } from "../../support/keys.js";
import { openShop } from "../../support/shop.js";
import { all, refusal } from "../../support/turns.js";
import { publish, save } from "../../support/versions.js";

test("an admin is told why an agent cannot run, and what another runs without, once the operator closes them", async () => {
  const { rota, configWith } = await openShop(() => ["hi"]);
  const config = configWith();
  const withSpare = (tenants) => ({
    ...config,
    models: { ...config.models, spare: { ...config.models.main, tenants } },
    mcpServers: { ...config.mcpServers, depot: { ...config.mcpServers.shop, tenants } },
  });
  await rota.restart(withSpare(["acme"]));
  const acme = actingFor(rota, "acme");
  const stranded = await publish(acme, "support", { model: "spare" });
  const tools = { shop__refnud: { approval: "deny" }, "shop__new*": { approval: "deny" } };
  const names = { fallbacks: ["spare"], mcpServers: ["shop", "depot"], delegates: ["support"] };
  await publish(acme, "clerk", { model: "main", ...names, tools });
  await save(acme, "idea", { model: "main" });
  await rota.restart(withSpare(["zeta"]));

  const listed = await all(acme.agents.listAgents, "agents", { includeInactive: true, pageSize: 1 });
  expect(listed).toMatchObject([
    { id: "clerk", inactiveReason: "", configured: false },
    { id: "idea", inactiveReason: "None of its versions is published.", versionId: "" },
    {
      id: "support",
      inactiveReason: expect.stringContaining('"spare"'),
      versionId: stranded.id,
      configured: true,
    },
  ]);
  expect(listed[0].warnings.map((warning) => /"(.+)"/.exec(warning)[1])).toEqual([
    "depot",
    "spare",
    "support",
    "shop__refnud",
  ]);
  expect((await acme.agents.getAgent({ agentId: "support", includeInactive: true })).agent).toEqual(
    listed[2],
  );

  const table = await printed(rota, "agents", "list", "--tenant", "acme");
  expect(table).toMatch(/^support .*Cannot run\. Its version names the model "spare"/m);
  expect(table).not.toContain("idea");
  expect(await printed(rota, "agents", "get", "clerk", "--tenant", "acme")).toContain(
    'the MCP server "depot"',
  );

  expect((await acme.agents.listAgents({})).agents.map(({ id }) => id)).toEqual(["clerk"]);
  expect((await refusal(acme.agents.getAgent({ agentId: "support" }))).reason).toBe("AGENT_NOT_FOUND");
  const elsewhere = actingFor(rota, "zeta").agents.getAgent({ agentId: "idea", includeInactive: true });
  expect((await refusal(elsewhere)).reason).toBe("AGENT_NOT_FOUND");
});

test("a key is shown an agent's instructions, the operator's share of each rule and who saved a version, and a token is not", async () => {
  const tools = { shop__lookup: { approval: "never" }, shop__refund: { askWhen: "args.order > 100" } };
  const { rota } = await openShop(() => ["hi"], { agent: { instructions: "Be brief.", tools } });
  const { root } = await lock(rota);
  const { secret } = await root.operator.createKey({ role: KeyRole.ADMIN, name: "Release pipeline" });
  const admin = holding(rota, secret);
  const first = await publish(admin, "support", {
    tools: {
      shop__lookup: { approval: "required" },
      shop__refund: { askWhen: "args.order == 5" },
      shop__typo: {},
    },
  });
  await publish(admin, "own", {
    model: "main",
    mcpServers: ["shop"],
    tools: { shop__lookup: { approval: "deny" } },
  });
  const rulesOf = async (agentId) =>
    (await admin.agents.getAgent({ agentId })).agent.tools
      .filter(({ name }) => name.startsWith("shop__"))
      .toSorted((a, b) => a.name.localeCompare(b.name))
      .map(({ approval, askWhen, operatorRule }) => [
        approval,
        askWhen,
        operatorRule.approval,
        operatorRule.askWhen,
      ]);
  const { NEVER, REQUIRED, DENY } = ApprovalRule;
  expect(await rulesOf("support")).toEqual([
    [REQUIRED, [], NEVER, []],
    [NEVER, ["args.order > 100", "args.order == 5"], NEVER, ["args.order > 100"]],
  ]);
  expect(await rulesOf("own")).toEqual([
    [DENY, [], NEVER, []],
    [REQUIRED, ["args.order > 100"], NEVER, ["args.order > 100"]],
  ]);

  const second = await save(root, "support", {}, { baseVersionId: first.id });
  expect([first.author, first.baseVersionId, second.author, second.baseVersionId]).toEqual([
    "Release pipeline",
    undefined,
    "operator",
    first.id,
  ]);
  expect((await save(admin, "idea", { model: "main" }, { baseVersionId: "" })).baseVersionId).toBe("");

  const token = await admin.operator.createToken({ grant: { userId: "u", agentIds: ["support"] } });
  const browser = holding(rota, token.secret);
  const shownTo = async (client) => {
    const { instructions, warnings } = (await client.agents.getAgent({ agentId: "support" })).agent;
    const { agents } = await client.agents.listAgents({ includeInactive: true });
    return [instructions, warnings.length, agents.map(({ id, instructions }) => id + instructions)];
  };
  expect(await shownTo(admin)).toEqual(["Be brief.", 1, ["support", "own", "idea"]]);
  expect(await shownTo(browser)).toEqual(["", 0, ["support"]]);
});
