import { create } from "@bufbuild/protobuf";
import sharp from "sharp";
import { expect, test } from "vitest";
import { fileRulesOf, noFiles, showFiles } from "../../../../src/agent/models/attachments/attachments.js";
import { MessageSchema, Role } from "../../../../src/base/contract.js";
import { isTextFile } from "../../../../src/base/parts.js";
import { exportEvaluation } from "../../../../src/client/index.js";
import { startModelDouble } from "../../../support/model-double.js";
import { startRota } from "../../../support/rota.js";
import { ask, refusal, submit } from "../../../support/turns.js";

const file = (name, contentType, value, rest = {}) => ({
  kind: { case: "file", value: { name, contentType, content: { case: "data", value }, ...rest } },
});
const user = (...parts) => create(MessageSchema, { role: Role.USER, parts });
const claude = fileRulesOf({ provider: "anthropic" });
const plain = (width, height, channels = 3) =>
  sharp({ create: { width, height, channels, background: { r: 200, g: 0, b: 0, alpha: 0.5 } } });
const noise = (side) =>
  sharp({
    create: { width: side, height: side, channels: 3, noise: { type: "gaussian", mean: 128, sigma: 60 } },
  });

/** What a model is sent for one file: its text, or its type and what its bytes turn out to be. */
async function shown(data, rules = claude) {
  const [{ parts }] = await showFiles([user(file("a", "image/png", data))], rules);
  const { kind } = parts[0];
  if (kind.case === "text") return kind.value;
  const { format, width, height } = await sharp(kind.value.content.value).metadata();
  return { type: kind.value.contentType, format, width, height, data: kind.value.content.value };
}

async function open() {
  const model = await startModelDouble(() => ["done"]);
  const rota = await startRota({ models: { main: model.config }, agents: { a: { model: "main" } } });
  return { model, rota };
}

const table = "name;price\r\nZoé;5 €\r\n";
const windows = Buffer.from(table.replace("€", "\x80"), "latin1");
const utf16 = Buffer.from(`\uFEFF${table}`, "utf16le");

test("text is read by its byte order mark, its declared charset or as UTF-8, whatever its type", async () => {
  const { rota, model } = await open();
  for (const [type, data, charset] of [
    ["text/csv", Buffer.from(table), "utf-8"],
    ["text/csv", Buffer.from(`\uFEFF${table}`), "utf-8"],
    ['Text/CSV; header=present; Charset="ISO-8859-1"', windows, "windows-1252"],
    ["text/csv", utf16, "utf-16le"],
    ["text/csv; charset=utf-8", Buffer.from(utf16).swap16(), "utf-16be"],
    ["text/csv; charset=utf-16le", utf16.subarray(2), "utf-16le"],
    ["application/vnd.ms-excel", Buffer.from(table), "utf-8"],
    ["application/vnd.ms-excel; charset=windows-1252", windows, "windows-1252"],
    ["application/octet-stream", utf16, "utf-16le"],
    ["video/mp2t", Buffer.from(table), "utf-8"],
    ["image/png", Buffer.from(table), "utf-8"],
  ]) {
    const turn = await ask(rota, "", { input: [file("a.csv", type, data, { charset: "koi8-r" })] });
    const contentType = type.split(";")[0].toLowerCase();
    expect(turn.input[0].kind.value).toMatchObject({ contentType, charset });
    expect(model.requests.at(-1).input).toBe(`<file name="a.csv" type="${contentType}">\n${table}\n</file>`);
  }
  const japanese = Buffer.from([0x93, 0xfa, 0x96, 0x7b]);
  await ask(rota, "", { input: [file("a.txt", "text/plain; charset=Shift_JIS", japanese)] });
  expect(model.requests.at(-1).input).toContain("日本");
});

test("a file that is labelled as text and cannot be decoded is refused, with its name and the cause", async () => {
  const { rota } = await open();
  for (const [type, data, cause] of [
    ["text/csv", windows, "its bytes are not valid utf-8"],
    ["text/csv", Buffer.from("a,b", "utf16le"), "it has NUL characters"],
    ["text/csv", utf16.subarray(0, -1), "its bytes are not valid utf-16le"],
    ["text/csv; charset=ansi", windows, 'its charset, "ansi", is not a supported encoding'],
    ["text/csv; charset=iso-2022-kr", windows, "is not a supported encoding"],
  ]) {
    const { reason, message } = await refusal(submit(rota, "", { input: [file("a.csv", type, data)] }));
    expect(reason).toBe("INVALID_REQUEST");
    expect(message).toContain('input[0].file.data of "a.csv" cannot be read as text/csv');
    expect(message).toContain(cause);
  }
  const empty = file("a.csv", "text/csv", Buffer.of());
  expect((await refusal(submit(rota, "", { input: [empty] }))).message).toContain('of "a.csv" is empty');
  const fromExcel = file("a.csv", "application/vnd.ms-excel", windows);
  expect((await refusal(submit(rota, "", { input: [fromExcel] }))).message).toContain("not valid utf-8");
  expect((await rota.sessions.listSessions({})).sessions).toEqual([]);
});

test("an image with a text type is sent as an image, and other binary data as a note", async () => {
  const { rota, model } = await open();
  const png = await plain(4, 4).png().toBuffer();
  const zip = file("b.zip", "application/zip", Buffer.from("PK\x03\x04\0\0"), { charset: "utf-8" });
  const turn = await ask(rota, "", { input: [file("a.txt", "text/plain", png), zip] });
  expect(turn.input.map(({ kind }) => isTextFile(kind.value))).toEqual([false, false]);
  expect(model.requests[0].messages.at(-1).content).toEqual([
    { type: "image_url", image_url: { url: `data:image/png;base64,${png.toString("base64")}` } },
    { type: "text", text: expect.stringMatching(/^<file name="b.zip".*Not shown: it is not an image/) },
  ]);
});

