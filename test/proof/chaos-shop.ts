/** What the chaos run's nodes are configured with: a model and two MCP servers, over HTTP, and a kind of turn for each feature. */
import { setTimeout as sleep } from "node:timers/promises";
import { call, startModelDouble } from "../support/model-double.js";
import { hooked } from "../support/receiver.js";
import { startToolDouble } from "../support/tool-double.js";
import { Ledger, paymentRule, paymentSafety } from "./ledger.js";
import { seeded } from "./random.js";

const maxWakes = 20;
const using = (tool) => (turn) => call(tool, { turn });

/** The call that the model makes for an input that begins with each word. */
const calls = {
  free: using("shop__free"),
  safe: using("shop__safe"),
  gated: using("shop__gated"),
  child: (turn) => call("delegate", { agent: "main", input: `gated for ${turn}` }),
  pay: using("bank__pay"),
  previewed: using("shop__previewed"),
  background: using("shop__background"),
  nap: () => call("sleep", { seconds: 0.3 }),
  signal: (name) => call("wait_for_signal", { name: name.replace(" ", "-") }),
  follow: (note) => call("follow_up", { note: `after ${note}`, seconds: 0.3 }),
  booked: using("shop__free"),
};

export const everyKind = [...Object.keys(calls), "free", "pay", "pay"];

const firstReleaseRules = {
  shop__free: { approval: "never" },
  shop__safe: { approval: "never", retry: "safe" },
  delegate: { approval: "never" },
};
const rules = {
  ...firstReleaseRules,
  bank__pay: paymentRule,
  shop__look: { approval: "never", readOnly: true },
  shop__previewed: { preview: { tool: "shop__look", args: "{}" }, approveWhen: "approver.id == 'clerk'" },
  shop__background: { background: true },
};

/** The rules as the checkers are told them. */
export const checkedRules = {
  safe: ["shop__safe"],
  gated: ["shop__gated", "shop__previewed", "shop__background"],
  safety: {
    bank__pay: paymentSafety,
    shop__previewed: { isPreviewed: true, mayApprove: ({ id }) => id === "clerk" },
  },
  maxWakes,
};

async function* reply({ input: unanswered, step }) {
  // A turn that was cancelled before its reply leaves its input in the same message as the next one's.
  const input = unanswered.split("\n\n").at(-1);
  const [kind] = input.split(" ");
  const isCall = step === 0 && kind in calls;
  for (const word of (kind === "slow"
    ? "a b c d e f g h i j"
    : isCall
      ? "On it"
      : "That is all done now"
  ).split(" "))
    yield await sleep(kind === "slow" ? 1000 : 15, `${word} `);
  if (isCall) yield calls[kind](input);
}

/** With `isFirstRelease` the configuration has only what 0.1.0 accepts. */
export async function openChaosShop(seed, isFirstRelease) {
  const random = seeded(`${seed} shop`);
  const answered = new Set();
  const answering = (text) => ({
    run: (_, { call }) => sleep(random.below(60)).then(() => answered.add(call.callId) && text),
  });
  const ok = answering("ok");
  const look = answering('{"total":40}');
  const shop = await startToolDouble({ free: ok, safe: ok, gated: ok, previewed: ok, background: ok, look });
  const ledger = new Ledger(seeded(`${seed} ledger`), answered);
  const bank = await startToolDouble(ledger.tools);
  const respond = (request) => {
    // Each holds a whole history, and nothing here reads it again.
    model.requests[model.requests.length - 1] = undefined;
    return reply(request);
  };
  // The first release sends a pattern that some servers refuse.
  const model = await startModelDouble(respond, { checksSchemas: !isFirstRelease });
  const own = isFirstRelease
    ? { tools: firstReleaseRules }
    : { tools: rules, builtins: ["sleep", "wait_for_signal", "follow_up"], maxWakes };
  const config = {
    ...hooked,
    models: { main: model.config },
    mcpServers: { shop: { url: shop.url }, bank: { url: bank.url } },
    agents: { main: { model: "main", mcpServers: ["shop", "bank"], delegates: ["main"], ...own } },
  };
  return { config, shop, bank, ledger, answered };
}
