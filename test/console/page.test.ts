import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { call } from "../support/model-double.js";
import { startRota } from "../support/rota.js";
import { openShop } from "../support/shop.js";
import { ask } from "../support/turns.js";
import { replies, shown, visit } from "./visit.js";

test("the page is served at its own addresses alone, and only its assets are cached", async () => {
  const { url } = await startRota();
  const page = await fetch(`${url}/t/acme/sessions/1/files?path=a`);
  const [script] = /\/assets\/[^"]+\.js/.exec(await page.text());
  const asset = await fetch(url + script, { headers: { "accept-encoding": "gzip" } });
  const plain = await fetch(url + script, { headers: { "accept-encoding": "identity" } });

  expect(page.headers.get("cache-control")).toBe("no-cache");
  expect(asset.headers.get("cache-control")).toContain("immutable");
  expect([asset, plain].map(({ headers }) => headers.get("content-encoding"))).toEqual(["gzip", null]);
  expect(await asset.text()).toBe(await plain.text());
  for (const path of [
    "/rota.v1.TurnService/Nothing",
    "/assets/gone.js",
    "/assets/..%2findex.html",
    "/sessionsx",
  ]) {
    expect((await fetch(url + path)).status, path).toBe(404);
  }
  for (const path of ["/mcp", "/a2a/demo", "/files/x", "/uploads/x", "/metrics", "/healthz", "/readyz"]) {
    expect((await fetch(url + path)).headers.get("content-type") ?? "", path).not.toContain("html");
  }
  expect((await fetch(`${url}/sessions`, { method: "POST" })).status).toBe(405);
});

test("text from users, models, tools and files stays text, and the page's policy backs that", async () => {
  const asked = [];
  const elsewhere = createServer((request, response) => response.end(`${asked.push(request.url)}`));
  await once(elsewhere.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => elsewhere.close().closeAllConnections());
  const far = `http://127.0.0.1:${elsewhere.address().port}`;
  const markup = `<img id="planted" src="${far}/img" onerror="window.ran=1"><script>window.ran=1</script>`;
  const markdown = `${markup}\n\n![chart](${far}/md) [click](javascript:window.ran=1) [docs](${far}/docs) R&amp;D`;
  const { rota } = await openShop(
    ({ step }) => (step === 0 ? [call("shop__lookup", { [markup]: markup })] : [markdown]),
    {
      tools: { lookup: { run: () => markup } },
    },
  );
  const { sessionId } = await ask(rota, markup, { newSession: { title: markup } });
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9" onload="top.ran=1"><image href="${far}/svg"/></svg>`;
  for (const [path, text] of Object.entries({ "a.html": markup, "b.md": markdown, "c.svg": svg })) {
    await rota.artifacts.putArtifact({ sessionId, path, content: Buffer.from(text) });
  }
  const page = await visit(rota, `/sessions/${sessionId}`, {
    tolerate: /Content Security Policy|Trusted(HTML|Script)/,
  });
  const planted = () =>
    page.locator("#planted, main script, iframe, object, embed, a[href^=javascript], img[src^=http]").count();

  await page.locator(".call summary").click();
  for (const place of ["h1", ".bubble", ".payloads dt", ".payloads dd", ".payloads pre", ".reply"]) {
    expect(await page.locator(place).textContent(), place).toContain(markup);
  }
  expect(await replies(page).textContent()).toContain("[image: chart] click docs R&D");
  expect(await replies(page).getByRole("link").allTextContents()).toEqual(["docs"]);
  expect(await planted()).toBe(0);

  await page.keyboard.press("3");
  await page.locator(".preview pre", { hasText: markup }).waitFor();
  await page.keyboard.press("j");
  await shown(page, "[image: chart]");
  expect(await planted()).toBe(0);
  await page.keyboard.press("j");
  await page.getByRole("img", { name: "c.svg" }).evaluate((image) => image.decode());

  const attempts = await page.evaluate(async (far) => {
    const outcome = (attempt) =>
      Promise.try(attempt).then(
        () => "allowed",
        () => "refused",
      );
    return Promise.all([
      outcome(() => document.body.insertAdjacentHTML("beforeend", "<b></b>")),
      outcome(() => fetch(far, { mode: "no-cors" })),
      outcome(() => Object.assign(new Image(), { src: far }).decode()),
    ]);
  }, far);
  expect(attempts).toEqual(["refused", "refused", "refused"]);
  expect([asked, await page.evaluate(() => window.ran)]).toEqual([[], undefined]);
});
