import { Buffer } from "node:buffer";
import { ACK_EVERY_BYTES, OUTPUT_FRAME_MAX_BYTES, SECOND_MS, WINDOW_MAX_BYTES } from "../../../protocol/limits.ts";
import type { CatchUpFrame, OutputFrame } from "../../../protocol/session-link-frames.ts";
import { Later } from "../later.ts";
import type { Link } from "../link.ts";
import type { SessionState } from "../state.ts";
import { Pacing } from "./pacing.ts";
import type { Roster } from "./roster.ts";
import type { Feed, Seated } from "./viewer.ts";

// The window keeps the pacer within this, and so any observer that keeps up with it. A process being stopped runs free.
const VIEWER_LAG_MAX_BYTES = WINDOW_MAX_BYTES + OUTPUT_FRAME_MAX_BYTES;
// The pacer's echo must not queue behind a send to every observer, so they get theirs in batches.
const OBSERVER_BATCH_MS = 12;
const POLL_MAX_MS = SECOND_MS;

/** A random number that fits a link frame. */
export const randomId = (): number => 1 + Math.floor(Math.random() * 2 ** 48);

/** Gives each viewer every byte of output once and in order, or else a repaint. */
export class Fanout {
  readonly #roster: Roster;
  readonly #link: Link;
  readonly #state: SessionState;
  readonly #pacing: Pacing;
  readonly #batching = new Later(() => this.flush());
  readonly #polling = new Later(() => this.#poll());
  #batch: { offset: number; end: number; chunks: Uint8Array[] } | undefined;
  #pollAfterMs = 1;

  constructor(roster: Roster, link: Link, state: SessionState) {
    this.#roster = roster;
    this.#link = link;
    this.#state = state;
    this.#pacing = new Pacing(roster, link);
  }

  /** Starts the output to a viewer that was just seated. */
  join(viewer: Seated, from: number | undefined): void {
    this.#sync([viewer], from);
  }

