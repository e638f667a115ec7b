import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { connect } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { cleanEnv, Program, type Stack, SYSTEM_NODE, startStack } from "../../test/support/stack.ts";
import { run, TMUX, TTYD, WETTY } from "../install-peers.ts";
import { sessionToken } from "../sessions.ts";
import { type BatonTerminal, BatonViewer } from "./baton-viewer.ts";
import { TtydViewer, WettyViewer } from "./peer-viewers.ts";
import { PROMPT, type Viewer, type ViewerOptions } from "./viewer.ts";

export type Server = {
  port: number;
  /** Makes a new shell ready to be dialled. Baton's and tmux's can be dialled again; the others' end with their socket. */
  shell(): Promise<(options?: ViewerOptions) => Viewer>;
};

export type ServerName = "baton" | "ttyd" | "ttyd+tmux" | "WeTTY";

// The bench has a network namespace to itself, so every port is free.
const PORTS = { ttyd: 7001, tmux: 7002, wetty: 7003 };
const SETTLE_MS = 50;

/** A viewer of a new shell, at its first prompt. */
export async function openShell(server: Server, options?: ViewerOptions): Promise<Viewer> {
  const viewer = (await server.shell())(options);
  await viewer.shown(PROMPT);
  // A resize or a redraw may still be on its way, and would show the prompt again.
  await sleep(SETTLE_MS);
  return viewer;
}

/** Baton and its peers, each serving the same bash in the same folder. */
export class Servers {
  readonly stack: Stack;
  private readonly cleanUp = new AsyncDisposableStack();
  readonly shellScript: string;

  private constructor(stack: Stack) {
    this.stack = this.cleanUp.use(stack);
    this.shellScript = join(stack.sidecar.workspace, "shell");
  }

  static async start(): Promise<Servers> {
    const servers = new Servers(await startStack());
    const script = `#!/bin/sh\ncd "$(dirname "$0")"\nPS1='${PROMPT} ' HISTFILE= exec bash --norc --noprofile\n`;
    await writeFile(servers.shellScript, script, { mode: 0o755 });
    return servers;
  }

  async pick<Name extends ServerName>(...names: Name[]): Promise<Record<Name, Server>> {
    const start: Record<ServerName, () => Promise<Server>> = {
      baton: async () => this.baton(),
      ttyd: () => this.ttyd(),
      "ttyd+tmux": () => this.tmux(),
      WeTTY: () => this.wetty(),
    };
    return Object.fromEntries(await Promise.all(names.map(async (name) => [name, await start[name]()])));
  }

  all(): Promise<Record<ServerName, Server>> {
    return this.pick("baton", "ttyd", "ttyd+tmux", "WeTTY");
  }

  async batonTerminal(init: BatonTerminal["init"] = {}, sessionId: string = randomUUID()): Promise<BatonTerminal> {
    const token = await sessionToken(this.stack, sessionId);
    const socketUrl = `${this.stack.sidecar.runtimeUrl}/terminals/${sessionId}/ws`;
    return { socketUrl, token, init: { command: this.shellScript, ...init } };
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.cleanUp.disposeAsync();
  }

  private baton(): Server {
    return {
      port: Number(new URL(this.stack.gateway.url).port),
      shell: async () => {
        const terminal = await this.batonTerminal();
        return (options) => new BatonViewer(terminal, options);
      },
    };
  }

  private async ttyd(): Promise<Server> {
    await this.launchTtyd(PORTS.ttyd, [this.shellScript]);
    return { port: PORTS.ttyd, shell: async () => (options) => new TtydViewer(PORTS.ttyd, options ?? {}) };
  }

  private async tmux(): Promise<Server> {
    const { home } = this.stack.sidecar;
    const tmux = ["-S", join(home, "tmux"), "-f", "/dev/null"];
    const command = (...args: string[]): string => run(TMUX, [...tmux, ...args], cleanEnv(home));
    await this.launchTtyd(PORTS.tmux, [TMUX, ...tmux, "attach"]);
    command("start-server", ";", "set", "-s", "exit-empty", "off");
    this.cleanUp.defer(() => void command("kill-server"));
    return {
      port: PORTS.tmux,
      shell: async () => {
        const session = randomUUID();
        command("new-session", "-d", "-s", session, this.shellScript, ";", "kill-session", "-a", "-t", session);
        return (options) => new TtydViewer(PORTS.tmux, options ?? {});
      },
    };
  }

  private async wetty(): Promise<Server> {
    // As root, which the namespace makes us, it runs the command itself and not through ssh.
    const args = ["--host", "127.0.0.1", "--port", String(PORTS.wetty), "--base", "/", "--log-level", "error"];
    await this.launch(PORTS.wetty, SYSTEM_NODE, [WETTY, ...args, "--command", this.shellScript]);
    return { port: PORTS.wetty, shell: async () => (options) => new WettyViewer(PORTS.wetty, options ?? {}) };
  }

  private launchTtyd(port: number, command: string[]): Promise<void> {
    return this.launch(port, TTYD, ["-i", "127.0.0.1", "-p", String(port), "--writable", "-d", "1", ...command]);
  }

  private async launch(port: number, executable: string, args: string[]): Promise<void> {
    const env = { ...cleanEnv(this.stack.sidecar.home), NODE_ENV: "production" };
    await listening(this.cleanUp.use(new Program(executable, args, { env })), port);
  }
}

export async function listening(program: Program, port: number): Promise<void> {
  while (program.alive) {
    const probe = connect(port, "127.0.0.1");
    const open = await once(probe, "connect").then(Boolean, () => false);
    probe.destroy();
    if (open) return;
    await sleep(20);
  }
  throw new Error(`A server ended before it listened on port ${port}: ${(await program.finished()).stderr}`);
}
