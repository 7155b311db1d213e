import { readFileSync } from "node:fs";
import { Ajv } from "ajv";

export const shippedSchema = JSON.parse(readFileSync("rota.schema.json", "utf8"));

const ajv = new Ajv({ allowUnionTypes: true, strictTypes: true });
const validate = ajv.compile(shippedSchema);

/** What an editor would find wrong with a configuration; empty if nothing. */
export const schemaErrors = (config: unknown) => (validate(config) ? "" : ajv.errorsText(validate.errors));
