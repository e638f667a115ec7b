import { BatonError, isRefusal } from "../../protocol/errors.ts";
import { KIB } from "../../protocol/limits.ts";
import type { TurnOptions } from "../contracts.ts";
import type { Turn } from "../harness/contracts.ts";
import { admits, type Fence, staleError } from "./fence.ts";

/** Node cannot wait for a PTY to become writable, so a full one is tried again, ever more rarely. */
const RETRY_MAX_MS = 64;
/** A program that asks without reading the answers gets no more than this. */
const REPLIES_MAX_BYTES = 64 * KIB;
/** What an entry counts for at least, so that a million single keys cannot queue. */
const ENTRY_MIN_BYTES = 64;

export type InputHost = {
  /** Gives the number of bytes taken. */
  write(bytes: Uint8Array): number;
  /** Input reached the process. Answers to queries are not input. */
  typed(bytes: Uint8Array): void;
};

export type RawInput = {
  generation: number;
  bytes: Uint8Array;
  /** Called if all or the rest of it is taken off the queue. */
  dropped?: (reason: BatonError) => void;
};

type Write = { bytes: Uint8Array; took(bytes: Uint8Array): void; done(): void; failed?(reason: BatonError): void };

type Entry = {
  generation: number | undefined;
  costBytes: number;
  committed: boolean;
  /** It has reached the head of the queue. */
  begin(): void;
  abort(reason: BatonError): void;
};

/** All that is on its way to one process, in order, within a limit. */
export class InputQueue {
  readonly #host: InputHost;
  readonly #limitBytes: number;
  /** In order of arrival. The first is `#head` once it has begun. */
  readonly #entries = new Set<Entry>();
  #head: Entry | undefined;
  #queuedBytes = 0;
  /** The head's writes. An answer to a query passes between two, but never into the middle of one. */
  #writes: Write[] = [];
  #midWrite = false;
  #replies: Uint8Array = new Uint8Array();
  #retry: NodeJS.Timeout | undefined;
  #retryMs = 1;
  #closed: BatonError | undefined;

  constructor(host: InputHost, limitBytes: number) {
    this.#host = host;
    this.#limitBytes = limitBytes;
  }

  get queuedBytes(): number {
    return this.#queuedBytes;
  }

  /** Queues it whole, or throws. */
  push({ generation, bytes, dropped }: RawInput): void {
    const entry: Entry = {
      generation,
      costBytes: bytes.length,
      committed: false,
      begin: () => this.#writes.push({ bytes, took: this.#host.typed, done: () => this.#remove(entry) }),
      abort: (reason) => dropped?.(reason),
    };
    this.#add(entry);
  }

