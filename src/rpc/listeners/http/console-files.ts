import { readdir, readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { extname, join } from "node:path";
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import type { ConsoleIssuer } from "../../../base/console-issuer.js";
import type { HttpRequest, HttpResponse } from "../../../base/mounts.js";
import { sendJson } from "./answer.js";

/** Matches the console's pages, with or without a tenant. Other paths stay 404s, so a mistyped call gets no HTML. */
const pages =
  /^(\/t\/[\w.-]+)?(\/|\/(approvals|sessions|overview|agents|schedules|usage|memories|keys|webhooks|signed-in)(\/.*)?)?$/;

const issuersPath = "/issuers.json";

/** Allows nothing inline and no other host, so that injected markup could neither run nor send data out. */
const policy = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "font-src 'self'",
  "img-src 'self' data:",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join("; ");

/** Adds the only addresses that a page may call besides its server: where its issuers give and revoke tokens. */
function policyFor(issuers: readonly ConsoleIssuer[]): string {
  const sources = issuers
    .flatMap(({ endpoints }) => [endpoints?.token ?? [], endpoints?.revocation ?? []].flat())
    .map((text) => new URL(text))
    .map(({ origin, pathname }) => origin + pathname)
    // The issuer chose this text, so it must not be able to add a wildcard or a directive.
    .filter((source) => /^[\w.:/%~@+=[\]-]+$/.test(source));
  return `${policy}; ${["connect-src 'self'", ...sources].join(" ")}`;
}

const types: Record<string, string> = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".svg": "image/svg+xml",
  ".woff2": "font/woff2",
};

type Built = Map<string, { plain: Buffer; zipped: Buffer }>;

/** The console's files. All are read at the first request, so that a page and its assets come from one build. */
let built: Promise<Built> | undefined;

export const isConsolePath = (path: string): boolean =>
  path.startsWith("/assets/") || path === issuersPath || pages.test(path);

export async function serveConsole(
  path: string,
  request: HttpRequest,
  response: HttpResponse,
  issuers: () => Promise<ConsoleIssuer[]>,
): Promise<void> {
  if (request.method !== "GET" && request.method !== "HEAD") {
    return void response.writeHead(405, { allow: "GET, HEAD" }).end();
  }
  if (path === issuersPath) {
    response.setHeader("cache-control", "no-store");
    return sendJson(response, 200, await issuers());
  }
  built ??= readBuild();
  const files = await built.catch(() => {
    built = undefined;
  });
  if (!files)
    return sendJson(response, 503, { message: "The console has not been built. Run `npm run build`." });
  const isPage = pages.test(path);
  const name = isPage ? "/index.html" : path;
  const file = files.get(name);
  if (!file) return void response.writeHead(404).end();

  const acceptsGzip = /\bgzip\b(?!;\s*q=0(\.0*)?(,|$))/.test(String(request.headers["accept-encoding"]));
  const body = acceptsGzip ? file.zipped : file.plain;
  response
    .writeHead(200, {
      "content-type": types[extname(name)] ?? "application/octet-stream",
      "content-length": body.length,
      ...(acceptsGzip && { "content-encoding": "gzip" }),
      vary: "accept-encoding",
      // An asset can be cached for good, because its name includes its hash.
      "cache-control": isPage ? "no-cache" : "public, max-age=31536000, immutable",
      "content-security-policy": policyFor(isPage ? await issuers() : []),
      "cross-origin-opener-policy": "same-origin",
      "referrer-policy": "same-origin",
      "x-content-type-options": "nosniff",
    })
    .end(body);
}

async function readBuild(): Promise<Built> {
  // Start from the package's entry, which is in dist/ whether this code runs from dist/ or from src/.
  const folder = join(createRequire(import.meta.url).resolve("rota"), "../../console");
  const assets = await readdir(join(folder, "assets"));
  const read = async (name: string) => {
    const plain = await readFile(join(folder, name));
    return [name, { plain, zipped: await promisify(gzip)(plain) }] as const;
  };
  return new Map(await Promise.all(["/index.html", ...assets.map((name) => `/assets/${name}`)].map(read)));
}
