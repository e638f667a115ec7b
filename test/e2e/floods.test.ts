import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { afterAll, beforeAll, expect, it } from "vitest";
import { WebSocket } from "ws";
import { Baton, type Session } from "../../src/client/index.ts";
import { INPUT_MAX_CHARS, KIB, MIB, OUTPUT_FRAME_MAX_BYTES } from "../../src/protocol/limits.ts";
import * as link from "../../src/protocol/sandbox-link.ts";
import { encodeOutput } from "../../src/protocol/session-link-frames.ts";
import { BATON_PROTOCOL, TANGLE_PROTOCOL } from "../../src/protocol/terminal-socket.ts";
import { okJson, type Stack, startStack } from "../support/stack.ts";

/** Each flood offers this much, so whatever kept half of it would pass the cap. The cap is a production isolate's. */
const FLOOD_BYTES = 384 * MIB;
const GROWTH_MAX_BYTES = 128 * MIB;

let stack: Stack;
let bystander: Session;

beforeAll(async () => {
  stack = await startStack();
  const { url, apiKey } = stack.gateway;
  bystander = await new Baton({ url, apiKey }).sandbox(stack.sidecar.sandboxId).start({ harness: "cli-base" });
});
afterAll(() => stack[Symbol.asyncDispose]());

/** Runs a flood, during which the gateway and the sidecar must stay small and another session must keep answering. */
async function contained(flood: () => Promise<unknown>): Promise<void> {
  const pids = [stack.gateway.pid, stack.sidecar.pid];
  const resident = (pid: number): number => Number(execFileSync("ps", ["-o", "rss=", "-p", String(pid)])) * KIB;
  const before = pids.map(resident);
  let over = false;
  const watch = async (): Promise<void> => {
    for (let last = false; !last; ) {
      last = over;
      const { output } = await bystander.send({ text: "echo still''here", until: "stillhere" });
      expect(output).toContain("stillhere");
      expect(Math.max(...pids.map((pid, index) => resident(pid) - Number(before[index])))).toBeLessThan(
        GROWTH_MAX_BYTES,
      );
    }
  };
  const flooding = flood().finally(() => {
    over = true;
  });
  await Promise.all([watch(), flooding]);
}

async function dial(path: string, token: string, headers = {}, protocol?: string): Promise<WebSocket> {
  const options = { headers: { authorization: `Bearer ${token}`, ...headers }, perMessageDeflate: false };
  const socket = new WebSocket(stack.gateway.url + path, protocol, options);
  await once(socket, "open");
  return socket.on("error", () => {});
}

async function attach(protocol: string, sandboxId = stack.sidecar.sandboxId): Promise<WebSocket> {
  const path = `/v1/sidecar-proxy/${sandboxId}/terminals/${crypto.randomUUID()}/ws`;
  const socket = await dial(path, stack.gateway.apiKey, {}, protocol);
  socket.send(JSON.stringify({ type: "init", cols: 80, rows: 24, command: "stty raw -echo; echo up; exec sleep 600" }));
  await received(socket, "up");
  return socket;
}

const received = (socket: WebSocket, text: string): Promise<string> =>
  new Promise((resolve) => socket.on("message", (data) => String(data).includes(text) && resolve(String(data))));

/** Sends as fast as the socket takes it, until the flood is over or the socket closes. */
async function pour(socket: WebSocket, message: (index: number) => string | Uint8Array): Promise<void> {
  for (let index = 0, sentBytes = 0; sentBytes < FLOOD_BYTES && socket.readyState === WebSocket.OPEN; index++) {
    const next = message(index);
    sentBytes += next.length;
    await new Promise((sent) => socket.send(next, sent));
  }
}

it("refuses input past the queue of a process that reads none", async () => {
  const socket = await attach(TANGLE_PROTOCOL);
  const refused = received(socket, "NOT_ACCEPTING_INPUT");
  const frame = JSON.stringify({ type: "input", data: "x".repeat(INPUT_MAX_CHARS) });
  await contained(() => Promise.all([pour(socket, () => frame), refused]));
  socket.terminate();
});

it("refuses frames past the limit, from a client that reads no answer", async () => {
  const socket = await attach(BATON_PROTOCOL);
  const refused = received(socket, "PAYLOAD_TOO_LARGE");
  const frame = "x".repeat(MIB + 1);
  socket.pause();
  await contained(() => pour(socket, () => frame));
  socket.resume();
  await refused;
  socket.terminate();
});

/** A sandbox whose sidecar is the test. */
async function rogueSandbox(): Promise<{ id: string; sandboxLink: WebSocket; linkTo(id: string): Promise<WebSocket> }> {
  const { id, sidecarToken } = await stack.gateway.createSandbox();
  const headers = { [link.LINK_VERSION_HEADER]: String(link.LINK_VERSION), [link.BOOT_ID_HEADER]: "rogue" };
  const sandboxLink = await dial(link.SANDBOX_LINK_PATH, sidecarToken, headers);
  const filesystem = { filesystemIncarnationId: crypto.randomUUID(), filesystemIncarnationProvenance: "fresh" };
  sandboxLink.send(JSON.stringify({ type: "hello", sidecarVersion: "0", ...filesystem, draining: false }));
  return { id, sandboxLink, linkTo: (sessionId) => dial(link.sessionLinkPath(sessionId), sidecarToken, headers) };
}

it("queues nothing for a stalled viewer of a sidecar that ignores its window", async () => {
  const { id, sandboxLink, linkTo } = await rogueSandbox();
  const attaching = attach(TANGLE_PROTOCOL, id);
  const { sessionId } = JSON.parse(await received(sandboxLink, '"dial"'));
  const rogue = await linkTo(sessionId);
  const [asked, synced] = [received(rogue, '"attempt"'), received(rogue, '"sync"')];
  rogue.send(JSON.stringify({ type: "hello", attempts: [] }));
  const size = { cols: 80, rows: 24 };
  const outcome = { ok: true, value: { ...size, shell: "sh", cwd: "/" } };
  rogue.send(JSON.stringify({ type: "outcome", attempt: JSON.parse(await asked).attempt, outcome }));
  const catchUp = { kind: "catch-up", id: JSON.parse(await synced).id, offset: 0, repaintBytes: 2, ...size } as const;
  rogue.send(encodeOutput({ ...catchUp, bytes: Buffer.from("up") }));
  const viewer = await attaching;

  viewer.pause();
  const bytes = new Uint8Array(OUTPUT_FRAME_MAX_BYTES).fill(120);
  await contained(() => pour(rogue, (index) => encodeOutput({ kind: "output", offset: index * bytes.length, bytes })));
  expect(rogue.readyState).toBe(WebSocket.OPEN);
  for (const socket of [viewer, rogue, sandboxLink]) socket.terminate();
});

it("drops the link of a sidecar that asks for answers and reads none", async () => {
  const { id, sandboxLink, linkTo } = await rogueSandbox();
  await okJson(stack.gateway.fetch(`/v1/sidecar-proxy/${id}/agents/sessions`, { json: { sessionId: "s" } }));
  const rogue = await linkTo("s");
  rogue.send(JSON.stringify({ type: "hello", attempts: [] }));
  // Each run that the session does not know is answered with a cancel.
  const frame = JSON.stringify({ type: "runs", held: Array(10_000).fill(crypto.randomUUID()) });
  const closed = once(rogue, "close");
  rogue.pause();
  await contained(() => pour(rogue, () => frame));
  rogue.resume();
  await closed;
  sandboxLink.terminate();
});