  /** With `dropped`, the viewer may be back in a moment to resume. */
  left(viewer: Seated, dropped: boolean): void {
    const hold = dropped && viewer === this.#pacing.pacer;
    this.elect();
    if (this.#roster.seated.length === 0) this.#link.send({ type: "unwatch", hold });
  }

  /** Makes a writer the pacer. */
  favour(viewer: Seated): void {
    if (viewer === this.#pacing.pacer) return;
    this.#roster.moving(viewer);
    viewer.record.seat.activeAtMs = Math.max(Date.now(), (this.#pacing.pacer?.record.seat.activeAtMs ?? 0) + 1);
    this.elect();
  }

  elect(): void {
    this.flush();
    this.#pacing.elect();
  }

  receive(frame: OutputFrame | CatchUpFrame): void {
    if (frame.kind === "catch-up") this.#catchUp(frame);
    else this.#output(frame);
  }

  #output({ offset, bytes }: OutputFrame): void {
    const { pacer } = this.#pacing;
    if (pacer) this.#deliver(pacer, offset, bytes);
    this.#pacing.received(offset + bytes.length);
    if (this.#pacing.needsPolling) this.#pollSoon();
    if (pacer && this.#roster.seated.length === 1) return;

    const batch = this.#batch;
    if (batch && (batch.end !== offset || batch.end - batch.offset + bytes.length > OUTPUT_FRAME_MAX_BYTES))
      this.flush();
    this.#batch ??= { offset, end: offset, chunks: [] };
    this.#batch.chunks.push(bytes);
    this.#batch.end += bytes.length;
    this.#batching.request(OBSERVER_BATCH_MS);
  }

  /** Sends what is batched for the observers, so that whatever is sent next comes after it. */
  flush(): void {
    const batch = this.#batch;
    if (!batch) return;
    this.#batch = undefined;
    this.#batching.cancel();
    const bytes = batch.chunks.length === 1 ? (batch.chunks[0] as Uint8Array) : Buffer.concat(batch.chunks);
    for (const viewer of this.#roster.seated) this.#deliver(viewer, batch.offset, bytes);
  }

  acknowledged(viewer: Seated, bytes: number): void {
    const { record } = viewer;
    if (bytes <= record.ackedBytes) return;
    this.#roster.moving(viewer);
    record.ackedBytes = bytes;
    record.sentBytes = Math.max(record.sentBytes, bytes);
    if (viewer === this.#pacing.pacer) this.#pacing.report();
    else this.#recover(viewer);
  }

  pacerStalled(): void {
    const { pacer } = this.#pacing;
    if (!pacer) return;
    this.#roster.moving(pacer);
    pacer.record.seat.stalled = true;
    this.elect();
    if (!pacer.extended) this.#pollSoon();
  }

  /** The sidecar could not send some output at all. */
  skipped(): void {
    this.flush();
    const live = this.#inState("live");
    for (const viewer of live) this.#fallBehind(viewer);
    this.#sync(
      live.filter((viewer) => viewer.lagBytes < WINDOW_MAX_BYTES / 2),
      undefined,
    );
  }

  linkLost(): void {
    this.flush();
    if (this.#state.process?.end) this.dismissAll();
    for (const viewer of this.#roster.seated) {
      const { feed } = viewer.record.seat;
      if (feed.state === "live") this.#move(viewer, { state: "waiting", from: feed.offset });
      if (feed.state === "syncing") this.#move(viewer, { state: "waiting", from: feed.from });
    }
  }

  linkFound(): void {
    // A link that closed unseen has left its viewers where they were.
    this.linkLost();
    const byOffset = Map.groupBy(this.#inState("waiting"), ({ record: { seat } }) =>
      seat.feed.state === "waiting" ? seat.feed.from : undefined,
    );
    for (const [from, viewers] of byOffset) this.#sync(viewers, from);
    for (const viewer of this.#inState("behind")) this.#recover(viewer);
  }

  /** All output comes before `exit`, so a viewer that has missed some is repainted first. */
  processEnded(): void {
    this.flush();
    if (this.#link.incarnationId !== this.#state.process?.incarnationId) this.dismissAll();
    for (const viewer of this.#inState("live")) this.#dismiss(viewer);
    this.#sync(this.#inState("behind"), undefined);
  }

  /** Tells every viewer of a process that has ended. */
  dismissAll(): void {
    for (const viewer of this.#roster.seated) this.#dismiss(viewer);
  }

  #dismiss(viewer: Seated): void {
    const { reason, ...cause } = this.#state.process?.end?.exit ?? {};
    if (viewer.record.seat.feed.state !== "live" && reason !== "lost") {
      viewer.send({
        type: "error",
        code: "PROCESS_OUTPUT_GAP",
        message: "The process's last output could not be fetched.",
      });
    }
    viewer.send({ type: "exit", ...cause, reason: viewer.extended ? reason : undefined });
    this.#roster.remove(viewer, 1000, "The process ended");
    this.left(viewer, false);
  }

  #deliver(viewer: Seated, offset: number, bytes: Uint8Array): void {
    const { feed } = viewer.record.seat;
    const end = offset + bytes.length;
    if (feed.state === "behind") this.#recover(viewer);
    if (feed.state !== "live" || feed.offset >= end) return;
    if (feed.offset < offset) {
      this.#sync([viewer], feed.offset);
    } else if (viewer.lagBytes > VIEWER_LAG_MAX_BYTES) {
      this.#fallBehind(viewer);
    } else {
      this.#roster.moving(viewer);
      viewer.sendOutput(feed.offset === offset ? bytes : bytes.subarray(feed.offset - offset));
      feed.offset = end;
    }
  }

  #fallBehind(viewer: Seated): void {
    this.#move(viewer, { state: "behind" });
    if (viewer === this.#pacing.pacer) this.#pacing.elect();
    if (!viewer.extended) this.#pollSoon();
  }

  /** Takes back a viewer that was passed over, once it has drawn nearly all that it was sent. */
  #recover(viewer: Seated): void {
    const { seat } = viewer.record;
    if ((!seat.stalled && seat.feed.state !== "behind") || viewer.lagBytes >= ACK_EVERY_BYTES) return;
    this.#roster.moving(viewer);
    seat.stalled = false;
    if (seat.feed.state === "behind") this.#sync([viewer], undefined);
    else this.elect();
  }

  #sync(viewers: readonly Seated[], from: number | undefined): void {
    if (viewers.length === 0) return;
    const id = randomId();
    const feed: Feed = this.#link.online ? { state: "syncing", id, from } : { state: "waiting", from };
    for (const viewer of viewers) this.#move(viewer, feed);
    this.#pacing.elect();
    this.#link.send({ type: "sync", id, from });
  }

  #catchUp({ id, offset, repaintBytes, cols, rows, bytes }: CatchUpFrame): void {
    this.flush();
    const end = offset + bytes.length - repaintBytes;
    for (const viewer of this.#inState("syncing")) {
      const { feed } = viewer.record.seat;
      if (feed.state !== "syncing" || feed.id !== id) continue;
      this.#move(viewer, { state: "live", offset: end });
      viewer.notify({ type: "sync", offset, repaintBytes, cols, rows });
      viewer.sendOutput(bytes);
      if (this.#state.process?.end) this.#dismiss(viewer);
    }
    if (this.#roster.seated.length === 0) return;
    this.#pacing.received(end);
    this.#pacing.report();
    if (this.#pacing.needsPolling) this.#pollSoon();
  }

  #move(viewer: Seated, feed: Feed): void {
    this.#roster.moving(viewer);
    viewer.record.seat.feed = feed;
  }

  #inState(state: Feed["state"]): Seated[] {
    return this.#roster.seated.filter((viewer) => viewer.record.seat.feed.state === state);
  }

  #pollSoon(): void {
    if (this.#pollAfterMs > 1) this.#polling.cancel();
    this.#pollAfterMs = 1;
    this.#polling.request(1);
  }

  // A socket without acknowledgements has no event for having drained, so it is looked at until it has.
  #poll(): void {
    const moved = this.#pacing.needsPolling && this.#pacing.poll();
    const passedOver = (): Seated[] =>
      this.#roster.seated.filter(
        ({ extended, record: { seat } }) => !extended && (seat.stalled || seat.feed.state === "behind"),
      );
    for (const viewer of passedOver()) this.#recover(viewer);
    this.#pollAfterMs = moved ? 1 : Math.min(POLL_MAX_MS, this.#pollAfterMs * 2);
    if (this.#pacing.needsPolling || passedOver().length > 0) this.#polling.request(this.#pollAfterMs);
  }
}
