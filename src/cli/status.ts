import type { Command } from "commander";

export function addStatus(_: Command): void {}
