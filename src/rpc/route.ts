import type {
  DescMessage,
  DescMethod,
  DescMethodServerStreaming,
  DescMethodUnary,
  DescService,
  Message,
  MessageInitShape,
  MessageShape,
} from "@bufbuild/protobuf";
import { Code, ConnectError } from "@connectrpc/connect";
import type { Logger } from "pino";
import { ErrorReason } from "../contract.js";
import { Refusal } from "../session/refusal.js";
import { toConnectError } from "./errors.js";

/** The part of Connect's `HandlerContext` that both listeners supply. */
export interface Transport {
  readonly signal: AbortSignal;
  /** A URL on the HTTP port, with the host name by which the caller knows this server. */
  readonly url: string;
}

export interface Call {
  readonly tenant: string;
  readonly transport: Transport;
}

/** A Connect service implementation whose context says who calls. */
export type Handlers<Service extends DescService> = {
  [Name in keyof Service["method"]]: Service["method"][Name] extends DescMethodUnary<
    infer Input,
    infer Output
  >
    ? (request: MessageShape<Input>, call: Call) => Promise<MessageInitShape<Output>>
    : Service["method"][Name] extends DescMethodServerStreaming<infer Input, infer Output>
      ? (request: MessageShape<Input>, call: Call) => AsyncIterable<MessageInitShape<Output>>
      : never;
};

export type Response = MessageInitShape<DescMessage>;

/** One RPC as a listener serves it. It fails only with a `ConnectError` that is fit to send. */
export type Route =
  | { kind: "unary"; method: DescMethod; handle(request: Message, transport: Transport): Promise<Response> }
  | {
      kind: "stream";
      method: DescMethod;
      handle(request: Message, transport: Transport): AsyncIterable<Response>;
    };

const tenant = "default";

/** Wraps a service's handlers, once for both listeners, in the caller's identity, error mapping and logging. */
export function routesOf<Service extends DescService>(
  service: Service,
  handlers: Handlers<Service>,
  log: Logger,
): Route[] {
  return service.methods.map((method): Route => {
    const handler = handlers[method.localName] as (request: Message, call: Call) => unknown;
    const report = (error: unknown, { signal }: Transport) => {
      // The caller has left, or run out of time.
      if (signal.aborted && error === signal.reason) return ConnectError.from(error, Code.Canceled);
      if (error instanceof Refusal)
        log.debug({ rpc: method.name, reason: ErrorReason[error.reason] }, error.message);
      else log.error({ rpc: method.name, err: error }, "A call failed unexpectedly");
      return toConnectError(error);
    };
    if (method.methodKind === "unary") {
      return {
        kind: "unary",
        method,
        async handle(request, transport) {
          try {
            return (await handler(request, { tenant, transport })) as Response;
          } catch (error) {
            throw report(error, transport);
          }
        },
      };
    }
    return {
      kind: "stream",
      method,
      async *handle(request, transport) {
        try {
          yield* handler(request, { tenant, transport }) as AsyncIterable<Response>;
        } catch (error) {
          throw report(error, transport);
        }
      },
    };
  });
}
