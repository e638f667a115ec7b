import { existsSync, truncateSync, writeFileSync } from "node:fs";
import { readdir, readlink } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it } from "vitest";
import { Baton, type Sandbox } from "../../src/client/index.ts";
import { Capabilities, Metrics } from "../../src/protocol/capabilities.ts";
import { MIB } from "../../src/protocol/limits.ts";
import { okJson, type Sidecar, type Stack, startRelay, startStack } from "../support/stack.ts";

let stack: Stack;
let sandbox: Sandbox;
beforeAll(async () => {
  stack = await startStack();
  sandbox = new Baton({ url: stack.gateway.url, apiKey: stack.gateway.apiKey }).sandbox(stack.sidecar.sandboxId);
});
afterAll(() => stack[Symbol.asyncDispose]());

function sparseFile({ workspace }: Sidecar, name: string, bytes: number): void {
  writeFileSync(join(workspace, name), "");
  truncateSync(join(workspace, name), bytes);
}

it("answers under both bases", async () => {
  const { sandboxId } = stack.sidecar;
  for (const base of [`/v1/sidecar-proxy/${sandboxId}`, `/v1/sandboxes/${sandboxId}/runtime`]) {
    expect(await okJson(stack.gateway.fetch(`${base}/health`))).toEqual({ status: "ok" });
    expect(Capabilities.parse(await okJson(stack.gateway.fetch(`${base}/capabilities`))).interactiveAgent.start).toBe(
      true,
    );
    expect(
      Metrics.parse(await okJson(stack.gateway.fetch(`${base}/metrics/json`))).process.memoryBytes.rss,
    ).toBeGreaterThan(MIB);
  }
});

it("forwards an unknown route, with any method, for an API key only", async () => {
  const { token } = await sandbox.mintToken({ sessionId: "s" });
  for (const method of ["GET", "POST", "PUT", "PATCH", "DELETE"]) {
    const response = await stack.sidecar.fetch("/elsewhere/x", { method });
    expect([response.status, await response.text()]).toEqual([
      404,
      expect.stringContaining(`no route ${method} /elsewhere/x`),
    ]);
    expect((await stack.sidecar.fetch("/elsewhere/x", { method, token })).status).toBe(403);
  }
  expect((await stack.sidecar.fetch("/terminals/x/unknown")).status).toBe(501);
});

it("lets no encoding of a path turn a read into a write", async () => {
  const { token } = await sandbox.mintToken({ scope: "read-only" });
  const json = { path: "smuggled", content: "x" };
  for (const path of [
    "/files/write",
    "/files/%77rite",
    "/files%2Fwrite",
    "/files/read/..%2Fwrite",
    "/files/read%2F..%2Fwrite",
    "//files/write",
  ]) {
    expect([400, 403, 404]).toContain((await stack.sidecar.fetch(path, { json, token })).status);
  }
  expect((await stack.sidecar.fetch("/process/..%2Factivity", { token })).status).toBe(404);
  expect(existsSync(join(stack.sidecar.workspace, "smuggled"))).toBe(false);
});

it("serves a sandbox's HTML as something that no browser runs", async () => {
  await sandbox.files.write("page.html", "<script>alert(1)</script>");
  const { headers } = await stack.sidecar.fetch("/files/raw?path=page.html");
  expect(headers.get("content-type")).toBe("application/octet-stream");
  expect(headers.get("content-security-policy")).toBe("sandbox; default-src 'none'");
  expect(headers.get("x-content-type-options")).toBe("nosniff");
});

it("serves others while a reader of a huge file has stalled", async () => {
  sparseFile(stack.sidecar, "huge", 4096 * MIB);
  const stalled = await stack.sidecar.fetch("/files/raw?path=huge");
  sparseFile(stack.sidecar, "small", 20 * MIB);
  expect((await (await stack.sidecar.fetch("/files/raw?path=small")).arrayBuffer()).byteLength).toBe(20 * MIB);
  await stalled.body?.cancel();
});

it.runIf(process.platform === "linux")("closes the file of a download that is abandoned", async () => {
  sparseFile(stack.sidecar, "abandoned", 4096 * MIB);
  const descriptors = `/proc/${stack.sidecar.pid}/fd`;
  const openFiles = async (): Promise<string[]> =>
    Promise.all((await readdir(descriptors)).map((fd) => readlink(join(descriptors, fd)).catch(() => "")));
  const path = join(stack.sidecar.workspace, "abandoned");
  const download = await stack.sidecar.fetch("/files/raw?path=abandoned");
  expect(await openFiles()).toContain(path);
  await download.body?.cancel();
  await expect.poll(openFiles).not.toContain(path);
});

it("fails the open feed of a token that is revoked", async () => {
  const { token, tokenId } = await sandbox.mintToken({ scope: "read-only" });
  const { pid } = await sandbox.processes.spawn("sleep", ["600"]);
  const feed = await stack.sidecar.fetch(`/process/${pid}/logs`, { token });
  const ended = expect(feed.text()).rejects.toThrow();
  await sandbox.http.json("POST", "/revocations", { json: { tokenId } });
  await ended;
  expect((await stack.sidecar.fetch("/health", { token })).status).toBe(401);
});

it("is honest when the link is cut: 502 if sent, a failed body if begun, and 503 if not sent", async () => {
  await using relay = await startRelay(stack.gateway);
  await using sidecar = await stack.gateway.startSidecar({ via: relay });
  sparseFile(sidecar, "huge", 4096 * MIB);
  const download = await sidecar.fetch("/files/raw?path=huge");
  const sent = sidecar.fetch("/terminals/commands", { json: { command: "touch begun; sleep 20" } });
  await expect.poll(() => existsSync(join(sidecar.workspace, "begun"))).toBe(true);
  relay.refuse();
  expect((await sent).status).toBe(502);
  await expect(download.arrayBuffer()).rejects.toThrow();
  expect((await sidecar.fetch("/terminals/commands", { json: { command: "touch unsent" } })).status).toBe(503);
  relay.heal();
  await expect.poll(async () => (await sidecar.fetch("/health")).status).toBe(200);
  expect(existsSync(join(sidecar.workspace, "unsent"))).toBe(false);
});
