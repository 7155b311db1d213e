import { createRequire } from "node:module";
import type * as Cel from "@bufbuild/cel";
import type * as Extensions from "@bufbuild/cel/ext";
import { LRUCache } from "lru-cache";
import { messageOf, prefix } from "../text.js";

type Expr = ReturnType<typeof Cel.parse>["expr"];

/** Whether a condition holds, or why that cannot be said. */
type Finding =
  | { readonly holds: boolean; readonly error?: undefined }
  | { readonly holds?: undefined; readonly error: string };

interface Program {
  readonly variables: readonly string[];
  readonly run: (bindings: Record<string, Cel.CelInput>) => Cel.CelResult;
}

const errorBytes = 512;
const typeNames = ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"];
const programs = new LRUCache<string, Program>({ max: 10_000, memoMethod: (source) => compile(source) });

let loaded: { cel: typeof Cel; env: Cel.CelEnv } | undefined;

/** The variables that a CEL expression reads. Throws if it does not parse, or calls an unknown function. */
export function variablesOf(source: string): readonly string[] {
  return programs.memo(source).variables;
}

/** Evaluates a CEL condition over JSON values. Never throws. */
export function evaluate(source: string, facts: Record<string, unknown>): Finding {
  try {
    const { variables, run } = programs.memo(source);
    const value = run(Object.fromEntries(variables.map((name) => [name, inputOf(facts[name])])));
    if (typeof value === "boolean") return { holds: value };
    throw library().cel.isCelError(value) ? value : new Error("its value is neither true nor false");
  } catch (error) {
    return { error: prefix(messageOf(error), errorBytes).toWellFormed() };
  }
}

/** Given a plain object, the library would take a key such as `$typeName` or `constructor` for a type. */
function inputOf(value: unknown): Cel.CelInput {
  if (Array.isArray(value)) return value.map(inputOf);
  if (typeof value !== "object" || value === null) return value as Cel.CelInput;
  return new Map(Object.entries(value).map(([key, inner]) => [key, inputOf(inner)]));
}

function compile(source: string): Program {
  const { cel, env } = library();
  const { expr } = cel.parse(source);
  const variables = [...new Set(freeNames(expr))].filter((name) => !typeNames.includes(name));
  return { variables, run: cel.plan(env, expr) };
}

function freeNames(expr: Expr | undefined): string[] {
  const kind = expr?.exprKind;
  switch (kind?.case) {
    case "identExpr":
      return [kind.value.name];
    case "selectExpr":
      return freeNames(kind.value.operand);
    case "listExpr":
      return kind.value.elements.flatMap(freeNames);
    case "structExpr":
      return kind.value.entries
        .flatMap(({ keyKind, value }) => (keyKind.case === "mapKey" ? [keyKind.value, value] : [value]))
        .flatMap(freeNames);
    case "callExpr": {
      const { function: name, target, args } = kind.value;
      // Operators have names such as `_&&_`, and some are the planner's own.
      if (/^[a-z]\w*$/i.test(name) && !library().env.funcs.find(name)) {
        throw new Error(`there is no function ${name}`);
      }
      return [target, ...args].flatMap(freeNames);
    }
    case "comprehensionExpr": {
      const { iterRange, iterVar, iterVar2, accuVar, loopStep } = kind.value;
      const inner = freeNames(loopStep).filter((name) => ![iterVar, iterVar2, accuVar].includes(name));
      return [...freeNames(iterRange), ...inner];
    }
    case "constExpr":
    case undefined:
      return [];
  }
}

/** Conditions are synchronous, and an import at the top would make every start-up pay for CEL. */
function library(): NonNullable<typeof loaded> {
  if (loaded) return loaded;
  const load = createRequire(import.meta.url);
  const cel: typeof Cel = load("@bufbuild/cel");
  const { strings }: typeof Extensions = load("@bufbuild/cel/ext");
  loaded = { cel, env: cel.celEnv({ funcs: [...strings, ...mixedArithmetic(cel)] }) };
  return loaded;
}

/** Every JSON number is a double, which CEL would compare with `2` but not multiply by it. */
function mixedArithmetic({ celFunc, CelScalar: { DOUBLE, INT } }: typeof Cel): Cel.CelFunc[] {
  const operators: Record<string, (a: number, b: number) => number> = {
    "_+_": (a, b) => a + b,
    "_-_": (a, b) => a - b,
    "_*_": (a, b) => a * b,
    "_/_": (a, b) => a / b,
  };
  return Object.entries(operators).flatMap(([name, apply]) => [
    celFunc(name, [DOUBLE, INT], DOUBLE, (a, b) => apply(a, Number(b))),
    celFunc(name, [INT, DOUBLE], DOUBLE, (a, b) => apply(Number(a), b)),
  ]);
}
