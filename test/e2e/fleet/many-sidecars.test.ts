import { randomUUID } from "node:crypto";
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { expect, it } from "vitest";
import { JOIN_PATH, SANDBOX_LINK_PATH } from "../../../src/protocol/sandbox-link.ts";
import { SandboxLink } from "../../../src/sidecar/links/sandbox-link.ts";
import { okJson, startGateway } from "../../support/stack.ts";
import { client } from "./support.ts";

const SIDECARS = 200;
const BACK_WITHIN_MS = 30_000;

const mostInAnyWindow = (timesMs: number[], windowMs: number): number =>
  Math.max(...timesMs.map((from) => timesMs.filter((atMs) => atMs >= from && atMs < from + windowMs).length));

it("counts the dials in the busiest window", () => {
  expect(mostInAnyWindow([0, 150, 160, 249, 250], 100)).toBe(3);
});

it("brings 200 enrolled links back after a restart, and not all at once", async () => {
  await using gateway = await startGateway();
  await using cleanUp = new AsyncDisposableStack();
  const baton = client(gateway);
  const { joinToken } = await baton.fleet.createJoinToken({ name: "image" });
  const welcomed = new Set<string>();

  // The sidecar's own link, with no processes behind it, so that 200 fit on a small machine.
  async function enrol(): Promise<void> {
    const enrolment = gateway.fetch(JOIN_PATH, { token: joinToken, json: { enrolmentId: randomUUID() } });
    const { sidecarToken } = await okJson<{ sidecarToken: string }>(enrolment);
    const hello = {
      sidecarVersion: "1",
      filesystemIncarnationId: randomUUID(),
      filesystemIncarnationProvenance: "fresh",
      draining: false,
    } as const;
    const link = new SandboxLink(
      { gateway: gateway.url, bootId: randomUUID(), token: () => sidecarToken },
      {
        log() {},
        fetch: () => new Response(),
        hello: () => hello,
        backends: async () => [],
        welcomed: (sandboxId) => welcomed.add(sandboxId),
        dial() {},
        drain() {},
        async saveToken() {},
        refused() {},
      },
    );
    cleanUp.defer(() => link.close());
    link.ensure();
  }
  await Promise.all(Array.from({ length: SIDECARS }, enrol));
  const running = async (): Promise<number> => (await baton.listSandboxes({ status: "running", limit: 1 })).total;
  await expect.poll(running, { interval: 250 }).toBe(SIDECARS);

  const dialsMs: number[] = [];
  const onRequest = (message: unknown): void => {
    if ((message as { request: { path: string } }).request.path === SANDBOX_LINK_PATH) dialsMs.push(performance.now());
  };
  subscribe("http.client.request.start", onRequest);
  cleanUp.defer(() => void unsubscribe("http.client.request.start", onRequest));
  welcomed.clear();
  await gateway.restart();
  await expect.poll(() => welcomed.size, { timeout: BACK_WITHIN_MS }).toBe(SIDECARS);
  expect(dialsMs.length).toBeGreaterThanOrEqual(SIDECARS);
  expect(mostInAnyWindow(dialsMs, 100)).toBeLessThanOrEqual(SIDECARS / 4);
  expect(await running()).toBe(SIDECARS);
});
