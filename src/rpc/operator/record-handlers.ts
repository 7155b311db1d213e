import { z } from "zod";
import {
  ArchiveSessionRequestSchema,
  type OperatorService,
  RecordKind,
  RecordKindSchema,
} from "../../contract.js";
import { eventLines, sessionZip } from "../../records/archives.js";
import { getRecord, listRecords, recordFromRow } from "../../store/records.js";
import { getSession } from "../../store/sessions.js";
import { recordRequest, repeatedBy } from "../../store/uniqueness.js";
import type { Backend } from "../backend.js";
import { chunksOf } from "../chunks.js";
import { paging } from "../paging.js";
import { requestRecord } from "../request-id.js";
import type { Handlers } from "../route.js";
import { checkEnum, checkId, checkName, invalid } from "../validate.js";

type RecordHandlers = Pick<
  Handlers<typeof OperatorService>,
  "listRecords" | "readRecord" | "archiveSession" | "sweep"
>;

export function recordHandlers({ queries, files, records, sweeper }: Backend): RecordHandlers {
  return {
    async listRecords(request, { tenant }) {
      checkName("session_id", request.sessionId);
      checkEnum("kind", RecordKindSchema, [request.kind]);
      const page = paging(tenant, request, z.uuid());
      const { items, next } = await listRecords(queries, tenant, request, page);
      return { records: items, nextPageToken: page.tokenFor(next) };
    },

    async *readRecord({ recordId }, call) {
      yield* chunksOf(await records.open(call.tenant, checkId("record", recordId)), call);
    },

    async archiveSession(request, { tenant }) {
      const kind = request.kind || RecordKind.SESSION_ZIP;
      if (kind !== RecordKind.SESSION_ZIP && kind !== RecordKind.EVENT_ARCHIVE) {
        throw invalid("kind", "must be RECORD_KIND_SESSION_ZIP or RECORD_KIND_EVENT_ARCHIVE");
      }
      const asked = (id: string) => requestRecord(ArchiveSessionRequestSchema, request, id);
      let earlier = await repeatedBy(queries, tenant, asked(""));
      if (!earlier) {
        const { session } = await getSession(queries, tenant, checkId("session", request.sessionId));
        const content =
          kind === RecordKind.SESSION_ZIP
            ? sessionZip(queries, files, tenant, session)
            : eventLines(queries, session);
        const record = await records.write(
          { tenant, sessionId: session.id },
          kind,
          content,
          async (transaction, id) => {
            earlier = await recordRequest(transaction, tenant, asked(id));
            return !earlier;
          },
        );
        if (record) return { record };
      }
      return { record: recordFromRow(await getRecord(queries, tenant, earlier ?? "")) };
    },

    async sweep() {
      const { usageLines, sessions, expired, objects } = await sweeper.sweep();
      return {
        usageLines: BigInt(usageLines),
        sessions: BigInt(sessions),
        expired: BigInt(expired),
        objects: BigInt(objects),
      };
    },
  };
}
