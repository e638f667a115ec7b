import { once } from "node:events";
import { readFileSync } from "node:fs";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import type { Terminal } from "../../src/client/index.ts";
import { type Relay, type Stack, startRelay, startStack } from "../support/stack.ts";
import { sandboxOf, Viewer, type ViewerOptions, view } from "../support/viewer.ts";

let stack: Stack;
let link: Relay;
beforeAll(async () => {
  stack = await startStack();
  link = await startRelay(stack.gateway);
  await stack.sidecar.restart({ via: link });
});
afterAll(async () => {
  await stack[Symbol.asyncDispose]();
  await link[Symbol.asyncDispose]();
});

const numbers = (count: number): string[] => Array.from({ length: count }, (_, index) => String(index + 1));

/** A terminal whose process keeps all that is typed into it, and the way to read that. */
async function recorder(terminal: Terminal, options?: ViewerOptions): Promise<[Viewer, () => string]> {
  const command = `stty raw -echo; : > ${terminal.id}; echo listening; exec cat >> ${terminal.id}`;
  const viewer = await view(terminal, { ...options, command });
  await expect.poll(viewer.text).toContain("listening");
  return [viewer, () => readFileSync(join(stack.sidecar.workspace, terminal.id), "latin1")];
}

/** A proxy to the gateway with a habit of its own, which `wire` gives it. */
async function startProxy(
  wire: (client: Socket, upstream: Socket) => void,
): Promise<AsyncDisposable & { url: string }> {
  const server = createServer((client) => {
    const upstream = connect(Number(new URL(stack.gateway.url).port), "127.0.0.1");
    client.on("error", () => {}).on("close", () => upstream.destroy());
    upstream.on("error", () => client.destroy());
    wire(client, upstream);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    [Symbol.asyncDispose]: async () => void server.close(),
  };
}

describe.each<[string, number, (relay: Relay) => unknown]>([
  ["the client's socket is cut", 5, (relay) => relay.cut()],
  ["the sidecar's links are cut", 3, () => link.cut()],
  ["the gateway is killed", 2, () => stack.gateway.restart()],
])("when %s", (_, faults, fault) => {
  it("shows each line once and in order, with no repaint", async () => {
    await using relay = await startRelay(stack.gateway);
    // Each batch waits for a key, so that every fault falls while there is output to come.
    const batch = 200;
    const command = `stty -echo; for i in $(seq ${faults * batch}); do echo $i; sleep 0.002; [ $((i % ${batch})) = 0 ] && read x; done; true`;
    using viewer = await view(sandboxOf(stack, relay).terminal(), { command });
    for (let count = 0; count < faults; count++) {
      await expect.poll(() => viewer.lines().length).toBeGreaterThan(count * batch + 10);
      await fault(relay);
      viewer.connection.write("\r");
    }
    expect((await viewer.connection.ended()).exit).toMatchObject({ exitCode: 0 });
    await viewer.drawn();
    expect(viewer.lines()).toEqual(numbers(faults * batch));
    expect(viewer.repaints).toBe(0);
  });

  it("types each key once and in order", async () => {
    await using relay = await startRelay(stack.gateway);
    const [viewer, typed] = await recorder(sandboxOf(stack, relay).terminal(), { inputMaxAgeMs: 120_000 });
    using _viewer = viewer;
    let expected = "";
    const typing = setInterval(() => {
      const word = `${expected.length} `;
      expected += word;
      viewer.connection.write(word);
    }, 2);
    try {
      for (let count = 0; count < faults; count++) {
        const before = expected.length;
        await expect.poll(() => typed().length).toBeGreaterThan(before + 50);
        await fault(relay);
      }
    } finally {
      clearInterval(typing);
    }
    viewer.connection.write("end");
    await expect.poll(typed).toMatch(/end$/);
    expect(typed()).toBe(`${expected}end`);
    expect(viewer.lost).toEqual([]);
  });
});

it("types bytes that are not UTF-8, and a paste larger than a frame", async () => {
  const [viewer, typed] = await recorder(sandboxOf(stack).terminal());
  using _viewer = viewer;
  const paste = "a😀".repeat(60_000);
  viewer.connection.write(Uint8Array.of(0xff, 0x00, 0x80));
  viewer.connection.write(paste);
  const expected = `\xff\x00\x80${Buffer.from(paste).toString("latin1")}`;
  await expect.poll(() => typed().length).toBe(expected.length);
  expect(typed() === expected).toBe(true);
});

describe("behind a proxy that drops traffic without closing", () => {
  it("notices by its heartbeat alone, and types once what was pending", async () => {
    await using relay = await startRelay(stack.gateway);
    const [viewer, typed] = await recorder(sandboxOf(stack, relay).terminal(), { heartbeatMs: 1000 });
    using _viewer = viewer;
    relay.blackhole();
    await viewer.reaches("connecting");
    viewer.connection.write("pending ");
    relay.heal();
    await viewer.reaches("live");
    viewer.connection.write("end");
    await expect.poll(typed).toBe("pending end");
  });

  it("notices long before a heartbeat if someone is typing", async () => {
    await using relay = await startRelay(stack.gateway);
    const [viewer, typed] = await recorder(sandboxOf(stack, relay).terminal(), { heartbeatMs: 3_600_000 });
    using _viewer = viewer;
    relay.blackhole();
    relay.heal();
    viewer.connection.write("swallowed");
    await expect.poll(typed).toBe("swallowed");
  });

  it("reports input that has waited too long, and never types it", async () => {
    await using relay = await startRelay(stack.gateway);
    const options = { heartbeatMs: 1000, inputMaxAgeMs: 200 };
    const [viewer, typed] = await recorder(sandboxOf(stack, relay).terminal(), options);
    using _viewer = viewer;
    relay.blackhole();
    relay.heal();
    viewer.connection.write("rm -rf build\r");
    await expect.poll(() => viewer.lost).toEqual([{ reason: "too-old", data: ["rm -rf build\r"], maybeTyped: false }]);
    viewer.connection.write("end");
    await expect.poll(typed).toBe("end");
  });
});

it("keeps a silent connection through a proxy that cuts idle ones", async () => {
  const IDLE_MS = 3000;
  let idleCuts = 0;
  await using proxy = await startProxy((client, upstream) => {
    client.pipe(upstream).pipe(client);
    client.setTimeout(IDLE_MS, () => {
      idleCuts++;
      client.destroy();
    });
  });
  const terminal = sandboxOf(stack, proxy).terminal();
  const [viewer, typed] = await recorder(terminal, { heartbeatMs: IDLE_MS / 3 });
  using _viewer = viewer;
  await sleep(2 * IDLE_MS);
  expect(idleCuts).toBe(0);

  // The same proxy does cut a connection whose heartbeat is too slow, and even then the same process answers.
  using slow = await view(terminal);
  await expect.poll(() => idleCuts).toBe(1);
  slow.connection.write("still here");
  await expect.poll(typed).toBe("still here");
});

it("never lands on a later process of the same session", async () => {
  await using relay = await startRelay(stack.gateway);
  const direct = sandboxOf(stack).terminal();
  using away = await view(sandboxOf(stack, relay).terminal(direct.id));
  relay.refuse();
  await away.reaches("connecting");
  away.connection.write("meant for the old one\r");
  await direct.delete();
  const [next, typed] = await recorder(direct);
  using _next = next;
  relay.heal();
  expect((await away.connection.ended()).state).toBe("exited");
  expect(away.lost).toMatchObject([{ reason: "closed", maybeTyped: false }]);
  next.connection.write("end");
  await expect.poll(typed).toBe("end");
});

it("never starts a process again after it ended unseen", async () => {
  await using relay = await startRelay(stack.gateway);
  const direct = sandboxOf(stack).terminal();
  using away = new Viewer(sandboxOf(stack, relay).terminal(direct.id), { command: "read x; echo last words; exit 7" });
  await away.reaches("live");
  relay.refuse();
  await direct.input("\r");
  await expect.poll(async () => (await direct.info()).isRunning).toBe(false);
  relay.heal();
  expect(await away.connection.ended()).toMatchObject({ state: "exited", exit: { exitCode: 7 } });
  await away.drawn();
  expect(away.text()).toContain("last words");
  expect((await direct.info()).isRunning).toBe(false);
});

it("runs a command once when the socket that started it dies before it hears so", async () => {
  const direct = sandboxOf(stack).terminal();
  const hasEnded = (): Promise<boolean> =>
    direct.info().then(
      ({ isRunning }) => !isRunning,
      () => false,
    );
  let dials = 0;
  await using proxy = await startProxy((client, upstream) => {
    client.pipe(upstream);
    if (++dials > 1) upstream.pipe(client);
    // The first socket hears its handshake and nothing more.
    else upstream.once("data", (handshake) => client.write(handshake));
  });
  using viewer = new Viewer(sandboxOf(stack, proxy).terminal(direct.id), { command: "echo x >> once; cat once" });
  await expect.poll(hasEnded).toBe(true);
  viewer.connection.wake();
  expect((await viewer.connection.ended()).exit).toMatchObject({ exitCode: 0 });
  await viewer.drawn();
  expect([dials, viewer.text(), readFileSync(join(stack.sidecar.workspace, "once"), "utf8")]).toEqual([2, "x", "x\n"]);
});
