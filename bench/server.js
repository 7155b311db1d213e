// The server under test: the package's entry point at its defaults, reporting its own use of the machine.
import { startServer } from "rota";
import { slowTurnConfig, toolTurnConfig } from "./workload.js";

const server = await startServer({
  ...(process.argv[3] === "slow" ? slowTurnConfig : toolTurnConfig),
  server: { ...JSON.parse(process.argv[2]), httpPort: 0, grpcPort: 0, logLevel: "warn" },
});
process.on("message", () => process.send({ cpu: process.cpuUsage(), rss: process.memoryUsage.rss() }));
process.on("disconnect", () => server.close());
process.send(server.grpcAddress);
