import { type Timestamp, timestampDate } from "@bufbuild/protobuf/wkt";

export function isoTime(time: Timestamp | undefined): string | undefined {
  return time && timestampDate(time).toISOString();
}
