import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { openPage } from "../support/browser.js";
import { lock } from "../support/keys.js";
import { call } from "../support/model-double.js";
import { callsThenDone, openShop } from "../support/shop.js";
import { ask, current, ended } from "../support/turns.js";
import { button, refusedCalls, shown, signIn, visit } from "./visit.js";

const refunds = callsThenDone(
  { reasoning: "A private thought" },
  "On it",
  call("shop__refund", { order: 4242 }),
);

test("a link leads through sign-in to its page, and each credential is offered only what it may do", async () => {
  const { rota } = await openShop(refunds);
  const { root, as } = await lock(rota);
  const admin = await as("admin");
  const { sessionId } = await ask(admin, "Refund");
  const page = await visit(rota, `/sessions/${sessionId}`, { tolerate: refusedCalls });
  const addresses = [];
  page.on("request", (request) => addresses.push(request.url()));
  const offered = async () => {
    await page.locator(".approval").waitFor();
    const names = {
      approve: button(page, "Approve"),
      send: button(page, "Send"),
      create: page.getByRole("link", { name: "New session" }),
      overview: page.getByRole("link", { name: "Overview" }),
      arguments: page.locator(".approval .arguments"),
      reasoning: page.getByText("Reasoning"),
    };
    await shown(page, "On it");
    const counts = await Promise.all(Object.values(names).map((locator) => locator.count()));
    return Object.keys(names)
      .filter((_, index) => counts[index])
      .join(" ");
  };

  await signIn(page, "not-a-key");
  await shown(page, "The server does not know this key or token");
  const token = await admin.operator.createToken({ grant: { sessionIds: [sessionId] } });
  const offers = [
    [await as("viewer"), "overview arguments reasoning"],
    [await as("approver"), "approve arguments reasoning"],
    [await as("runner"), "send create overview arguments reasoning"],
    [token, "send"],
  ];
  for (const [{ secret }, expected] of offers) {
    await signIn(page, secret);
    expect(await offered()).toBe(expected);
    await button(page, "Settings").click();
    await button(page, "Sign out").click();
  }
  expect(await page.evaluate(() => JSON.stringify([localStorage, sessionStorage]))).toBe("[{},{}]");

  await signIn(page, admin.secret);
  await offered();
  await page.reload();
  expect(await offered()).toBe("approve send create overview arguments reasoning");
  await root.operator.revokeKey({ keyId: admin.key.id });
  await shown(page, "has expired or was revoked");

  await page.goto(`${rota.url}/t/acme/sessions/${sessionId}`);
  await signIn(page, root.secret);
  expect(await offered()).toContain("approve");
  expect(addresses.filter((url) => [admin, root, token].some(({ secret }) => url.includes(secret)))).toEqual(
    [],
  );
});

test("a page on another origin calls with a session token, if the server lists that origin", async () => {
  const site = createServer((_, response) =>
    response.writeHead(200, { "content-type": "text/html" }).end("<title>Shop</title>"),
  );
  await once(site.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => site.close().closeAllConnections());
  const { port } = site.address();
  const { rota, shop } = await openShop(refunds, { server: { corsOrigins: [`http://127.0.0.1:${port}`] } });
  const admin = await (await lock(rota)).as("admin");
  const [own, other] = [await ask(admin, "Refund"), await ask(admin, "Refund")];
  const { secret } = await admin.operator.createToken({
    grant: { sessionIds: [own.sessionId], canApprove: true },
  });
  const page = await openPage({ tolerate: /Failed to load resource|blocked by CORS policy/ });
  const approve = ({ pendingApprovals: [{ id }] }) =>
    page.evaluate(
      ([url, secret, approvalId]) =>
        fetch(`${url}/rota.v1.ApprovalService/ResolveApproval`, {
          method: "POST",
          headers: {
            authorization: `Bearer ${secret}`,
            "content-type": "application/json",
            "connect-protocol-version": "1",
          },
          body: JSON.stringify({ approvalId, approve: {} }),
        }).then(
          (response) => response.json().then(({ code, approval }) => code ?? approval.state),
          () => "blocked",
        ),
      [rota.url, secret, id],
    );

  await page.goto(`http://localhost:${port}`);
  expect(await approve(own)).toBe("blocked");
  expect((await current(admin, own)).pendingApprovals).toHaveLength(1);
  await page.goto(`http://127.0.0.1:${port}`);
  expect(await approve(other)).toBe("not_found");
  expect(await approve(own)).toBe("APPROVAL_STATE_APPROVED");
  await ended(admin, own);
  expect(shop.calls).toHaveLength(1);
});

test("with a token, the console follows a delegation and decides the child's approval, and shows none of its text", async () => {
  const scripts = {
    Refund: [call("delegate", { agent: "support", input: "A private task" })],
    "A private task": ["A private remark", call("shop__refund", { order: 4242 })],
  };
  const { rota, shop } = await openShop(({ input, step }) => (step === 0 ? scripts[input] : ["All done"]), {
    agent: { delegates: ["support"] },
  });
  const admin = await (await lock(rota)).as("admin");
  const turn = await ask(admin, "Refund", { newSession: { userId: "ann" } });
  const { secret } = await admin.operator.createToken({ grant: { userId: "ann", canApprove: true } });
  const page = await visit(rota, `/sessions/${turn.sessionId}`, { tolerate: refusedCalls });
  await signIn(page, secret);
  await shown(page, "Asked by a child session");
  await button(page, "Approve").click();
  await shown(page, "All done");
  expect(shop.calls).toHaveLength(1);

  const [child] = (await admin.sessions.listSessions({ parentSessionId: turn.sessionId })).sessions;
  await page.goto(`${rota.url}/sessions/${child.id}`);
  await shown(page, "This token is not shown what a child says");
  await shown(page, "shop__refund");
  expect(await page.locator("body").innerText()).not.toMatch(/private|All done/);
});