  /** Runs `work` once the input before it is written, and holds later input until it settles. */
  turn<Value>(request: TurnOptions, work: (turn: Turn) => Promise<Value>): Promise<Value> {
    const abort = new AbortController();
    let deadline: NodeJS.Timeout | undefined;
    let entry: Entry;
    const write = (data: string): Promise<void> =>
      new Promise((done, failed) => {
        abort.signal.throwIfAborted();
        const took = (bytes: Uint8Array): void => {
          entry.committed = true;
          this.#host.typed(bytes);
        };
        this.#writes.push({ bytes: Buffer.from(data), took, done, failed });
        this.#flow();
      });
    return new Promise<Value>((resolve, reject) => {
      entry = {
        generation: request.generation,
        costBytes: request.sizeBytes ?? 0,
        committed: false,
        begin: () =>
          void Promise.resolve({ signal: abort.signal, write })
            .then(work)
            .then(resolve, (error: unknown) => reject(entry.committed ? notKnown(error) : error)),
        abort: (reason) => {
          abort.abort(reason);
          // Only the work knows whether a turn that has written is complete.
          if (!entry.committed) reject(reason);
        },
      };
      this.#add(entry);
      if (request.deadlineMs !== undefined) deadline = setTimeout(() => this.#expire(entry), request.deadlineMs);
    }).finally(() => {
      clearTimeout(deadline);
      abort.abort(new BatonError("INVALID_STATE", "The turn is over."));
      this.#remove(entry);
      this.#flow();
    });
  }

  reply(bytes: Uint8Array): void {
    if (this.#closed || this.#replies.length + bytes.length > REPLIES_MAX_BYTES) return;
    this.#replies = Buffer.concat([this.#replies, bytes]);
    this.#flow();
  }

  fence(fence: Fence): void {
    for (const entry of this.#entries) {
      const { generation, committed } = entry;
      if (generation !== undefined && !committed && !admits(fence, generation))
        this.#drop(entry, staleError(generation));
    }
    this.#flow();
  }

  close(reason: BatonError): void {
    this.#closed ??= reason;
    this.#replies = new Uint8Array();
    clearTimeout(this.#retry);
    for (const entry of this.#entries) this.#drop(entry, reason);
  }

  #add(entry: Entry): void {
    if (this.#closed) throw this.#closed;
    if (entry.costBytes > this.#limitBytes) {
      throw new BatonError(
        "PAYLOAD_TOO_LARGE",
        `A terminal queues ${this.#limitBytes} bytes of input. Send less at once.`,
      );
    }
    const costBytes = Math.max(entry.costBytes, ENTRY_MIN_BYTES);
    if (this.#queuedBytes + costBytes > this.#limitBytes) {
      const message = `The terminal's input queue of ${this.#limitBytes} bytes is full: the program is not reading.`;
      throw new BatonError("NOT_ACCEPTING_INPUT", message);
    }
    entry.costBytes = costBytes;
    this.#queuedBytes += costBytes;
    this.#entries.add(entry);
    this.#flow();
  }

  #expire(entry: Entry): void {
    if (entry.committed) return;
    const message = "Nothing was typed: the program has not read the input that came before.";
    this.#drop(entry, new BatonError("NOT_ACCEPTING_INPUT", message));
    this.#flow();
  }

  #drop(entry: Entry, reason: BatonError): void {
    if (entry === this.#head) for (const write of this.#writes) write.failed?.(reason);
    this.#remove(entry);
    entry.abort(reason);
  }

  #remove(entry: Entry): void {
    if (!this.#entries.delete(entry)) return;
    this.#queuedBytes -= entry.costBytes;
    if (entry !== this.#head) return;
    this.#head = undefined;
    this.#writes = [];
    this.#midWrite = false;
  }

  #flow(): void {
    while (!this.#retry && !this.#closed) {
      const write = this.#writes[0];
      if (this.#replies.length > 0 && !this.#midWrite) {
        this.#replies = this.#replies.subarray(this.#offer(this.#replies));
      } else if (write) {
        this.#advance(write);
      } else {
        if (this.#head || this.#entries.size === 0) return;
        [this.#head] = this.#entries;
        this.#head?.begin();
      }
    }
  }

  #advance(write: Write): void {
    const taken = write.bytes.subarray(0, this.#offer(write.bytes));
    write.bytes = write.bytes.subarray(taken.length);
    if (taken.length > 0) {
      this.#midWrite = write.bytes.length > 0;
      write.took(taken);
    }
    if (write.bytes.length > 0) return;
    this.#writes.shift();
    write.done();
  }

  #offer(bytes: Uint8Array): number {
    const taken = bytes.length === 0 ? 0 : this.#host.write(bytes);
    if (taken > 0) this.#retryMs = 1;
    if (taken === 0 && bytes.length > 0) {
      this.#retry = setTimeout(() => {
        this.#retry = undefined;
        this.#flow();
      }, this.#retryMs);
      this.#retryMs = Math.min(2 * this.#retryMs, RETRY_MAX_MS);
    }
    return taken;
  }
}

/** A refusal would promise that nothing was typed. */
function notKnown(error: unknown): unknown {
  if (!(error instanceof BatonError) || !isRefusal(error.code)) return error;
  return new BatonError("SIDECAR_UPSTREAM_UNAVAILABLE", `Part of the input was typed. ${error.message}`);
}
