import { sql } from "kysely";
import type { Migration } from "../../engine/db/database.js";

export const tenants: Migration = {
  oldestReader: 1,
  statements: ({ key, bytes, erasureTriggers }) => [
    sql`create table agent_versions (
      id ${key} not null primary key,
      tenant text not null,
      agent_id text not null,
      note text not null,
      credential_id text not null,
      author text not null,
      base_version_id text,
      create_time bigint not null,
      publish_time bigint,
      published integer not null,
      definition text not null
    )`,
    sql`create index agent_versions_by_tenant on agent_versions (tenant, id)`,
    sql`create index agent_versions_by_agent on agent_versions (tenant, agent_id, id)`,
    sql`create unique index agent_versions_published on agent_versions (tenant, agent_id) where published = 1`,
    sql`create table model_keys (
      id ${key} not null primary key,
      tenant text not null,
      model text not null,
      audience text not null,
      create_time bigint not null,
      sealed ${bytes} not null
    )`,
    sql`create index model_keys_by_tenant on model_keys (tenant, id)`,
    sql`create index model_keys_by_key on model_keys (substr(sealed, 1, 9))`,
    ...erasureTriggers(["model_keys"]),
  ],
};
