import { BatonError } from "../protocol/error-table.ts";
import type { Size } from "../protocol/fields.ts";
import type { ClaimAck, Control, PromptAck, Ref, StopAck } from "../protocol/interactive.ts";
import { operationDigest } from "../protocol/request-digests.ts";
import type { TerminalConnection } from "./connection/connection.ts";
import type { AttachOptions } from "./connection/options.ts";
import { hasCode } from "./errors.ts";
import { ANSWER_TIMEOUT_MS, type CallOptions } from "./http.ts";
import { randomId } from "./ids.ts";
import { type Done, done, type OperationOptions, settle } from "./operation.ts";
import type { SendAnswer, SendOptions } from "./send.ts";
import type { Session } from "./session.ts";

export type ClaimOptions = OperationOptions & {
  leaseSeconds?: number;
  /** Claim only if this is still the generation. Without it the claim is taken from whoever has it. */
  expectedGeneration?: number;
};

const RACES_MAX = 32;
/** How many claims may have followed an operation before a repeat of it is no longer recognised. */
const LOOK_BACK_GENERATIONS = 256;

const sealed = <Fields extends { operationId: string; ref: Ref }>(
  kind: "claim" | "prompt" | "stop",
  fields: Fields,
): Fields & { requestDigest: string } => ({ ...fields, requestDigest: operationDigest(kind, fields) });

export async function takeClaim(session: Session, holderId: string, options: ClaimOptions): Promise<Claim> {
  const { operationId = randomId("claim"), leaseSeconds, signal } = options;
  const request = (expectedGeneration: number): { operationId: string; requestDigest: string } =>
    sealed("claim", { operationId, ref: session.ref, holderId, expectedGeneration });
  let expected = options.expectedGeneration ?? session.control?.generation ?? 0;
  for (let races = 0; races < RACES_MAX; races++) {
    const call = { json: request(expected), query: { leaseSeconds }, signal };
    const ack = await settle<ClaimAck>(session.http, "POST", "/control", call);
    if (ack.control) return new Claim(session, ack.control);
    expected = ack.currentGeneration ?? 0;
    if (ack.conflictReason === "operation_reuse") {
      // A caller that crashed knows its operation's id, but not the generation that it then expected.
      const floor = Math.max(0, expected - LOOK_BACK_GENERATIONS);
      while (expected >= floor && request(expected).requestDigest !== ack.existingRequestDigest) expected--;
      if (expected < floor) done(operationId, ack);
    } else if (options.expectedGeneration !== undefined) break;
  }
  throw new BatonError("STALE_STATE", `Someone else claimed first: control is at generation ${expected}.`);
}

/** The right to write to one process. Once someone else claims, every write here fails with `STALE_STATE`. */
export class Claim {
  readonly session: Session;
  /** Its `leaseId` is a capability: whoever has it can write as this holder. */
  control: Control;

  constructor(session: Session, control: Control) {
    this.session = session;
    this.control = control;
  }

  get #target(): { ref: Ref; control: Control } {
    return { ref: this.session.ref, control: this.control };
  }

  /** Types the text and submits it, once, however often the request has to be sent. */
  async prompt(prompt: string, options: OperationOptions = {}): Promise<Done<PromptAck>> {
    const { operationId = randomId("prompt"), signal } = options;
    const json = sealed("prompt", { operationId, ...this.#target, prompt });
    return done(operationId, await settle<PromptAck>(this.session.http, "POST", "/prompt", { json, signal }));
  }

  /** Types text or a key, and answers with the output that followed. */
  send(options: Omit<SendOptions, "control">): Promise<SendAnswer> {
    return this.session.terminal.send({ ...options, control: this.control });
  }

  async stop({ operationId = randomId("stop"), signal }: OperationOptions = {}): Promise<Done<StopAck>> {
    const json = sealed("stop", { operationId, ...this.#target });
    return done(operationId, await settle<StopAck>(this.session.http, "DELETE", "", { json, signal }));
  }

  /** Empties the agent's input box of whatever someone left there. */
  async clearDraft({ signal }: CallOptions = {}): Promise<void> {
    await this.session.http.json("POST", "/draft/clear", { json: this.#target, signal, idempotent: true });
  }

  async isValid({ signal }: CallOptions = {}): Promise<boolean> {
    try {
      await this.session.http.json("POST", "/control/validate", { json: this.#target, signal, idempotent: true });
      return true;
    } catch (error) {
      if (hasCode(error, "STALE_STATE", "INVALID_STATE")) return false;
      throw error;
    }
  }

  /** False if the claim had already passed to someone else. */
  async release({ signal }: CallOptions = {}): Promise<boolean> {
    const call = { json: this.#target, signal, idempotent: true };
    return (await this.session.http.data<{ released: boolean }>("POST", "/control/release", call)).released;
  }

  /** Only a socket can resize an interactive session, so this opens one for a moment. */
  async resize({ cols, rows }: Size, { signal }: CallOptions = {}): Promise<void> {
    const connection = await this.attach({ cols, rows, signal });
    try {
      const { role } = await connection.until(
        ({ role, size }) => role === "observer" || (size?.cols === cols && size.rows === rows),
        { signal: AbortSignal.timeout(ANSWER_TIMEOUT_MS) },
      );
      if (role === "observer") throw new BatonError("STALE_STATE", "Someone else has control. Claim it again first.");
    } finally {
      connection.close();
    }
  }

  /** Attaches as this holder, or to watch if the claim is no longer valid. */
  async attach(options: AttachOptions = {}): Promise<TerminalConnection> {
    const { terminal, ref } = this.session;
    const connection = terminal.connect({ ...options, incarnationId: ref.incarnationId, control: this.control });
    connection.on("control", (control) => {
      if (control?.generation === this.control.generation) this.control = control;
    });
    return connection.attached();
  }
}
