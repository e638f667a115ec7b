import { KIB } from "../../protocol/limits.ts";
import type { RunReport } from "../../protocol/run-link.ts";

const BATCH_BYTES = 64 * KIB;
/** Each batch is a row at the gateway, so a trickle of tokens is gathered for this long. */
const BATCH_EVERY_MS = 20;
/** Enough to keep a distant link busy, and little enough to leave it free for the heartbeat. */
const IN_FLIGHT_MAX = 4;

/** One run's reports, kept until the Session object has stored them. The run's own limit bounds it. */
export class Outbox {
  /** The size of every report so far. */
  bytes = 0;
  readonly #incarnationId: string;
  readonly #send: (message: string) => void;
  #open: string[] = [];
  #openBytes = 0;
  /** The sealed batches after `#stored`. */
  #batches: string[] = [];
  #stored = 0;
  #sent = 0;
  #sealedAtMs = Number.NEGATIVE_INFINITY;
  #cancelTimer: (() => void) | undefined;
  #urgent = false;

  constructor(incarnationId: string, send: (message: string) => void) {
    this.#incarnationId = incarnationId;
    this.#send = send;
  }

  get isEmpty(): boolean {
    return this.#open.length === 0 && this.#batches.length === 0;
  }

  /** An `urgent` report waits for no others. */
  add(report: RunReport, urgent: boolean): void {
    const json = JSON.stringify(report);
    const bytes = Buffer.byteLength(json) + 1;
    this.bytes += bytes;
    this.#openBytes += bytes;
    this.#open.push(json);
    if (this.#openBytes >= BATCH_BYTES) this.#seal();
    else if (!this.#urgent && (urgent || !this.#cancelTimer)) this.#sealSoon(urgent);
  }

  stored(batch: number): void {
    if (batch <= this.#stored) return;
    this.#batches = this.#batches.slice(batch - this.#stored);
    this.#stored = batch;
    this.#sent = Math.max(this.#sent, batch);
    this.#pump(IN_FLIGHT_MAX);
  }

  /** For a new link. */
  resend(): void {
    this.#sent = this.#stored;
    this.#pump(IN_FLIGHT_MAX);
  }

  /** Sends everything now, for a sidecar that is about to exit. */
  flush(): void {
    this.#seal();
    this.#pump(Number.POSITIVE_INFINITY);
  }

  #sealSoon(urgent: boolean): void {
    this.#cancelTimer?.();
    const waitMs = urgent ? 0 : this.#sealedAtMs + BATCH_EVERY_MS - performance.now();
    this.#urgent = waitMs <= 0;
    if (this.#urgent) {
      const immediate = setImmediate(() => this.#seal());
      this.#cancelTimer = () => clearImmediate(immediate);
    } else {
      const timer = setTimeout(() => this.#seal(), waitMs);
      this.#cancelTimer = () => clearTimeout(timer);
    }
  }

  #seal(): void {
    this.#cancelTimer?.();
    this.#cancelTimer = undefined;
    this.#urgent = false;
    if (this.#open.length === 0) return;
    const batch = this.#stored + this.#batches.length + 1;
    const head = JSON.stringify({ type: "run-reports", incarnationId: this.#incarnationId, batch }).slice(0, -1);
    this.#batches.push(`${head},"reports":[${this.#open.join(",")}]}`);
    this.#open = [];
    this.#openBytes = 0;
    this.#sealedAtMs = performance.now();
    this.#pump(IN_FLIGHT_MAX);
  }

  #pump(inFlightMax: number): void {
    while (this.#sent - this.#stored < Math.min(inFlightMax, this.#batches.length)) {
      this.#send(this.#batches[this.#sent++ - this.#stored] as string);
    }
  }
}
