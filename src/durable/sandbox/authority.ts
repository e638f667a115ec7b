import type { Caller } from "../../protocol/caller.ts";
import type { GrantInfo, RotatedToken } from "../../protocol/credentials.ts";
import { BatonError, type ErrorCode } from "../../protocol/errors.ts";
import { actor } from "../../protocol/events.ts";
import { MINUTE_MS, SECOND_MS } from "../../protocol/limits.ts";
import { newId } from "../../protocol/secret-format.ts";
import type { TokenCaller } from "../../protocol/tokens.ts";
import type { Actor, RevocationOrder } from "../fleet/contracts.ts";
import { revoked } from "../revocations.ts";
import type { SidecarLink } from "./link.ts";
import { newSidecarToken, reveal } from "./sidecar-token.ts";
import type { SandboxState } from "./state.ts";

const GRANT_TOKEN_MS = 5 * MINUTE_MS;
const HAND_OVER_MS = 5 * SECOND_MS;
const REFUSALS_PER_MINUTE = 120;
const ISSUED_KEY = "issued-before";
/** Clients poll for tokens, so the date is stored this far ahead and not for each. */
const ISSUED_AHEAD_MS = SECOND_MS;

export type TokenOrder = Pick<Caller, "access"> &
  Pick<TokenCaller["token"], "sessionId" | "subject" | "guard" | "grantId"> & { ttlMs: number };

export type Refusal = { code: ErrorCode; route: string; requestId: string; sessionId?: string };

export const badGrant = (): BatonError =>
  new BatonError("TOKEN_REVOKED", "This share link has expired or was revoked. Ask for a new one.");

/** Gives out a sandbox's credentials and ends them. One clock dates both, so their order is never in doubt. */
export class Authority {
  readonly #state: SandboxState;
  readonly #link: SidecarLink;
  /** No token is dated later. The clock alone would not do: it can step back, as when the object moves. */
  #issuedThroughMs: number;
  #storedThroughMs: number;
  #refusals = { minute: 0, count: 0, omitted: 0 };

  constructor(state: SandboxState, link: SidecarLink) {
    this.#state = state;
    this.#link = link;
    this.#issuedThroughMs = this.#storedThroughMs = state.ctx.storage.kv.get<number>(ISSUED_KEY) ?? 0;
  }

  /** The claims of a new token, for the Worker to sign. */
  issue(keyId: string, { access, ttlMs, ...binding }: TokenOrder): TokenCaller {
    const { address, revokedThroughMs } = this.#state.record;
    const issuedAtMs = Math.max(Date.now(), revokedThroughMs + 1);
    this.#issuedThroughMs = Math.max(this.#issuedThroughMs, issuedAtMs);
    if (issuedAtMs > this.#storedThroughMs) {
      this.#storedThroughMs = issuedAtMs + ISSUED_AHEAD_MS;
      this.#state.ctx.storage.kv.put(ISSUED_KEY, this.#storedThroughMs);
    }
    const expiresAtMs = Math.floor((issuedAtMs + ttlMs) / SECOND_MS) * SECOND_MS;
    const token = { id: newId("tok"), sandboxId: address.sandboxId, ...binding, issuedAtMs, expiresAtMs };
    const caller = { access, accountId: address.accountId, keyId, token };
    // Clients poll a sandbox, and each read gives a connection token. Its acts are logged with its key.
    if (access !== "connection") {
      const data = { access, guard: binding.guard, grantId: binding.grantId };
      this.#state.note("token.minted", { ...actor(caller), sessionId: binding.sessionId, data });
    }
    return caller;
  }

  addGrant(caller: Caller, info: GrantInfo, hash: string): void {
    const state = this.#state;
    const { id, sessionId, subject, access, expiresAt } = info;
    state.grants.add({ keyId: caller.keyId, info }, hash);
    state.alarm.ringBy(Date.parse(expiresAt));
    state.note("grant.created", { ...actor(caller), sessionId, subject, data: { grantId: id, access, expiresAt } });
  }

  exchange(grantId: string, hash: string): { caller: TokenCaller; grant: GrantInfo } {
    const found = this.#state.grants.find(grantId, hash, Date.now());
    if (!found) throw badGrant();
    const { sessionId, subject, access } = found.info;
    const order = { sessionId, subject, grantId, ttlMs: GRANT_TOKEN_MS };
    const row = access === "control" ? "session-terminal" : "session-read-only";
    return { caller: this.issue(found.keyId, { ...order, access: row }), grant: found.info };
  }

  revoke({ kind, value, by }: RevocationOrder, type = "revocation"): void {
    const state = this.#state;
    const atMs = Math.max(Date.now(), this.#issuedThroughMs, state.record.revokedThroughMs);
    const revocation = { kind, value, atMs };
    state.revocations.add([revocation], Date.now());
    state.update({ revokedThroughMs: atMs });
    state.grants.dropCovered(revocation);
    const covered = (caller: Caller): boolean => state.revocations.covers(caller);
    state.feeds.cut(covered, revoked().failure);
    this.#link.tunnel?.cut(covered);
    state.pushes.publish({ revocation });
    // Named by what was revoked, so that it ends the story that a filter by token or subject tells.
    const target = kind === "token" ? { tokenId: value } : kind === "subject" ? { subject: value } : {};
    state.note(type, { ...by, ...target, data: { kind, value } });
  }

  /** A grant's expiry ends the sockets that it opened, which a token's does not. */
  expireGrants(): void {
    const { grants, alarm } = this.#state;
    for (const value of grants.expiredIds(Date.now())) this.revoke({ kind: "grant", value, by: {} }, "grant.expired");
    alarm.ringBy(grants.nextExpiryMs);
  }

  async rotateSidecarToken(by: Actor, cut: boolean): Promise<RotatedToken> {
    const state = this.#state;
    const { address, token: old } = state.record;
    const rootKey = state.env.BATON_ROOT_KEY;
    // A hand-over that is under way is finished, not doubled: the sidecar might hold either token.
    if (cut || old.previousHash === undefined || !reveal(rootKey, address, old)) {
      const previousHash = cut ? undefined : (old.previousHash ?? old.hash);
      state.update({ token: { ...newSidecarToken(rootKey, address), rotated: true, previousHash } });
      state.note("sidecar-token.rotated", { ...by, data: { cut } });
    }
    const sidecarToken = reveal(rootKey, address, state.record.token) as string;
    if (cut) {
      this.#link.drop("token cut", 1008);
      state.pushes.publish({ cutLinks: true });
      return { sidecarToken, complete: (await state.settle()).complete };
    }
    this.#link.offerToken();
    return { sidecarToken, complete: await this.#link.tokenSaved(HAND_OVER_MS) };
  }

  /** Only so many are logged, or anyone with a token could push the rest of the log out. */
  noteRefusal(caller: Caller, { sessionId, ...data }: Refusal): void {
    const minute = Math.floor(Date.now() / MINUTE_MS);
    if (minute !== this.#refusals.minute) this.#refusals = { ...this.#refusals, minute, count: 0 };
    if (++this.#refusals.count > REFUSALS_PER_MINUTE) {
      this.#refusals.omitted++;
      return;
    }
    const omittedBefore = this.#refusals.omitted || undefined;
    this.#refusals.omitted = 0;
    this.#state.note("refused", { ...actor(caller), sessionId, data: { ...data, omittedBefore } });
  }
}
