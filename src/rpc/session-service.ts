import { create } from "@bufbuild/protobuf";
import { v7 as newId } from "uuid";
import { z } from "zod";
import { CreateSessionRequestSchema, type SessionService, SessionUpdatedSchema } from "../contract.js";
import { limits } from "../limits.js";
import { listMessages } from "../store/events.js";
import { getSession, listSessions } from "../store/sessions.js";
import type { Backend } from "./backend.js";
import { paging } from "./paging.js";
import { requestRecord } from "./request-id.js";
import type { Handlers } from "./route.js";
import { lineageHandlers } from "./session-lineage.js";
import { sessionToCreate } from "./settings.js";
import { checkId, checkLabels, checkName, invalid } from "./validate.js";

const transcriptPosition = z.tuple([z.int(), z.int()]);

export function sessionService(backend: Backend): Handlers<typeof SessionService> {
  const { queries, committer, catalog, router, blobs } = backend;
  return {
    ...lineageHandlers(backend),

    async createSession(request, { tenant }) {
      const session = sessionToCreate("", request);
      if (!router.hasRoutes) session.agentId ||= catalog.defaultId;
      const sessionId = newId();
      const receipt = await committer.submit({
        tenant,
        sessionId,
        create: session,
        command: { type: "createSession", agents: catalog.current },
        request: requestRecord(CreateSessionRequestSchema, request, sessionId),
      });
      const id = "repeatOf" in receipt ? receipt.repeatOf : sessionId;
      return { session: (await getSession(queries, tenant, id)).session };
    },

    async getSession({ key }, { tenant }) {
      if (key.case !== "externalId") {
        return { session: (await getSession(queries, tenant, checkId("session", key.value ?? ""))).session };
      }
      checkName("external_id", key.value);
      return { session: (await getSession(queries, tenant, key.value, "external_id")).session };
    },

    async listSessions(request, { tenant }) {
      checkName("agent_id", request.agentId);
      checkName("user_id", request.userId);
      checkName("parent_session_id", request.parentSessionId);
      checkLabels("labels", request.labels);
      const page = paging(tenant, request, z.uuid());
      const { items, next } = await listSessions(queries, tenant, request, page);
      return { sessions: items, nextPageToken: page.tokenFor(next) };
    },

    async updateSession({ sessionId, title, labels, updateMask }, { tenant }) {
      checkId("session", sessionId);
      checkName("title", title, limits.titleCharacters);
      checkLabels("labels", labels);
      const given = [...(title ? ["title"] : []), ...(Object.keys(labels).length > 0 ? ["labels"] : [])];
      const paths = [...new Set(updateMask?.paths.length ? updateMask.paths : given)];
      if (paths.some((path) => path !== "title" && path !== "labels")) {
        throw invalid("update_mask", "may name only title and labels");
      }
      if (paths.length > 0) {
        const update = create(SessionUpdatedSchema, {
          title: paths.includes("title") ? title : "",
          labels: paths.includes("labels") ? labels : {},
          updateMask: { paths },
        });
        await committer.submit({ tenant, sessionId, command: { type: "updateSession", update } });
      }
      return { session: (await getSession(queries, tenant, sessionId)).session };
    },

    async deleteSession({ sessionId }, { tenant }) {
      await committer.submit({
        tenant,
        sessionId: checkId("session", sessionId),
        command: { type: "deleteSession" },
      });
      return {};
    },

    async *readBlob({ sha256 }, { tenant }) {
      if (!sha256) throw invalid("sha256", "is required");
      for await (const chunk of await blobs.stream(tenant, sha256)) yield { chunk };
    },

    async listMessages(request, { tenant }) {
      const { sessionId, newestFirst } = request;
      const { resumeSequence } = await getSession(queries, tenant, checkId("session", sessionId));
      const page = paging(tenant, request, transcriptPosition);
      const [through, after] = page.after ?? [resumeSequence, undefined];
      const { items, next } = await listMessages(
        queries,
        { sessionId, through, newestFirst },
        { ...page, after },
      );
      const nextPageToken = page.tokenFor(next === undefined ? undefined : [through, next]);
      return { messages: items, resumeSequence: BigInt(through), nextPageToken };
    },
  };
}
