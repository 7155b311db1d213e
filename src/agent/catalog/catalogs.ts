/**
 * Gives each tenant its catalog. Whatever changes a tenant's versions or keys also changes its stamp, one setting that
 * every node reads through a `BriefCache`, and a catalog is made again only when that or the configuration has changed.
 * Tenants that have added nothing, and see the same of the configuration, share one.
 */

import { LRUCache } from "lru-cache";
import { newId } from "../../base/ids.js";
import { notFound } from "../../base/not-found.js";
import { checkId } from "../../base/validate.js";
import { type TenantView, viewOf } from "../../config/tenant-view.js";
import { BriefCache } from "../../engine/db/brief-cache.js";
import type { Queries } from "../../engine/db/database.js";
import { readSetting, writeSetting } from "../../engine/db/settings.js";
import { storeRevisions } from "../../engine/log/queries/revisions.js";
import type { Agent, ConfiguredModel, Pin, StoredVersion } from "./agent.js";
import { Catalog, type House } from "./catalog.js";

/** Where features keep what tenants add. */
export interface TenantStore {
  publishedVersions(tenant: string): Promise<StoredVersion[]>;
  /** Returns the id of each agent that has a version, published or not. */
  versionedAgentIds(tenant: string): Promise<string[]>;
  findVersion(tenant: string, versionId: string): Promise<StoredVersion | undefined>;
  /** Returns those of `shared`'s models that the tenant calls with a key of its own. */
  keyedModels(tenant: string, shared: Catalog): Promise<Map<string, ConfiguredModel>>;
}

interface Known {
  readonly latest: BriefCache<Catalog>;
  made?: { readonly stamp: string; readonly catalog: Catalog };
}

/** Call this first in a transaction that changes a tenant's catalog. It also keeps other such transactions waiting. */
export function markChanged(queries: Queries, tenant: string): Promise<void> {
  return writeSetting(queries, stampOf(tenant), newId());
}

function stampOf(tenant: string): string {
  return `catalog ${tenant}`;
}

export class Catalogs {
  #house: House;
  #tenants = new LRUCache<string, Known>({ max: 2000 });
  /** By the names that are in their view. */
  #shared = new LRUCache<string, Catalog>({ max: 1000 });
  readonly #storedRevisions = new LRUCache<string, true>({ max: 100_000 });

  constructor(
    house: House,
    private readonly store: TenantStore,
  ) {
    this.#house = house;
  }

  /** The configuration in force, with its models and servers. */
  get house(): House {
    return this.#house;
  }

  /** Puts another configuration in force. Work that holds a catalog of the old one keeps it. */
  replace(house: House): void {
    this.#house = house;
    this.#tenants = new LRUCache({ max: this.#tenants.max });
    this.#shared = new LRUCache({ max: this.#shared.max });
  }

  /** Returns a tenant's catalog. Ask once for each piece of work, and keep to that snapshot. */
  of(tenant: string): Promise<Catalog> {
    const known = this.#tenants.get(tenant) ?? { latest: new BriefCache<Catalog>() };
    this.#tenants.set(tenant, known);
    return known.latest.get(() => this.#read(tenant, known));
  }

  /** Returns the catalog as it would be with one of the tenant's versions published, and that version's agent. */
  async trying(tenant: string, versionId: string): Promise<{ catalog: Catalog; agentId: string }> {
    const version = await this.store.findVersion(
      tenant,
      checkId("agent_version", versionId, "agent version"),
    );
    if (!version) throw notFound("agent_version", versionId, "agent version");
    const catalog = (await this.of(tenant)).with(version);
    await this.#storeRevisions(catalog);
    return { catalog, agentId: version.agentId };
  }

  /** Returns the ids of the tenant's agents that have versions and are not in its catalog, in order. */
  async inactiveIds(catalog: Catalog, tenant: string): Promise<string[]> {
    return (await this.store.versionedAgentIds(tenant)).filter((id) => !catalog.agents.has(id)).sort();
  }

  /** Returns the agent that a turn of the catalog's tenant has pinned. */
  pinned(catalog: Catalog, tenant: string, pin: Pin): Promise<Agent | undefined> {
    return catalog.agent(pin, (versionId) => this.store.findVersion(tenant, versionId));
  }

  /** Returns the catalog of every tenant that has this view, and has added nothing. */
  sharedFor(view: TenantView): Catalog {
    const key = JSON.stringify([view.agents, view.models, view.mcpServers].map(Object.keys));
    const catalog =
      this.#shared.get(key) ?? new Catalog(this.#house, view, { versions: [], models: new Map() });
    this.#shared.set(key, catalog);
    return catalog;
  }

  async #read(tenant: string, known: Known): Promise<Catalog> {
    const stamp = (await readSetting(this.#house.queries, stampOf(tenant))) ?? "";
    if (known.made?.stamp === stamp) return known.made.catalog;
    const house = this.#house;
    let catalog = this.sharedFor(viewOf(house.config, tenant));
    if (stamp) {
      const versions = await this.store.publishedVersions(tenant);
      const models = await this.store.keyedModels(tenant, catalog);
      catalog = new Catalog(house, catalog.view, { versions, models });
    }
    await this.#storeRevisions(catalog);
    known.made = { stamp, catalog };
    return catalog;
  }

  /** Stores each agent's definition, for the turns that will pin it. */
  async #storeRevisions({ agents }: Catalog): Promise<void> {
    const unstored = [...agents.values()].filter(({ revision }) => !this.#storedRevisions.has(revision));
    if (unstored.length === 0) return;
    const rows = unstored.map(({ revision, definition }) => ({
      id: revision,
      definition: JSON.stringify(definition),
    }));
    await storeRevisions(this.#house.queries, rows);
    for (const { id } of rows) this.#storedRevisions.set(id, true);
  }
}
