import { callSandbox, type Stub } from "../../src/durable/env.ts";
import type { Sandbox } from "../../src/durable/sandbox/sandbox.ts";
import type { Revocation } from "../../src/protocol/caller.ts";
import type { RevocationAnswer } from "../../src/protocol/credentials.ts";
import { isoTime } from "../../src/protocol/fields.ts";
import { MINUTE_MS } from "../../src/protocol/limits.ts";
import type { Result } from "../../src/protocol/result.ts";
import type { TokenCaller } from "../../src/protocol/tokens.ts";
import { ADDRESS, OWNER } from "./gateway.ts";
import type { Scene } from "./scene.ts";

const TOKEN_MS = 15 * MINUTE_MS;
const RETRY_MS = 500;

type Call<Value> = (sandbox: Stub<Sandbox>) => Promise<Result<Value>>;

/** The holder of the API key, who makes the sandbox and its tokens, and ends them. */
export class Operator {
  readonly #scene: Scene;
  readonly #minted: TokenCaller["token"][] = [];

  constructor(scene: Scene) {
    this.#scene = scene;
  }

  create(created: (sidecarToken: string) => void): void {
    const { accountId, sandboxId } = ADDRESS;
    const seed = { address: { accountId, sandboxId }, createdAt: isoTime(Date.now()), joined: false, by: {} };
    this.#ask(
      (sandbox) => sandbox.adopt(seed, []).then(() => sandbox.firstToken()),
      (token) => created(token as string),
    );
  }

  mint(subject: string, minted: (caller: TokenCaller) => void): void {
    const order = { access: "session-runtime", sessionId: ADDRESS.sessionId, subject, ttlMs: TOKEN_MS } as const;
    this.#ask(
      (sandbox) => sandbox.issue(OWNER, order),
      ({ issued }) => {
        this.#minted.push(issued.token);
        minted(issued);
      },
    );
  }

  /** Revokes this token, or all that its subject or the sandbox has been given so far. */
  revoke(kind: Extract<Revocation["kind"], "token" | "subject" | "all">, token: TokenCaller["token"]): void {
    const nameOf = ({ id, subject = "" }: typeof token): string => ({ token: id, subject, all: "" })[kind];
    const value = nameOf(token);
    const covered = this.#minted.filter((each) => nameOf(each) === value);
    const { revokedAtMs } = this.#scene.history;
    this.#untilComplete(
      (sandbox) => sandbox.revoke(OWNER, { kind, value }),
      (atMs) => {
        for (const { id } of covered) revokedAtMs.set(id, revokedAtMs.get(id) ?? atMs);
      },
    );
  }

  remove(): void {
    const { history, clock } = this.#scene;
    history.deletion ??= { askedAtMs: clock.nowMs };
    const { deletion } = history;
    this.#untilComplete(
      (sandbox) => sandbox.remove(OWNER),
      (atMs) => {
        deletion.completeAtMs ??= atMs;
      },
    );
  }

  /** Whether the Sandbox lists the session as running. */
  list(listed: (running: boolean) => void): void {
    this.#ask(
      (sandbox) => sandbox.sessions(OWNER),
      ([summary]) => listed(summary?.state === "running"),
    );
  }

  #untilComplete(call: Call<RevocationAnswer>, holdsFrom: (atMs: number) => void): void {
    const { clock, gateway } = this.#scene;
    this.#ask(call, ({ complete }) => {
      // A replaced copy keeps its sockets until the runtime ends it, and no policy reaches it.
      if (complete) holdsFrom(Math.max(clock.nowMs, gateway.session.replacedUntilMs));
      else clock.after(RETRY_MS, () => this.#untilComplete(call, holdsFrom));
    });
  }

  /** Asks until there is an answer. Only a deleted sandbox refuses. */
  #ask<Value>(call: Call<Value>, answered: (value: Value) => void): void {
    const { clock, gateway } = this.#scene;
    gateway.request(
      OWNER,
      ({ env }) => callSandbox(env, ADDRESS, call),
      (result) => {
        if (result?.ok) answered(result.value);
        else if (!result) clock.after(RETRY_MS, () => this.#ask(call, answered));
      },
    );
  }
}
