import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { type AddressInfo, connect, createServer } from "node:net";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, it } from "vitest";
import { Baton, hasCode } from "../../src/client/index.ts";
import type { EventPage } from "../../src/protocol/events.ts";
import { LINK_VERSION, LINK_VERSION_HEADER } from "../../src/protocol/sandbox-link.ts";
import { SAVED_START, SAVED_STATES, SAVED_VARIABLES, type SavedState, writeFiles } from "../support/saved-state.ts";
import { Gateway, okJson, Sidecar, startGateway, tempDir } from "../support/stack.ts";

// The saved state grows older by the day, so this asks only for what no retention ends.
it.each(readdirSync(SAVED_STATES))("opens the state in %s, and goes on from it", async (file) => {
  const saved: SavedState = JSON.parse(String(gunzipSync(readFileSync(join(SAVED_STATES, file)))));
  await using gateway = new Gateway(await tempDir(), {});
  writeFiles(gateway.stateDir, saved.gateway);
  await gateway.restart();
  await using sidecar = new Sidecar(gateway, await tempDir(), { sandbox: saved.sandbox });
  writeFiles(sidecar.stateDir, saved.sidecar);
  await sidecar.restart();

  const baton = new Baton({ url: gateway.url, apiKey: saved.keys.live });
  const sandbox = baton.sandbox(saved.sandbox.id);
  expect((await gateway.fetch("/v1/sandboxes", { token: saved.keys.revoked })).status).toBe(401);
  expect(await baton.listSandboxes()).toMatchObject({ total: 1, sandboxes: [{ name: "saved" }] });
  await expect(baton.sandbox(saved.deletedSandboxId).info()).rejects.toMatchObject({ code: "NOT_FOUND" });
  expect(await sandbox.info()).toMatchObject({
    filesystemIncarnationId: saved.filesystemIncarnationId,
    filesystemIncarnationProvenance: "restored",
  });

  const retried = await sandbox.start(SAVED_START);
  expect(retried.ref).toEqual(saved.session.ref);
  expect(await retried.status()).toMatchObject({ state: "exited", reason: "stopped" });
  const next = await sandbox.start({ ...SAVED_START, operationId: "second-start" });
  expect(next.control?.generation).toBe(Number(saved.session.control?.generation) + 1);
  const answer = await next.send({ text: 'printf %s "$SAVED_VALUE" | wc -c', until: "\\d+\\s" });
  expect(answer.output).toContain(String(SAVED_VARIABLES.SAVED_VALUE.length));

  const rerun = sandbox.runs.dispatch("echo once", { harness: "cli-base", executionId: "first-run" });
  const ranAtMs = await rerun.then(
    async (run) => (await run.status()).startedAt,
    (error: unknown) => (hasCode(error, "EXPIRED") ? 0 : Promise.reject(error)),
  );
  expect(ranAtMs).toBeLessThan(Date.parse(next.ref.startedAt));
  const events = gateway.fetch(`/v1/sandboxes/${sandbox.id}/events?type=link.opened&last=1`);
  expect((await okJson<EventPage>(events)).events[0]?.id).toBeGreaterThan(saved.eventCursor);
});

it("tells a sidecar that is one link version behind to upgrade, and it says so and exits", async () => {
  await using gateway = await startGateway();
  const [present, earlier] = [LINK_VERSION, LINK_VERSION - 1].map((version) => `${LINK_VERSION_HEADER}: ${version}`);
  await using backdating = createServer((client) => {
    const upstream = connect(Number(new URL(gateway.url).port), "127.0.0.1");
    client.on("data", (request) => upstream.write(String(request).replace(present as string, earlier as string)));
    client.on("error", () => {}).on("close", () => upstream.destroy());
    upstream.on("error", () => client.destroy()).pipe(client);
  });
  await once(backdating.listen(0, "127.0.0.1"), "listening");
  const via = { url: `http://127.0.0.1:${(backdating.address() as AddressInfo).port}` };
  await expect(gateway.startSidecar({ via })).rejects.toThrow(/"code":1.*Upgrade the sidecar/);
});
