import type { Command } from "commander";

export function addWebhooks(_: Command): void {}
