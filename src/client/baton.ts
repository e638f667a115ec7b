import { BatonError } from "../protocol/error-table.ts";
import type { CreatedSandbox, CreateSandboxRequest, SandboxList } from "../protocol/sandboxes.ts";
import { Credential, type TokenProvider } from "./credential.ts";
import { Fleet } from "./fleet.ts";
import { type CallOptions, Http } from "./http.ts";
import { randomId } from "./ids.ts";
import { naming, type OperationOptions } from "./operation.ts";
import { Sandbox } from "./sandbox.ts";
import { type SavedSession, Session } from "./session.ts";

export type BatonOptions = {
  /** The gateway, such as `https://baton.example.com`. */
  url: string;
  /** Opens the whole account, so keep it on your servers. */
  apiKey?: string;
  /** A scoped token, or a function that fetches one whenever it is needed. */
  token?: string | TokenProvider;
  /** How long a call keeps retrying. The default is 30 s. */
  retryForMs?: number;
  fetch?: typeof fetch;
};

function gatewayUrl(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url && /^https?:$/.test(url.protocol)) return url.origin + url.pathname.replace(/\/+$/, "");
  throw new BatonError("VALIDATION_ERROR", "The gateway's URL must start with http:// or https://.");
}

/** One gateway, seen with one credential. Making it, or any handle, sends nothing. */
export class Baton {
  readonly http: Http;

  constructor({ url, apiKey, token, retryForMs = 30_000, fetch = globalThis.fetch }: BatonOptions) {
    const credential = new Credential(token ?? apiKey, token === undefined);
    this.http = new Http(gatewayUrl(url), { credential, fetch, retryForMs });
  }

  get url(): string {
    return this.http.url;
  }

  get fleet(): Fleet {
    return new Fleet(this.http);
  }

  sandbox(id: string): Sandbox {
    return new Sandbox(this.http, id);
  }

  /** Registers a sandbox. It runs once a sidecar links with the answer's `sidecarToken`. */
  createSandbox(options: Partial<CreateSandboxRequest> & OperationOptions = {}): Promise<CreatedSandbox> {
    const { signal, operationId = options.idempotencyKey ?? randomId("create"), ...fields } = options;
    const json = { ...fields, idempotencyKey: operationId };
    return naming(operationId, this.http.json("POST", "/v1/sandboxes", { json, signal, idempotent: true }));
  }

  listSandboxes(
    options: { status?: string; limit?: number; offset?: number } & CallOptions = {},
  ): Promise<SandboxList> {
    const { signal, ...query } = options;
    return this.http.json("GET", "/v1/sandboxes", { query, signal });
  }

  /** Rebuilds a handle that `session.save()` gave, in this process or another. */
  restore(saved: SavedSession): Session {
    if (saved?.version !== 1) throw new BatonError("VALIDATION_ERROR", "This is not a session that save() gave.");
    return new Session(this.sandbox(saved.ref.run.environmentId), saved);
  }
}
