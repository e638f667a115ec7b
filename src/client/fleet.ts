import type {
  AccountInfo,
  CreatedAccount,
  CreatedJoinToken,
  CreatedKey,
  JoinTokenRequest,
  KeyInfo,
  RevocationAnswer,
  RevocationRequest,
} from "../protocol/credentials.ts";
import type { FleetSession, SessionPage, SessionQuery } from "../protocol/events.ts";
import type { BackendList } from "../protocol/sandboxes.ts";
import { EventLog } from "./event-log.ts";
import type { CallOptions, Http } from "./http.ts";
import { segment } from "./ids.ts";

export type SessionFilter = Omit<SessionQuery, "limit" | "cursor"> & CallOptions;

/** An operator's calls on a whole account. A create that shows a secret once is not retried. */
export class Fleet {
  readonly #http: Http;
  /** One feed for every sandbox. */
  readonly events: EventLog;

  constructor(gateway: Http) {
    this.#http = gateway.under("/v1");
    this.events = new EventLog(this.#http);
  }

  /** Every session that matches. Following `events` since `eventCursor` misses no later change. */
  async sessions({ signal, ...filter }: SessionFilter = {}): Promise<Omit<SessionPage, "cursor">> {
    const read = (cursor?: number): Promise<SessionPage> =>
      this.#http.json("GET", "/sessions", { query: { ...filter, cursor, limit: 1000 }, signal });
    const sessions: FleetSession[] = [];
    let page = await read();
    const { eventCursor } = page;
    for (; ; page = await read(page.cursor)) {
      sessions.push(...page.sessions);
      if (page.cursor === undefined) return { sessions, eventCursor };
    }
  }

  backends({ signal, ...query }: { sandboxId?: string } & CallOptions = {}): Promise<BackendList> {
    return this.#http.json("GET", "/backends", { query, signal });
  }

  /** Revokes in every sandbox. What is not yet `complete` the gateway retries by itself. */
  revoke({ signal, ...json }: RevocationRequest & CallOptions): Promise<RevocationAnswer> {
    return this.#http.json("POST", "/revocations", { json, signal, idempotent: true });
  }

  /** With `accountId`, the root key makes a key for another account. */
  createKey(name: string, { accountId, signal }: { accountId?: string } & CallOptions = {}): Promise<CreatedKey> {
    const path = accountId === undefined ? "/keys" : `/accounts/${segment(accountId)}/keys`;
    return this.#http.json("POST", path, { json: { name }, signal });
  }

  async listKeys(options?: CallOptions): Promise<KeyInfo[]> {
    return (await this.#http.json<{ keys: KeyInfo[] }>("GET", "/keys", options)).keys;
  }

  revokeKey(id: string, options?: CallOptions): Promise<RevocationAnswer> {
    return this.#http.json("DELETE", `/keys/${segment(id)}`, options);
  }

  createJoinToken({ signal, ...json }: JoinTokenRequest & CallOptions): Promise<CreatedJoinToken> {
    return this.#http.json("POST", "/join-tokens", { json, signal });
  }

  async listJoinTokens(options?: CallOptions): Promise<KeyInfo[]> {
    return (await this.#http.json<{ joinTokens: KeyInfo[] }>("GET", "/join-tokens", options)).joinTokens;
  }

  revokeJoinToken(id: string, options?: CallOptions): Promise<RevocationAnswer> {
    return this.#http.json("DELETE", `/join-tokens/${segment(id)}`, options);
  }

  /** Needs the root key, as does `listAccounts`. */
  createAccount(name: string, options?: CallOptions): Promise<CreatedAccount> {
    return this.#http.json("POST", "/accounts", { ...options, json: { name } });
  }

  async listAccounts(options?: CallOptions): Promise<AccountInfo[]> {
    return (await this.#http.json<{ accounts: AccountInfo[] }>("GET", "/accounts", options)).accounts;
  }
}
