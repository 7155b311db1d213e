// The generated contract under one import.
export * from "../gen/rota/v1/agent_service_pb.js";
export * from "../gen/rota/v1/approval_pb.js";
export * from "../gen/rota/v1/approval_service_pb.js";
export * from "../gen/rota/v1/artifact_pb.js";
export * from "../gen/rota/v1/artifact_service_pb.js";
export * from "../gen/rota/v1/error_pb.js";
export * from "../gen/rota/v1/event_pb.js";
export * from "../gen/rota/v1/event_service_pb.js";
export * from "../gen/rota/v1/library_service_pb.js";
export * from "../gen/rota/v1/message_pb.js";
export * from "../gen/rota/v1/operator_service_pb.js";
export * from "../gen/rota/v1/session_pb.js";
export * from "../gen/rota/v1/session_service_pb.js";
export * from "../gen/rota/v1/turn_pb.js";
export * from "../gen/rota/v1/turn_service_pb.js";
