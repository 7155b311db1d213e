// Makes docs/reference/cli.md from the commands' own help.
import { details, exitCodeRows, fullName, paragraphsOf } from "../src/cli/help/help.ts";
import { code, escaped, link, table } from "./markdown.js";

const introduction = `# Command line

This page lists every command of \`rota\`, with the text of its \`--help\`. \`npm run generate\` makes it from
[src/cli](../../src/cli), so make changes there.

## Getting the command

Rota is on no registry. \`npx rota\` runs it in two places only: this repository after \`npm ci\`, and a project that has
installed it. **Anywhere else \`npx rota\`, like \`npm install rota\`, fetches someone else's package of that name.** In
a script, write \`npx --no -- rota\`, which fails instead. Unless \`rota\` is on your \`PATH\`, put \`npx\` before it.`;

const installing = [
  ["a tarball, `rota-<version>.tgz`", "`npm ci && npm pack`, in this repository"],
  ["`npx rota` and the imports, from it", "`npm install <path>/rota-<version>.tgz`, in your project"],
  [
    "the same, from the repository",
    "`npm install git+<its URL>#<tag or commit>`, which builds as it installs",
  ],
  ["`rota` on your `PATH`", "`npm install --global <path>/rota-<version>.tgz`"],
];

/** The variables that stand for no flag. */
const variables = [
  ["`ROTA_API_KEY`", "The key, token or JWT that a command sends."],
  ["`ROTA_SECRET_KEY`", "The server's [sealing keys](../operating/secrets.md), separated by commas."],
  ["`NODE_EXTRA_CA_CERTS`", "A PEM file of private certificate authorities to trust."],
  ["`HTTPS_PROXY`, `NODE_USE_ENV_PROXY=1`", "A proxy for the server's requests, on Node 22.21, 24 or newer."],
  ["`PGSSLMODE`", "PostgreSQL's `sslmode`, if the URL has none."],
  ["`OTEL_*`", "OpenTelemetry's settings, for [traces](../operating/monitoring.md)."],
];

/** The flags that every command that calls a server has. They are listed once. */
const clientFlags = ["--url", "--tenant", "--json", "--patience"];

const everyCommand = (command) => [command, ...command.commands.flatMap(everyCommand)];
const callsServer = ({ options }) => clientFlags.every((flag) => options.some(({ long }) => long === flag));

/** Code that is already marked, a flag, a variable, a name in camel case, or the configuration's file. */
const codeWords = /`[^`]*`|(?<![\w-])--[a-z][a-z-]*|\bROTA_\w+|\b[a-z]+[A-Z][a-z]\w*|\brota\.ya?ml/g;

/** Converts help, which is plain text, to Markdown. */
const prose = (text) => escaped(text.replace(codeWords, (found) => code(found.replaceAll("`", ""))));

function flagRow(command, option) {
  if (!option.description) throw new Error(`${option.long} of ${fullName(command)} has no description`);
  const { defaultValue, defaultValueDescription, argChoices, mandatory, envVar } = option;
  const hasDefault = defaultValue !== undefined && defaultValue !== false && defaultValue.length !== 0;
  const notes = [
    prose(option.description),
    mandatory && "required",
    argChoices && `one of ${argChoices.map(code).join(", ")}`,
    hasDefault && `default ${code(defaultValueDescription ?? defaultValue)}`,
    envVar && `variable ${code(envVar)}`,
  ];
  return [code(option.flags), notes.filter(Boolean).join("; ")];
}

function usageOf(command) {
  const words = command.registeredArguments.map((argument) => {
    const name = argument.name() + (argument.variadic ? "..." : "");
    return argument.required ? `<${name}>` : `[${name}]`;
  });
  return [fullName(command), ...(command.commands.length > 0 ? ["<command>"] : words)].join(" ");
}

function describeCommand(command) {
  if (!command.description()) throw new Error(`${fullName(command)} has no description`);
  const isClient = callsServer(command);
  const rows = [
    ...command.registeredArguments
      .filter(({ description }) => description)
      .map((argument) => [code(argument.name()), prose(argument.description)]),
    ...command.options
      .filter(({ hidden, long }) => !hidden && !(isClient && clientFlags.includes(long)))
      .map((option) => flagRow(command, option)),
  ];
  const takers = command.commands.length > 0 ? "Its subcommands take" : "It takes";
  return [
    `${command.parent.parent ? "###" : "##"} ${fullName(command)}`,
    code(usageOf(command)),
    ...paragraphsOf(command).map(prose),
    ...(isClient ? [`${takers} the [common flags](#common-flags).`] : []),
    ...(rows.length > 0 ? [table(["argument or flag", "meaning"], rows)] : []),
  ];
}

export function renderCliPage(rota) {
  const commands = everyCommand(rota);
  const names = commands.map(fullName);
  const unknown = Object.keys(details).filter((name) => !names.includes(name));
  if (unknown.length > 0) throw new Error(`src/cli/help describes what is no command: ${unknown}`);
  const client = commands.find(callsServer);
  const common = client.options.filter(({ long }) => clientFlags.includes(long));
  const blocks = [
    introduction,
    table(["to have", "run"], installing),
    "## Commands",
    table(
      ["command", "what it does"],
      rota.commands.map((command) => [link(command.name(), fullName(command)), prose(command.description())]),
    ),
    "## Common flags",
    ...paragraphsOf(rota).slice(1).map(prose),
    table(
      ["flag", "meaning"],
      common.map((option) => flagRow(client, option)),
    ),
    "Every command takes `--help`, and `rota --version` prints the version.",
    "## Environment variables",
    "A flag's variable is listed with the flag. These stand for no flag:",
    table(["variable", "meaning"], variables),
    "## Exit codes",
    table(
      ["code", "meaning"],
      exitCodeRows().map((row) => row.map(String)),
    ),
    ...commands.slice(1).flatMap(describeCommand),
  ];
  return `${blocks.join("\n\n")}\n`;
}
