import type { GrantInfo, RevocationAnswer, RevocationRequest, RotatedToken } from "../protocol/credentials.ts";
import type { Environment } from "../protocol/fields.ts";
import type { EnvironmentAnswer, SandboxInfo } from "../protocol/sandboxes.ts";
import { EventLog } from "./event-log.ts";
import type { CallOptions, Http } from "./http.ts";

/** An operator's calls on one sandbox. */
export class SandboxAdmin {
  readonly #http: Http;
  /** Who did what in this sandbox. Open to `project`, `read-only` and `session` tokens too. */
  readonly events: EventLog;

  constructor(http: Http) {
    this.#http = http;
    this.events = new EventLog(http);
  }

  /** What is not yet `complete` the gateway retries by itself. */
  revoke({ signal, ...json }: RevocationRequest & CallOptions): Promise<RevocationAnswer> {
    return this.#http.json("POST", "/revocations", { json, signal, idempotent: true });
  }

  /** Replaces the write-only variables of later launches, in the whole sandbox or in one session. */
  setEnv(
    env: Environment,
    { sessionId, signal }: { sessionId?: string } & CallOptions = {},
  ): Promise<EnvironmentAnswer> {
    return this.#http.json("PUT", "/env", { json: { env, sessionId }, signal });
  }

  /** The kill switch. While it is on, starts and input are refused; status and stop still work. */
  setPaused(paused: boolean, options?: CallOptions): Promise<RevocationAnswer> {
    return this.#http.json("PUT", "/paused", { ...options, json: { paused } });
  }

  /** Refuses new starts. The sidecar exits once its present work is done. */
  drain(options?: CallOptions): Promise<SandboxInfo> {
    return this.#http.json("POST", "/drain", { ...options, idempotent: true });
  }

  /** Hands the sidecar a new token. With `cut` the old one ends now, and the sidecar must be given the new one. */
  rotateSidecarToken({ signal, ...json }: { cut?: boolean } & CallOptions = {}): Promise<RotatedToken> {
    return this.#http.json("POST", "/sidecar-token", { json, signal, idempotent: true });
  }

  async listGrants(options?: CallOptions): Promise<GrantInfo[]> {
    return (await this.#http.json<{ grants: GrantInfo[] }>("GET", "/grants", options)).grants;
  }
}
