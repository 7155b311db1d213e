import { crc32, deflateRawSync } from "node:zlib";

/** An entry with the fields that tools differ in, or that a damaged zip gets wrong. */
export interface ZipEntry {
  content?: string | Uint8Array;
  /** With its type bits, as in 0o100755. */
  mode?: number;
  /** Windows keeps no modes. */
  system?: "unix" | "windows";
  /** The general purpose flags; 0x800 marks a UTF-8 name, and 0x8 adds a data descriptor. */
  flags?: number;
  method?: number;
  rawName?: Uint8Array;
  declaredBytes?: number;
  checksum?: number;
  /** Where the directory says the entry starts. */
  offset?: number;
}

export type ZipContents = Record<string, string | Uint8Array | ZipEntry>;

/** A zip written field by field, because zip libraries refuse the names and sizes that tests need. */
export function zipOf(contents: ZipContents): Buffer {
  const body: Buffer[] = [];
  const directory: Buffer[] = [];
  let offset = 0;
  for (const [path, value] of Object.entries(contents)) {
    const entry = typeof value === "string" || value instanceof Uint8Array ? { content: value } : value;
    const { local, central } = recordsOf(path, entry, offset);
    body.push(local);
    directory.push(central);
    offset += local.length;
  }
  const listing = Buffer.concat(directory);
  const end = [
    u32(0x06054b50, 0),
    u16(directory.length, directory.length),
    u32(listing.length, offset),
    u16(0),
  ];
  return Buffer.concat([...body, listing, ...end]);
}

/** The text of a small, valid SKILL.md. */
export function skillMd(name: string, description = `Use for ${name}.`): string {
  return `---\nname: ${name}\ndescription: ${description}\n---\n\n# ${name}\n`;
}

function recordsOf(path: string, entry: ZipEntry, offset: number) {
  const {
    flags = 0x800,
    method = 8,
    system = "unix",
    mode = path.endsWith("/") ? 0o40755 : 0o100644,
  } = entry;
  const name = entry.rawName ?? Buffer.from(path);
  const content = Buffer.from(entry.content ?? "");
  const data = method === 8 ? deflateRawSync(content) : content;
  const sizes = u32(entry.checksum ?? crc32(content), data.length, entry.declaredBytes ?? content.length);
  const head = u16(20, flags, method, 0, 0x21);
  const isStreamed = (flags & 0x8) !== 0;
  const local = [u32(0x04034b50), head, isStreamed ? u32(0, 0, 0) : sizes, u16(name.length, 0), name, data];
  if (isStreamed) local.push(u32(0x08074b50), sizes);
  const [madeBy, attributes] = system === "unix" ? [0x314, mode * 0x10000] : [0x14, 0x20];
  const tail = [u16(name.length, 0, 0, 0, 0), u32(attributes, entry.offset ?? offset), name];
  const central = [u32(0x02014b50), u16(madeBy), head, sizes, ...tail];
  return { local: Buffer.concat(local), central: Buffer.concat(central) };
}

function u16(...values: number[]): Buffer {
  return Buffer.from(Uint16Array.from(values).buffer);
}

function u32(...values: number[]): Buffer {
  return Buffer.from(Uint32Array.from(values).buffer);
}
