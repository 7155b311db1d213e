import { expect, test } from "vitest";
import { deadUrl } from "../client/relay.js";
import { lock } from "../support/keys.js";
import { spawnRota } from "../support/process.js";
import { startRota } from "../support/rota.js";
import { collect, logOf, outcomesOf, payloads, resolve } from "../support/turns.js";
import { exampleConfig, fenced } from "./programs.js";

/** Without what differs from run to run, or by language. */
const steady = (text: string) =>
  text
    .replace(/\[resuming after event \d+\]\n/g, "")
    .replace(/in session .+\]/, "in session …]")
    .replace("[y/N] y\n", "[y/N] ")
    .replace("ERROR_REASON_", "");

async function onlySession(rota) {
  const { sessions } = await rota.sessions.listSessions({});
  expect(sessions).toHaveLength(1);
  return { sessionId: sessions[0].id };
}

/** What the three gRPC clients must each do. `launch` starts one with these variables. */
export function behavesAsAClient(language: string, launch, page: string) {
  test("it streams a turn, serves its tool, approves across a crash of the server, and reads an error", async () => {
    const server = await spawnRota(exampleConfig);
    const rota = await (await lock(server)).as("admin");
    const program = launch({ ROTA_GRPC_ADDRESS: server.grpcAddress, ROTA_API_KEY: rota.secret });
    await program.sees("[y/N]");
    await server.kill();
    program.type("y");
    // It comes back in this process, which is quicker than another launch.
    const [httpPort, grpcPort] = [server.url, server.grpcAddress].map((at) => Number(at.split(":").at(-1)));
    await startRota({ ...exampleConfig, server: { httpPort, grpcPort } }, server.storage);

    const { code, stdout, stderr } = await program.ended;
    expect(code, stderr).toBe(0);
    expect(steady(stdout)).toBe(steady(fenced(page, "text")));
    const session = await onlySession(rota);
    expect(stdout).toContain(session.sessionId);
    expect(await outcomesOf(rota, session)).toEqual(["SUCCEEDED", "SUCCEEDED"]);
    const log = await logOf(rota, session);
    expect(payloads(log, "approvalResolved")).toMatchObject([
      {
        approval: { actor: `${language}-example`, credentialId: rota.key.id, decision: { case: "approve" } },
      },
    ]);
    expect(log.at(-1).payload.case).toBe("turnCompleted");
    const file = await collect(
      rota.artifacts.readArtifact({ ...session, key: { case: "path", value: "claim.md" } }),
    );
    expect(Buffer.concat(file.map(({ chunk }) => chunk)).toString()).toBe(
      "Order 1042 was last seen in Oslo.",
    );
  });

  test("any answer but yes rejects the call", async () => {
    const rota = await startRota(exampleConfig);
    const program = launch({ ROTA_GRPC_ADDRESS: rota.grpcAddress });
    program.type("");
    expect(await program.ended).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("changed nothing"),
    });
    expect(await outcomesOf(rota, await onlySession(rota))).toEqual(["SUCCEEDED", "REJECTED"]);
  });

  test("it carries on when someone else decides first", async () => {
    const rota = await startRota(exampleConfig);
    const program = launch({ ROTA_GRPC_ADDRESS: rota.grpcAddress });
    await program.sees("[y/N]");
    await resolve(rota, (await rota.approvals.listApprovals({})).approvals[0], "reject");
    program.type("y");
    expect(await program.ended).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("changed nothing"),
    });
  });

  test("with no server, it says where it looked and stops", async () => {
    const { host } = new URL(await deadUrl());
    const { code, stderr } = await launch({ ROTA_GRPC_ADDRESS: host }).ended;
    expect(code).toBe(1);
    expect(stderr).toMatch(new RegExp(`^Rota at ${host}: .*unavailable`, "i"));
  });
}
