#!/usr/bin/env node
import { Command } from "commander";
import { ConfigError } from "../config/config-error.js";
import { addServe } from "./serve.js";

const program = new Command("rota").description("Runs AI agent conversations as durable work.");
addServe(program);

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof ConfigError)) throw error;
  console.error(error.message);
  process.exit(2);
}
