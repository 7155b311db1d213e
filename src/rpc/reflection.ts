import { type DescFile, fromBinary, toBinary } from "@bufbuild/protobuf";
import { type FileDescriptorProto, FileDescriptorProtoSchema } from "@bufbuild/protobuf/wkt";
import { ReflectionService } from "@grpc/reflection";
import { service as healthService } from "grpc-health-check";

type PackageDefinition = ConstructorParameters<typeof ReflectionService>[0];

/** Describes these files, what they import, and the health service. */
export function reflection(roots: DescFile[]): ReflectionService {
  const files = new Set(roots);
  for (const file of files) for (const dependency of file.dependencies) files.add(dependency);
  const health = (healthService.Check?.requestType.fileDescriptorProtos ?? []).map((bytes) =>
    nameMapEntries(fromBinary(FileDescriptorProtoSchema, bytes)),
  );
  const fileDescriptorProtos = [...[...files].map(({ proto }) => proto), ...health].map((proto) =>
    Buffer.from(toBinary(FileDescriptorProtoSchema, proto)),
  );
  // Of a package definition, the service reads only the descriptors.
  return new ReflectionService({ all: { fileDescriptorProtos } } as unknown as PackageDefinition);
}

/** protobufjs leaves the `Entry` off a map's type, and Go's clients, grpcurl among them, refuse the file. */
function nameMapEntries(file: FileDescriptorProto): FileDescriptorProto {
  for (const message of file.messageType) {
    for (const entry of message.nestedType) {
      if (!entry.options?.mapEntry || entry.name.endsWith("Entry")) continue;
      for (const field of message.field) if (field.typeName === entry.name) field.typeName += "Entry";
      entry.name += "Entry";
    }
  }
  return file;
}
