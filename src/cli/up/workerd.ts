import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { createServer, isIPv6 } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import type { Secrets } from "../../protocol/settings.ts";
import { gatewayConfig } from "./gateway-bundle.ts";

export type WorkerdOptions = {
  host: string;
  port: number;
  stateDir: string;
  vars: Record<string, string>;
  secrets: Secrets;
};

export type Workerd = AsyncDisposable & {
  url: string;
  /** Aborts when workerd ends, with an error that says how. */
  ended: AbortSignal;
};

// Ctrl-C reaches the whole process group, and the gateway must stay until the sidecar has reported its last exits.
const IGNORING_TERMINAL_SIGNALS = `trap '' INT HUP; exec "$@"`;
// Its input closes when this process ends, even by SIGKILL. Node has no other portable way to take a child along.
const KILL_WHEN_INPUT_CLOSES = `trap '' INT HUP TERM; read -r _; kill -9 "$1"`;

const LOOPBACK_FOR_WILDCARD: Record<string, string> = { "0.0.0.0": "127.0.0.1", "::": "::1" };

const hostAndPort = (host: string, port: number): string => `${isIPv6(host) ? `[${host}]` : host}:${port}`;

/** Runs the gateway, with its objects on disk under `stateDir`. It ends when this process does. */
export async function startWorkerd({ host, port, stateDir, vars, secrets }: WorkerdOptions): Promise<Workerd> {
  await checkAddress(host, port);
  // Left out: what only Cloudflare reads, and workerd would refuse or warn about.
  const { send_metrics: _, observability: __, preview_urls: ___, ...config } = await gatewayConfig(vars);
  const configPath = join(stateDir, "workerd.json");
  await writeFile(configPath, JSON.stringify({ ...config, secrets: { required: Object.keys(secrets) } }, null, 2));

  const binary: string = createRequire(import.meta.url)("workerd").default;
  const address = `http=${hostAndPort(host, port)}`;
  const serve = ["serve", configPath, "--data-dir", join(stateDir, "objects"), "-s", address, "--control-fd", "3"];
  const workerd = spawn("/bin/sh", ["-c", IGNORING_TERMINAL_SIGNALS, "sh", binary, ...serve], {
    env: { ...process.env, ...secrets },
    // Its logs go to standard error, since scripts read standard output.
    stdio: ["ignore", 2, 2, "pipe"],
  });
  const watchdog = spawn("/bin/sh", ["-c", KILL_WHEN_INPUT_CLOSES, "baton-watchdog", String(workerd.pid)], {
    env: {},
    stdio: ["pipe", "ignore", "ignore"],
  });
  const ended = new AbortController();
  const reaped = Promise.all([
    endOf(workerd).then((how) => {
      watchdog.kill("SIGKILL");
      ended.abort(new Error(`The gateway stopped: workerd ended with ${how}.`));
    }),
    endOf(watchdog),
  ]);

  for await (const line of createInterface(workerd.stdio[3] as Readable)) {
    const message: { event: string; port: number } = JSON.parse(line);
    if (message.event !== "listen") continue;
    return {
      url: `http://${hostAndPort(LOOPBACK_FOR_WILDCARD[host] ?? host, message.port)}`,
      ended: ended.signal,
      async [Symbol.asyncDispose](): Promise<void> {
        // SIGTERM would wait for every open socket. Nothing is lost: an object commits its writes before it answers.
        workerd.kill("SIGKILL");
        await reaped;
      },
    };
  }
  await reaped;
  throw ended.signal.reason;
}

async function endOf(child: ChildProcess): Promise<string> {
  const [code, signal] = await once(child, "exit");
  return signal ?? `exit code ${code}`;
}

async function checkAddress(host: string, port: number): Promise<void> {
  const probe = createServer();
  try {
    await once(probe.listen(port, host), "listening");
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code === "EADDRINUSE")
      throw new Error(`Port ${port} is in use. Choose another with --port, or any with --port 0.`);
    throw new Error(`Cannot listen on ${hostAndPort(host, port)} (${message}). Check --host and --port.`);
  }
  await once(probe.close(), "close");
}
