const prompts = `
  At a prompt for a tool call, "y" approves it, "e" edits its arguments, "s" approves the tool for the session, and "n"
  rejects it with feedback. A plan takes "y" or "n". A question takes a choice's number, any text, or "/skip". For an
  unknown outcome, "r" runs the call again, "a" says what it did, and "n" says that it did not happen. An MCP server's
  form asks for each field in turn, and a sign-in asks for the code that its page shows. "/leave" leaves a call,
  question or plan to somebody else. You decide under your login name, in each --group that you give.`;

const download = `
  The bytes are gathered in a temporary file, and handed over only when all have come, so a failure leaves the target as
  it was. A terminal is given only text, up to 1 MiB.`;

const checkedDownload = `${download} A wrong hash exits with 5.`;

const turnCodes = "It exits with 1 if the turn fails, 3 if it is left waiting, and 4 if it is cancelled.";

/** What `--help` says of the commands that work with sessions and agents. A blank line ends a paragraph. */
export const clientDetails: Record<string, string> = {
  "rota run": `
    The model's text goes to standard output, and reasoning, tools, prompts and notes go to standard error. Ctrl-C
    cancels the turn. If the server goes away, the command carries on when it is back. A reply that was cut short is then
    written again, and standard output holds both, so use --json for the exact answer. ${turnCodes}

    Standard input is read when there are no arguments, or in place of the argument "-". --context, --state,
    --output-schema and --tools take JSON if the value starts with "{" or "[", and otherwise the path of a JSON or YAML file.
    --tools maps each tool's name to its description, inputSchema, timeout and retrySafe. With --output-schema, only the
    valid JSON is printed. With --replace and no input, that turn's input is sent again. Flags that override the model,
    instructions, temperature or limits need the agent's allowOverrides.

    It prompts for approvals only at a terminal and without --json. Otherwise it leaves the turn waiting, as it does a
    turn that is paused, waits for a call's result, or sleeps for over a minute. --wait keeps following instead. It does
    not wait for background calls.

    ${prompts}

    With --at or --in it exits with 0 once the turn is booked, or with --wait follows it. --in does not go with
    --request-id, since a repeat would name another time.

    --config makes a new session from a session config, and follows each turn of its "prompt", and then any input given
    here. An entry of its "files" may have a "source", which is a local path relative to the config, and is uploaded first.
    A turn that fails does not stop the next, and the exit code is that of the first turn that did not complete. --agent,
    --user and --tools then apply to the session, and the other flags of a turn to the input alone.`,

  "rota chat": `
    --file, --replace and --state apply to the first message, and the other flags to each. With --session it picks up a
    turn that is running or waiting, unless --if-busy or --replace is given. While the agent sleeps, the next message
    wakes it. With piped input, each line is the next message or answer, and the exit code is that of the last turn.

    ${prompts}`,

  "rota sessions create": `
    --history takes a list of messages, as ListMessages or OpenAI's Chat Completions writes them. No imported call is run.`,
  "rota sessions restart": turnCodes,
  "rota sessions follow": "It ends when all of the sessions have been deleted.",
  "rota sessions delete": "It asks for no confirmation.",
  "rota sessions signal": "The JSON is the signal's payload, which the model reads.",
  "rota sessions set-headers":
    "The values are never arguments, since other users of the machine could see those with ps.",

  "rota turns follow": turnCodes,
  "rota turns regenerate": turnCodes,
  "rota turns request":
    "The body is rebuilt from the log, in the provider's own format. It needs a key, and not a token.",

  "rota ratings set": "A score is any number from -100 to 100, and higher is better.",
  "rota ratings export": `
    A bundle expects no particular answer, since the recorded one was bad, so add an expectedOutput to it. A second
    export leaves the files that exist.`,

  "rota schedules create": "Give either --cron or --every. The input is the text of each turn.",

  "rota approvals": `
    A decision records --actor and each --group, which a rule's approveWhen reads. An approval that was decided with
    "retry" is shown as "retried", but to --state and in JSON it is approved.`,

  "rota calls claim":
    "It prints each call's id, turn and arguments. If none comes within --timeout, it exits with 0.",

  "rota agents publish": `
    Open turns keep their version. The command fails if somebody else publishes between its reading the published version
    and replacing it.`,

  "rota rules test": `
    It judges the stored calls of one tenant by the rules in force and by the draft, and calls no model and no tool. It
    needs an admin's key. Only "approval" and "tools" are read from the file, and they replace the agent's own. It exits with
    7 if a session's log is damaged.

    --since and --until take a date or time in ISO 8601, which is local unless it has an offset, or a duration before
    now. Calls that someone rejected or edited are all shown, whatever --examples says.`,

  "rota artifacts get": `${checkedDownload} After an outage the download resumes.`,
  "rota artifacts put": `
    A path that ends in "/" is a folder. After an outage the upload of a file starts again, and that of a pipe exits with 6.`,
  "rota assets get": checkedDownload,
  "rota blobs get": `A transcript or a turn names each blob by its hash. ${checkedDownload}`,
  "rota records get": download,
  "rota skills put":
    "A folder is checked and zipped first. The upload replaces any earlier one of the same name.",

  "rota memories":
    "--session, --agent, --user, --project or --shared names the scope to list, add to or recall from.",

  "rota eval": `
    It takes every .json and .jsonc file in and under a folder, except hidden ones. The model runs again, while the tools
    answer from the recording. A bundle passes if its replay completes, gives the expected output, and makes the recorded
    calls and no others, and if no call that needed approval would now run without it. The command exits with 1 unless
    every bundle passes. Ctrl-C cancels the replays under way.`,

  "rota sign-ins revoke": "It fails if there is no such sign-in.",

  "rota webhooks rotate-secret": `
    Until the overlap ends, each delivery is signed with both secrets. After a leak, give --overlap 0.`,
  "rota webhooks retry": `
    It also enables a webhook that was disabled. A delivery that has used up its retries gets one more attempt.`,
};
