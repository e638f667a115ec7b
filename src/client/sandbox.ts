import { digest } from "../protocol/digest.ts";
import type { StartAnswer, StartRequest, Status } from "../protocol/interactive.ts";
import type { Harness, Profile } from "../protocol/profile.ts";
import { startRun } from "../protocol/request-digests.ts";
import type { ConnectedSandbox, MintedToken, TokenRequest } from "../protocol/sandboxes.ts";
import type { CreatedTerminal, CreateTerminalRequest, TerminalInfo } from "../protocol/terminals.ts";
import { SandboxAdmin } from "./admin.ts";
import { Approvals } from "./approvals.ts";
import { Files } from "./files.ts";
import type { CallOptions, Http } from "./http.ts";
import { randomId, segment } from "./ids.ts";
import { naming, type OperationOptions } from "./operation.ts";
import { Processes } from "./processes.ts";
import { Runs } from "./runs.ts";
import { interactivePath, Session } from "./session.ts";
import { Terminal } from "./terminal.ts";

/** A profile, with the fields of the launch beside its own. */
export type StartOptions = OperationOptions &
  Pick<StartRequest, "initialPrompt" | "cwd" | "cols" | "rows"> & {
    /** The default is the operation's id. */
    sessionId?: string;
    /** Record this terminal, even if its sidecar does not record them all. */
    record?: boolean;
  } & ({ harness: Harness; profile?: Partial<Profile> } | { harness?: undefined; profile: Profile });

export type MintOptions = Partial<TokenRequest> & CallOptions;

export class Sandbox {
  readonly id: string;
  /** Calls under `/v1/sandboxes/:id`. */
  readonly http: Http;
  /** Calls under the runtime base. */
  readonly runtime: Http;
  /** Calls under the gateway's root. */
  readonly gateway: Http;

  constructor(gateway: Http, id: string) {
    this.id = id;
    this.gateway = gateway;
    this.http = gateway.under(`/v1/sandboxes/${segment(id)}`);
    this.runtime = this.http.under("/runtime");
  }

  get files(): Files {
    return new Files(this.runtime);
  }

  get processes(): Processes {
    return new Processes(this.runtime);
  }

  get runs(): Runs {
    return new Runs(this.runtime);
  }

  get approvals(): Approvals {
    return new Approvals(this.http);
  }

  get admin(): SandboxAdmin {
    return new SandboxAdmin(this.http);
  }

  info(options?: CallOptions): Promise<ConnectedSandbox> {
    return this.http.json("GET", "", options);
  }

  /** Stops its processes, closes its sockets and erases its data. */
  async delete(options?: CallOptions): Promise<void> {
    await this.http.json("DELETE", "", options);
  }

  /** The default scope is `session-runtime`, which needs a `sessionId`. */
  mintToken({ signal, scope = "session-runtime", ...fields }: MintOptions): Promise<MintedToken> {
    return this.http.json("POST", "/scoped-token", { json: { scope, ...fields }, signal, idempotent: true });
  }

  /** Starts an agent's TUI, or a shell with the harness `cli-base`. The handle holds the launch's claim. */
  async start(options: StartOptions): Promise<Session> {
    const { operationId = randomId("session"), sessionId = operationId, initialPrompt, cwd, cols, rows } = options;
    const profile = { ...options.profile, harness: options.harness ?? options.profile.harness };
    const launch = { requestedProfileDigest: digest(profile), initialPrompt, cwd, cols, rows };
    const run = startRun({ provider: "baton", environmentId: this.id, sessionId, executionId: operationId }, launch);
    const request = {
      json: { run, profile, ...launch },
      query: { record: options.record },
      signal: options.signal,
      idempotent: true,
    };
    const answer = this.runtime.data<StartAnswer>("POST", interactivePath(sessionId), request);
    const { ref, control } = await naming(operationId, answer);
    return new Session(this, { ref, control });
  }

  /** The session's present process. The handle stays bound to that process, and holds no claim. */
  async session(sessionId: string, options?: CallOptions): Promise<Session> {
    const { status } = await this.runtime.data<{ status: Status }>("GET", interactivePath(sessionId), options);
    return new Session(this, { ref: status.ref });
  }

  /** The terminal of a session of either kind. Attaching to an unused id opens a shell there. */
  terminal(sessionId: string = randomId("shell")): Terminal {
    return new Terminal(this, sessionId);
  }

  async createTerminal({ signal, ...json }: CreateTerminalRequest & CallOptions = {}): Promise<Terminal> {
    const { sessionId } = await this.runtime.data<CreatedTerminal>("POST", "/terminals", { json, signal });
    return this.terminal(sessionId);
  }

  listTerminals(options?: CallOptions): Promise<TerminalInfo[]> {
    return this.runtime.data("GET", "/terminals", options);
  }
}
