import { join } from "node:path";
import { type Call, call, okJson } from "./http.ts";
import { descendantsOf } from "./processes.ts";
import { baton, cleanEnv, type Program } from "./program.ts";
import { Sidecar, type SidecarOptions } from "./sidecar.ts";
import { type TempDir, tempDir } from "./temp-dir.ts";

export type GatewayOptions = { settings?: Record<string, string> };
export type TestSandbox = { id: string; sidecarToken: string };

/** `baton up --no-sidecar` on a free port, with its own state. Disposal also ends the sidecars that it started. */
export class Gateway {
  url = "";
  apiKey = "";
  program!: Program;
  readonly stateDir: string;
  private readonly dir: TempDir;
  private readonly sidecars: Sidecar[] = [];
  private settings: Record<string, string>;
  private earlierLog = "";

  constructor(dir: TempDir, { settings = {} }: GatewayOptions) {
    this.dir = dir;
    this.stateDir = join(dir.path, "state");
    this.settings = settings;
  }

  /** The pid of workerd itself. */
  get pid(): number {
    const workerd = descendantsOf(this.program.pid).find(({ command }) => command.includes("workerd serve"));
    if (!workerd) throw new Error("The gateway is not running.");
    return workerd.pid;
  }

  /** All that it has logged, across restarts. */
  log(): string {
    return this.earlierLog + (this.program?.stderr ?? "");
  }

  fetch(path: string, init: Call = {}): Promise<Response> {
    return call(this.url + path, this.apiKey, init);
  }

  createSandbox(body: object = {}): Promise<TestSandbox> {
    return okJson(this.fetch("/v1/sandboxes", { json: body }));
  }

  /** This gateway, as a new account's key sees it. Only the original is disposed of. */
  async asNewAccount(): Promise<Gateway> {
    const { apiKey } = await okJson<{ apiKey: string }>(this.fetch("/v1/accounts", { json: { name: "other" } }));
    return Object.assign(Object.create(this), { apiKey });
  }

  /** Resolves once it has linked. */
  async startSidecar(options: SidecarOptions = {}): Promise<Sidecar> {
    const sandbox = options.sandbox ?? (options.env?.BATON_JOIN_TOKEN ? undefined : await this.createSandbox());
    const sidecar = new Sidecar(this, await tempDir(), { ...options, sandbox });
    this.sidecars.push(sidecar);
    await sidecar.restart();
    return sidecar;
  }

  /** `kill -9`. Resolves when the port is closed. */
  async kill(): Promise<void> {
    await this.program?.[Symbol.asyncDispose]();
  }

  /** Kills it if need be, and starts it on the same port and state. Sidecars redial in their own time. */
  async restart({ settings = this.settings }: GatewayOptions = {}): Promise<void> {
    await this.kill();
    this.settings = settings;
    this.earlierLog = this.log();
    const port = this.url ? new URL(this.url).port : "0";
    this.program = baton(["up", "--no-sidecar", "--json", "--port", port, "--state", this.stateDir], {
      env: { ...cleanEnv(this.dir.path), ...settings },
    });
    ({ url: this.url, apiKey: this.apiKey } = await this.program.firstJsonLine<{ url: string; apiKey: string }>());
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all(this.sidecars.map((sidecar) => sidecar[Symbol.asyncDispose]()));
    await this.kill();
    if (process.env.BATON_TEST_LOGS) console.error(`--- gateway\n${this.log()}`);
    await this.dir[Symbol.asyncDispose]();
  }
}

export async function startGateway(options: GatewayOptions = {}): Promise<Gateway> {
  const gateway = new Gateway(await tempDir(), options);
  await disposingOnError(gateway, () => gateway.restart());
  return gateway;
}

export async function disposingOnError<Value>(resource: AsyncDisposable, work: () => Promise<Value>): Promise<Value> {
  try {
    return await work();
  } catch (error) {
    await resource[Symbol.asyncDispose]();
    throw error;
  }
}
