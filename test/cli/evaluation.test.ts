import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import { fromBufferPromise } from "yauzl";
import { zipOf } from "../../src/cli/evaluations/export-zip.js";
import { put, sha256Of } from "../support/files.js";
import { call, never } from "../support/model-double.js";
import { callsThenDone, openShop } from "../support/shop.js";
import { scratchFolder } from "../support/storage.js";
import { ask, collect, ended, resolve } from "../support/turns.js";
import { rota as cli, launch } from "./launch.js";

async function refunded(respond = callsThenDone(call("shop__refund", { order: 1 }))) {
  const opened = await openShop(respond);
  const waiting = await ask(opened.rota, "refund");
  await resolve(opened.rota, waiting.pendingApprovals[0], "approve", {}, { actor: "u-7" });
  const turn = await ended(opened.rota, waiting);
  return { ...opened, turn, at: { url: opened.rota.url, cwd: scratchFolder() } };
}

test("rota export writes a zip whose manifest has the sum of every file, and nothing of a broken export", async () => {
  const { rota, turn, at } = await refunded();
  await put(rota, turn, "notes/résumé.txt", "kept");
  await put(rota, turn, "empty", "");
  const { code } = await cli(at, "export", "session", turn.sessionId, "--files");
  const zip = await fromBufferPromise(readFileSync(join(at.cwd, `${turn.sessionId}.zip`)));
  const found = {};
  for await (const entry of zip.eachEntry())
    found[entry.fileName] = (await buffer(await zip.openReadStreamPromise(entry))).toString();
  const { SHA256SUMS, ...files } = found;
  expect(SHA256SUMS).toBe(
    Object.entries(files)
      .map(([name, text]) => `${sha256Of(text)}  ${name}\n`)
      .join(""),
  );
  expect([code, files["files/notes/résumé.txt"], files["files/empty"]]).toEqual([0, "kept", ""]);
  expect(JSON.parse(files["approvals.json"])).toMatchObject([{ approval: { actor: "u-7" } }]);
  expect(JSON.parse(files["events.json"])).toHaveLength(Number(JSON.parse(files["summary.json"]).eventCount));

  const missing = await cli(at, "export", "turn", turn.sessionId, "-o", "none.zip");
  expect([missing.code, readdirSync(at.cwd)], missing.stderr).toEqual([5, [`${turn.sessionId}.zip`]]);
  const [{ items }] = await collect(rota.evidence.exportTurn({ turnId: turn.id }));
  for (const some of [items.slice(0, -1), items.toSpliced(5, 1)])
    await expect(buffer(zipOf([{ items: some }]))).rejects.toThrow("broken off");
});

test("rota eval passes a bundle as exported, and reports a mismatch and a damaged file in its table and in JUnit", async () => {
  const { shop, turn, at } = await refunded();
  mkdirSync(join(at.cwd, "evals/more"), { recursive: true });
  await cli(at, "export", "evaluation", turn.id, "-o", "evals/good.json");
  const text = readFileSync(join(at.cwd, "evals/good.json"), "utf8");
  const write = (name, content) => writeFileSync(join(at.cwd, "evals", name), content);
  write("more/windows.json", `\uFEFF${text.replaceAll("\n", "\r\n")}`);
  const passed = await cli(at, "eval", "evals");
  expect([passed.code, passed.stdout.trim().split("\n").at(-1)]).toEqual([
    0,
    "2 passed, 0 mismatched, 0 in error",
  ]);
  expect(passed.stderr).toContain("[2/2] pass");

  const bundle = JSON.parse(text);
  write("a&b.json", JSON.stringify({ ...bundle, expectedOutput: "</failure>\uffff", calls: [] }));
  write("typo.json", JSON.stringify({ ...bundle, calls: [...bundle.calls, { nmae: "x" }] }));
  write("windows-1252.json", Buffer.from('{"expectedOutput": "café"}', "latin1"));
  const { code, stdout } = await cli(at, "eval", "evals", "--junit", "junit.xml");
  expect(code).toBe(1);
  expect(stdout).toMatch(/mismatch +differs +1, 1 off .* evals\/a&b.json/);
  expect(stdout).toMatch(/calls\[1\]: .*"nmae".*save the file as UTF-8/s);
  const xml = readFileSync(join(at.cwd, "junit.xml"), "utf8");
  expect(xml).toContain('tests="5" failures="1" errors="2"');
  expect(xml).toContain('name="evals/a&#38;b.json"');
  expect(xml).toContain("expected &#34;&#60;/failure&#62;\\uffff&#34;</failure>");
  expect(shop.calls).toHaveLength(1);
});

test("rota eval tells of a live tool's approval and goes on after it, and cancels a replay that takes too long", async () => {
  let isStuck = false;
  const script = callsThenDone(call("shop__refund", { order: 1 }));
  const { rota, shop, turn, at } = await refunded((request) => (isStuck ? [never] : script(request)));
  await cli(at, "export", "evaluation", turn.id);
  const live = launch(at, "eval", ".", "--live-tools");
  await live.sees("waits for approval");
  const { approvals } = await rota.approvals.listApprovals({ states: [1] });
  await resolve(rota, approvals[0], "approve");
  expect([(await live.ended).code, shop.calls.length]).toEqual([0, 2]);

  isStuck = true;
  const { code, stdout } = await cli(at, "eval", ".", "--timeout", "100ms", "--json");
  const [{ result, turnId }] = JSON.parse(stdout).results;
  expect([code, result]).toEqual([1, "error"]);
  expect((await ended(rota, { id: turnId })).cancelReason).toContain("--timeout");
});
