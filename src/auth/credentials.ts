import { hash, randomBytes } from "node:crypto";
import { fromJsonString } from "@bufbuild/protobuf";
import { LRUCache } from "lru-cache";
import PQueue from "p-queue";
import { ErrorReason, type KeyRole, TokenGrantSchema } from "../contract.js";
import { isRefusal, Refusal } from "../session/refusal.js";
import { credentialByHash, credentialState } from "../store/credentials.js";
import type { Queries } from "../store/database.js";
import { Recent } from "../store/recent.js";
import type { CredentialRow } from "../store/tables.js";
import { within } from "../waiting.js";
import { anyone, type Caller, grantedPermissions, rolePermissions } from "./caller.js";

const prefixes = { key: "rota_key_", token: "rota_token_" };
const recheckMs = 500;
const rechecksAtOnce = 4;
const patienceMs = 2000;

type State = Awaited<ReturnType<typeof credentialState>>;

interface Known {
  readonly caller: Caller;
  readonly row: CredentialRow;
  /** What the state's version was before the row was read. */
  readonly version: string;
}

/** 256 random bits cannot be guessed from their hash, so it needs no salt and no stretching. */
export function newSecret(kind: keyof typeof prefixes): { secret: string; hash: string } {
  const secret = prefixes[kind] + randomBytes(32).toString("hex");
  return { secret, hash: hash("sha256", secret, "hex") };
}

/** Says who an `authorization` header speaks for, and ends the streams of one that no longer does. */
export class Credentials {
  readonly #recent = new Recent<State>();
  readonly #known = new LRUCache<string, Known>({ max: 50_000 });
  /** By header. */
  readonly #watchers = new Map<string, Set<(refusal: Refusal) => void>>();
  #last: State | undefined;
  #rereading: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(private readonly queries: Queries) {}

  async hasKeys(): Promise<boolean> {
    return (await this.#state()).hasKeys;
  }

  async authenticate(header: string): Promise<Caller> {
    const { version, hasKeys } = await this.#state();
    const secret = /^\s*bearer\s+(\S+)\s*$/i.exec(header)?.[1] ?? "";
    // A token is held to its grant even now, so that a page behaves in development as it will later.
    if (!hasKeys && !secret.startsWith(prefixes.token)) return anyone;
    if (!secret)
      throw unauthenticated("This server needs a key or a token, as the header `authorization: Bearer …`.");

    const key = hash("sha256", secret, "hex");
    let known = this.#known.get(key);
    if (known?.version !== version) {
      const row = /^rota_[a-z]+_[\da-f]{64}$/.test(secret)
        ? await credentialByHash(this.queries, key)
        : undefined;
      known = row && { row, version, caller: callerOf(row) };
      this.#known.set(key, known);
    }
    const wasMintedOpenly = known?.row.key_id === "" && hasKeys;
    if (!known || wasMintedOpenly) throw unauthenticated("The key or token is unknown, or has been revoked.");
    if ((known.row.expire_time ?? Infinity) <= Date.now())
      throw unauthenticated("The token has expired. Get another from your backend.");
    return known.caller;
  }

  /** Calls `end` if the header stops being good, until the returned function is called. */
  watch(header: string, end: (refusal: Refusal) => void): () => void {
    const watchers = this.#watchers.get(header) ?? new Set();
    this.#watchers.set(header, watchers.add(end));
    this.#timer ??= setTimeout(() => this.#recheck(), recheckMs).unref();
    return () => {
      if (watchers.delete(end) && watchers.size === 0) this.#watchers.delete(header);
    };
  }

  async #recheck(): Promise<void> {
    const checks = [...this.#watchers].map(
      ([header, watchers]) =>
        () =>
          this.authenticate(header).catch((error: unknown) => {
            if (isRefusal(error, ErrorReason.UNAUTHENTICATED)) for (const end of watchers) end(error);
          }),
    );
    await new PQueue({ concurrency: rechecksAtOnce }).addAll(checks);
    this.#timer = this.#watchers.size > 0 ? this.#timer?.refresh() : undefined;
  }

  /** While the database is away or silent the last state stands, so that an operator can still ask what is wrong. */
  #state(): Promise<State> {
    return this.#recent.get(async () => {
      if (this.#last) await (this.#rereading ?? this.#reread());
      else this.#last = await credentialState(this.queries);
      return this.#last;
    });
  }

  #reread(): Promise<void> {
    const read = credentialState(this.queries)
      .catch(() => this.#last)
      .then((state) => {
        [this.#last, this.#rereading] = [state, undefined];
      });
    this.#rereading = within(patienceMs, read);
    return this.#rereading;
  }
}

function callerOf({ id, tenant, role, token_grant }: CredentialRow): Caller {
  const grant = token_grant === null ? undefined : fromJsonString(TokenGrantSchema, token_grant);
  const permissions = grant ? grantedPermissions(grant) : rolePermissions[role as KeyRole];
  return { tenant, credentialId: id, grant, permissions: new Set(permissions) };
}

function unauthenticated(message: string): Refusal {
  return new Refusal(ErrorReason.UNAUTHENTICATED, message);
}