test("a replay reads the files of its input and its history in the encodings that they were sent in", async () => {
  const { rota, model } = await open();
  const input = [file("a.csv", "text/csv; charset=windows-1252", windows)];
  const { sessionId } = await ask(rota, "", { input });
  const turn = await ask(rota, "", { sessionId, input });
  await rota.evidence.replayEvaluation({ bundle: await exportEvaluation(rota, { turnId: turn.id }) });
  expect(model.requests).toHaveLength(3);
  expect(JSON.stringify(model.requests[2].messages).match(/Zoé;5 €/g)).toHaveLength(2);
});

test("a file that was stored with no charset is read by its byte order mark, and never fails a turn", async () => {
  const stored = user(file("a", "text/csv", utf16), file("b", "text/csv", windows));
  const [{ parts }] = await showFiles([stored], noFiles);
  expect(parts[0].kind.value).toContain(table);
  expect(parts[1].kind.value).toContain("Zo\uFFFD;5");
});

test("an image that fits is sent unchanged, and one with too many pixels is scaled to the bound", async () => {
  const fits = await plain(2000, 10).jpeg().toBuffer();
  expect(await shown(fits)).toMatchObject({ type: "image/jpeg", data: fits });
  const wide = await plain(9000, 90, 4).png().toBuffer();
  expect(await shown(wide)).toMatchObject({ type: "image/png", format: "png", width: 2000, height: 20 });
});

test("an image of too many bytes is made small enough, and is the same each time", async () => {
  const rules = { ...claude, types: { "image/png": 20_000, "image/jpeg": 20_000 } };
  const large = await noise(500).png().toBuffer();
  const first = await shown(large, rules);
  expect(first).toMatchObject({ type: "image/jpeg", format: "jpeg" });
  expect(first.data.length).toBeLessThanOrEqual(20_000);
  expect((await shown(Buffer.from(large), rules)).data).toBe(first.data);
  // Other bounds are another entry in the cache, so this is converted afresh.
  const again = await shown(large, { ...rules, imageSide: 1999 });
  expect(again.data).not.toBe(first.data);
  expect(again.data.equals(first.data)).toBe(true);
});

test("a photograph is turned upright, as its EXIF orientation says", async () => {
  const sideways = await plain(40, 10).withMetadata({ orientation: 6 }).jpeg().toBuffer();
  expect(await shown(sideways)).toMatchObject({ format: "jpeg", width: 10, height: 40 });
});

test.each(["tiff", "avif", "gif"])(
  "a %s image is converted for a provider that lacks the format",
  async (format) => {
    const data = await plain(16, 16).toFormat(format).toBuffer();
    expect(await shown(data, fileRulesOf({ provider: "google" }))).toMatchObject({
      type: "image/png",
      width: 16,
    });
  },
);

test("an animation is sent as its first frame", async () => {
  const frames = await Promise.all([noise(8), plain(8, 8)].map((frame) => frame.png().toBuffer()));
  const gif = await sharp(frames, { join: { animated: true } })
    .gif()
    .toBuffer();
  expect(await shown(gif, fileRulesOf({ provider: "openai" }))).toMatchObject({ format: "png", height: 8 });
});

test("an image that cannot be scaled becomes a note that says why", async () => {
  const huge = await plain(8, 8).jpeg().toBuffer();
  const frame = huge.indexOf(Buffer.from([0xff, 0xc0]));
  for (const offset of [5, 7]) huge.writeUInt16BE(30_000, frame + offset);
  expect(await shown(huge)).toContain("Not shown: it is 30000 by 30000 pixels");
  const cut = (await noise(100).resize(2400, 100).png().toBuffer()).subarray(0, 2000);
  expect(await shown(cut)).toContain("Not shown: the image is damaged");
  expect(await shown(cut, noFiles)).toContain("Not shown: this model cannot read it");
});

test.each([
  ["images", (bytes) => ({ requestImages: 2, requestBytes: 9 * bytes })],
  ["bytes", (bytes) => ({ requestImages: 9, requestBytes: 2.5 * bytes })],
])(
  "past a request's bound on %s the oldest become notes, and other messages keep their identity",
  async (_, bounds) => {
    const png = await plain(4, 4).png().toBuffer();
    const rules = { ...claude, ...bounds(png.length) };
    const image = () => file("a.png", "image/png", png);
    const words = user({ kind: { case: "text", value: "Hello" } });
    const messages = [
      user(image(), file("b", "text/plain", Buffer.from("b"))),
      words,
      user(image()),
      user(image()),
    ];
    const before = await showFiles(messages.slice(0, 3), rules);
    const after = await showFiles(messages, rules);
    expect(before.map(({ parts }) => parts[0].kind.case)).toEqual(["file", "text", "file"]);
    expect(after.map(({ parts }) => parts[0].kind.case)).toEqual(["text", "text", "file", "file"]);
    expect(after[0].parts.map(({ kind }) => kind.value)).toEqual([
      expect.stringContaining("Not shown: newer files"),
      '<file name="b" type="text/plain">\nb\n</file>',
    ]);
    expect(after[1]).toBe(words);
    expect(after[2]).toBe(before[2]);
    expect((await showFiles(messages, rules))[0]).toBe(after[0]);
  },
);
