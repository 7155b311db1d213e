import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

const say = (text) => ({ content: [{ type: "text", text }] });

console.error(`starting with ${process.env.TOKEN}`);
serveStdio(
  () => {
    const server = new McpServer({ name: "child", version: "1" });
    server.registerTool("pid", {}, () => say(`${process.pid}`));
    server.registerTool("env", {}, () => say(JSON.stringify(process.env)));
    server.registerTool("crash", {}, () => process.exit(1));
    return server;
  },
  { legacy: process.argv[2] ?? "serve" },
);
