import { spawnRota } from "../support/process.js";
import { startToolDouble } from "../support/tool-double.js";
import { ask, ended, resolve, submit } from "../support/turns.js";

const calls = (...each) => each.map(([name, args]) => ({ name, arguments: args }));
const chart = `<svg xmlns="http://www.w3.org/2000/svg" width="420" height="160">${[60, 90, 70, 130, 110]
  .map(
    (height, day) =>
      `<rect x="${30 + day * 76}" y="${160 - height}" width="56" height="${height}" fill="#179c8f"/>`,
  )
  .join("")}</svg>`;
const report = `# Refunds this week

Refunds fell to **1.8%** of orders. Damage in transit is still the main cause.

| Cause | Orders | Amount |
| --- | --- | --- |
| Damaged in transit | 41 | 3,120.50 |
| Wrong size | 27 | 1,488.00 |
| Arrived late | 9 | 602.25 |

## Next

1. Pack glassware in double-walled boxes.
2. Link the size guide from the basket.
`;

const replies = [
  {
    when: { input: "order (\\d+) arrived" },
    reasoning: "The order and its delivery record say whether this is covered, so I should read both first.",
    text: "I'll check the order and its delivery first.",
    toolCalls: calls(["shop__order", { order: "{{1}}" }], ["shop__tracking", { order: "{{1}}" }]),
  },
  // Either may end last.
  ...["shop__order", "shop__tracking"].map((tool) => ({
    when: { tool },
    text: "The carrier logged **damage in transit**, and the order is inside its 30-day window. Two of the four glasses are affected, so I'll refund those.",
    toolCalls: calls([
      "shop__refund",
      { order: "1042", amount: 38.5, reason: "Damaged in transit, 2 of 4 items" },
    ]),
  })),
  {
    when: { tool: "shop__refund" },
    text: "Refunded **38.50** to the original card. It should show in three to five days.",
  },
  {
    when: { input: "weekly" },
    text: "I'll have the analyst gather the figures.",
    toolCalls: calls(["delegate", { agent: "analyst", input: "Total this week's refunds by cause." }]),
  },
  { when: { input: "^total" }, text: "77 refunds: 41 damaged, 27 the wrong size and 9 late." },
  {
    when: { tool: "delegate" },
    toolCalls: calls(
      ["write_file", { path: "reports/refunds.md", content: report }],
      ["write_file", { path: "reports/by-day.svg", content: chart }],
    ),
  },
  {
    when: { tool: "write_file" },
    text: `The report is in \`reports/refunds.md\`.\n\n${report.split("\n\n").slice(1, 3).join("\n\n")}`,
  },
  {
    when: { input: "exchange" },
    toolCalls: calls([
      "ask_user",
      {
        question: "Size M is out of stock in navy. Which should go out?",
        choices: ["M in charcoal", "L in navy"],
      },
    ]),
  },
  {
    when: { input: "recall" },
    toolCalls: calls([
      "propose_plan",
      {
        plan: "1. Find every order with batch **K-77**.\n2. Write to each customer.\n3. Refund those who reply.",
      },
    ]),
  },
  { when: { input: "resend" }, toolCalls: calls(["shop__ship", { order: "0988", service: "express" }]) },
  {
    when: { input: "where is order (\\d+)" },
    text: "Order {{1}} left the warehouse this morning, and is due on Thursday.",
  },
];

/** A shop's support desk, with a session in every state that the console draws. `paceMs` makes its work take time. */
export async function openSupportDesk(paceMs = 0) {
  const slowly = (times, result) => ({
    run: () => new Promise((done) => setTimeout(done, times * paceMs, result)),
  });
  const shop = await startToolDouble({
    order: slowly(14, '{"order":"1042","items":[{"sku":"GLASS-04","quantity":4,"price":19.25}],"paid":true}'),
    tracking: slowly(31, '{"status":"delivered","exception":"parcel crushed at depot"}'),
    refund: slowly(22, "refunded"),
    ship: { run: () => new Promise(() => {}) },
  });
  const unasked = { approval: "never" };
  const rota = await spawnRota({
    models: {
      main: {
        provider: "scripted",
        prices: { input: 3, output: 15 },
        replies: replies.map((reply) => (paceMs ? { ...reply, delay: `${paceMs}ms` } : reply)),
      },
    },
    mcpServers: { shop: { url: shop.url } },
    agents: {
      support: {
        model: "main",
        description: "Handles orders, refunds and deliveries.",
        mcpServers: ["shop"],
        builtins: ["files", "ask_user", "propose_plan"],
        delegates: ["analyst"],
        tools: {
          shop__order: unasked,
          shop__tracking: unasked,
          shop__ship: { ...unasked, timeout: "100ms" },
        },
      },
      analyst: { model: "main", description: "Works with the shop's figures." },
    },
  });
  const start = (title, userId, text, send = ask) => send(rota, text, { newSession: { title, userId } });

  const routine = Array.from({ length: 6 }, (_, index) => 901 + index * 3);
  await Promise.all(
    routine.map((order) =>
      start(`Delivery of order ${order}`, `customer-${order % 97}`, `Where is order ${order}?`),
    ),
  );
  const failed = await start("Gift card balance", "customer-58", "What is left on my gift card?");
  const reported = await ended(
    rota,
    await start("Weekly refund report", "finance", "Write the weekly refund report.", submit),
  );
  const damage = "Order 1042 arrived with two broken glasses. Can I get my money back for those?";
  const refunded = await start("Broken glasses, first report", "customer-17", damage);
  await resolve(rota, refunded.pendingApprovals[0], "approve", {}, { actor: "support lead" });
  await ended(rota, refunded);
  const waiting = await start("Broken glasses in order 1042", "customer-17", damage);
  const question = await start(
    "Exchange for order 1077",
    "customer-31",
    "I'd like to exchange this jumper for an M.",
  );
  const plan = await start("Recall of batch K-77", "operations", "Start the recall of batch K-77.");
  const unknown = await start("Lost parcel, order 0988", "customer-44", "Please resend order 0988.");
  return { rota, failed, reported, refunded, waiting, question, plan, unknown };
}
