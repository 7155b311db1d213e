import type { Command } from "commander";

export function addUsage(_: Command): void {}
