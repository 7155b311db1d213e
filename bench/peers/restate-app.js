// The tool turn as a Restate virtual object: one key a session, and one `ctx.run` a step.
import { createServer } from "node:http2";
import { createEndpointHandler, object } from "@restatedev/restate-sdk";
import { converse, outcomeOf } from "./instant.js";

const session = object({
  name: "session",
  handlers: {
    async turn(context, input) {
      const history = (await context.get("messages")) ?? [];
      const added = await converse(history, input, (name, run) => context.run(name, run));
      context.set("messages", [...history, ...added]);
      return outcomeOf(added);
    },
  },
  options: { journalRetention: 0 },
});

// HTTP/2, so that one stream carries a whole invocation, and the handler is never suspended and replayed.
const server = createServer(createEndpointHandler({ services: [session] }));
server.listen(0, "127.0.0.1", () => process.send(`http://127.0.0.1:${server.address().port}`));
process.on("disconnect", () => process.exit());
