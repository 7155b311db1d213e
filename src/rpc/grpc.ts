import { promisify } from "node:util";
import { type DescFile, toBinary } from "@bufbuild/protobuf";
import { FileDescriptorProtoSchema } from "@bufbuild/protobuf/wkt";
import { logVerbosity, Server, ServerCredentials, setLogVerbosity } from "@grpc/grpc-js";
import { ReflectionService } from "@grpc/reflection";
import { HealthImplementation, service as healthService } from "grpc-health-check";
import type { Config } from "../config/schema.js";
import { file_rota_v1_error } from "../contract.js";
import { limits } from "../limits.js";
import { within } from "../waiting.js";
import { addRoute } from "./grpc-adapter.js";
import { addressOf, cannotListen, closeGraceMs, type Listener } from "./listener.js";
import type { Route } from "./route.js";

export interface GrpcListener extends Listener {
  setServing(serving: boolean): void;
}

/** Serves gRPC, with reflection and `grpc.health.v1`. */
export async function listenGrpc(
  { host, grpcPort }: Config["server"],
  routes: readonly Route[],
): Promise<GrpcListener> {
  // grpc-js would print a failed bind itself, beside the one line that says what to do.
  if (!process.env.GRPC_VERBOSITY) setLogVerbosity(logVerbosity.NONE);
  const server = new Server({
    "grpc.max_receive_message_length": limits.requestBytes,
    "grpc.enable_channelz": 0,
  });
  for (const route of routes) addRoute(server, route);

  const services = [...new Set(routes.map(({ method }) => method.parent))];
  const health = new HealthImplementation();
  health.addToServer(server);
  reflection([file_rota_v1_error, ...services.map(({ file }) => file)]).addToServer(server);

  const address = addressOf(host, grpcPort);
  const bind = promisify(server.bindAsync).bind(server);
  const port = await bind(address, ServerCredentials.createInsecure()).catch((error: unknown) => {
    server.forceShutdown();
    throw cannotListen(address, "--grpc-port", error);
  });

  return {
    address: addressOf(host, port),
    setServing(serving) {
      for (const name of ["", ...services.map(({ typeName }) => typeName)]) {
        health.setStatus(name, serving ? "SERVING" : "NOT_SERVING");
      }
    },
    async close() {
      await within(closeGraceMs, promisify(server.tryShutdown).call(server));
      server.forceShutdown();
    },
  };
}

function reflection(roots: DescFile[]): ReflectionService {
  const files = new Set(roots);
  for (const file of files) for (const dependency of file.dependencies) files.add(dependency);
  const fileDescriptorProtos = [...files].map(({ proto }) =>
    Buffer.from(toBinary(FileDescriptorProtoSchema, proto)),
  );
  const format = "Protocol Buffer 3 DescriptorProto";
  const rota = { format, type: {}, fileDescriptorProtos } as unknown as PackageDefinition[string];
  const health = healthService.Check?.requestType;
  return new ReflectionService({ rota, ...(health && { health }) });
}

type PackageDefinition = ConstructorParameters<typeof ReflectionService>[0];
