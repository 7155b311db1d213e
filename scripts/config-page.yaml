# The parts of docs/reference/config.md that are about no one key. The keys are described in config-keys.yaml.

introduction: |
  # Configuration

  This page lists every key of `rota.yaml`. `npm run generate` makes it from the server's schema,
  [config-keys.yaml](../../scripts/config-keys.yaml) and [config-page.yaml](../../scripts/config-page.yaml), so make changes there.

  The top-level keys are {{contents}}.

  ## The file

  `rota serve` reads `rota.yaml` from the current folder, or the file given by `--config`. The file is UTF-8, or UTF-16
  with a byte order mark, and may be JSON. [Flags and variables](cli.md#rota-serve) override it. A mistake, such as an unknown key, stops start-up with the
  key's path and what was expected. With no agents, models or MCP servers, the server has a scripted `demo` agent.

  - A path is relative to the file.
  - A duration has a unit in lower case: `500ms`, `30s`, `5m`, `2h`, `7d`, `2w` or `1y`. A size is in `KiB`, `MiB` or `GiB`.
  - A condition is a [CEL](https://cel.dev) expression in quotes, with the string extensions. `matches` takes RE2 syntax.
    Reading an absent key is an error, so test for it first: `has(args.amount) && args.amount > 100`.
  - A heading with nothing under it is an empty mapping or list. That is not always the same as leaving it out: an agent
    with a bare `tenants:` serves nobody.

  A [reload](../operating/deployment.md#reloading) applies changes to `agents`, `models`, `mcpServers`, `skills`, `routes`,
  `guardrails`, `schedules`, `limits`, `tenants`, `sessions` and `currency`. It applies `sandbox` too, until an agent has had
  the `shell` tool. Every other key needs a restart.

  ## Variables

  `${NAME}` is read from Rota's environment in the values of `headers`, and in an MCP server's `url`, `command`, `args`,
  `env`, `envFile` and `cwd`. Elsewhere it is plain text, as `$NAME` is everywhere. A key whose name ends in `Env` takes the
  name of a variable. An MCP server takes all of these forms:

  | written | becomes |
  | --- | --- |
  | `${NAME}`, `${env:NAME}` | the variable; if it is not set, start-up stops |
  | `${NAME:-default}` | the variable, or the default if it is not set |
  | `${workspaceFolder}`, `${workspaceFolderBasename}` | the server's `workspaceFolder`, and that folder's last name |
  | `${CLAUDE_PROJECT_DIR}` | the variable, or else the same folder |
  | `${userHome}` | the home folder, as does a leading `~` in `command`, `cwd` and `envFile` |
  | `${pathSeparator}`, `${/}` | `/`, or `\` on Windows |
  | `$${` | a plain `${` |
  | `${input:…}`, and any other `${…}` | an error |

  ## In an editor

  `rota.schema.json`, at the root of the package, is a JSON Schema for the file. With it, an editor that uses the YAML
  language server completes keys, shows these descriptions and marks mistakes. `rota init` writes the line that names it:

  ```yaml
  # yaml-language-server: $schema=node_modules/rota/rota.schema.json
  scheduler: { slots: 64 }
  ```

  The schema cannot tell whether a name refers to anything, a condition compiles or a duration is in range. Start-up checks
  those, and so does [`rota doctor`](cli.md#rota-doctor).

examples:
  agents: |
    agents:
      support:
        model: main
        instructions: You handle refunds.
        mcpServers: [billing]
        tools:
          billing__lookup: { approval: never, readOnly: true }
          billing__refund: { askWhen: "args.amount > 100", denyWhen: "args.amount > 1000" }
          "billing__delete*": { approval: deny }
  auth: |
    auth:
      oidc:
        - issuer: https://id.example.com
          audience: rota
          tenant: "claims.org"
          role: "has(claims.groups) && 'ops' in claims.groups ? 'admin' : ''"
  blobs: |
    blobs:
      s3: { bucket: acme-rota, prefix: production, region: eu-west-1 }
  currency: |
    currency: USD
  guardrails: |
    guardrails:
      - { name: cards, when: "input.matches('[0-9]{16}')", message: Leave out card numbers. }
  health: |
    health: { queueAge: 30s, stuckAfter: 1h }
  limits: |
    limits: { runningTurns: 16, queuedTurns: 1000 }
  mcpServers: |
    mcpServers:
      billing:
        url: https://billing.example.com/mcp
        headers: { authorization: "Bearer ${BILLING_TOKEN}" }
      files:
        command: npx
        args: ["-y", "@modelcontextprotocol/server-filesystem", "./work"]
  memory: |
    memory:
      embedding: { provider: openai, model: text-embedding-3-small }
  models: |
    models:
      main: { provider: anthropic, model: claude-sonnet-4-5 }
      local:
        provider: openai-compatible
        baseUrl: http://127.0.0.1:11434/v1
        model: qwen3
        contextTokens: 32768
  network: |
    network:
      allowPrivate: [crm.internal, 10.20.0.0/16]
  retention: |
    retention:
      lifetimes: { superseded: 30d, sessionCore: 1y }
  routes: |
    routes:
      - { name: invoices, when: "input.matches('(?i)invoice')", agent: billing }
  sandbox: |
    sandbox:
      mounts: [/opt/toolchain]
      sizes:
        large: { memory: 16GiB }
  scheduler: |
    scheduler: { slots: 128, grace: 2m }
  schedules: |
    schedules:
      digest:
        cron: "0 9 * * MON-FRI"
        timeZone: Europe/Paris
        input: Summarise yesterday's tickets
  server: |
    server:
      host: 0.0.0.0
      tls: { cert: tls/cert.pem, key: tls/key.pem }
      corsOrigins: [https://app.example.com]
  sessions: |
    sessions:
      allow: [prompt, skills, files, timeout, metadata, mcpServers]
  skills: |
    skills: [./skills, ./vendor/pdf.zip]
  tenants: |
    tenants:
      acme: { runningTurns: 48, requestsPerSecond: 500 }
  webhooks: |
    webhooks: { timeout: 5s, retryDelays: [10s, 5m, 1h] }
