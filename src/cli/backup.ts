import type { Command } from "commander";

export function addBackup(_: Command): void {}
