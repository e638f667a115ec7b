import { ACK_EVERY_BYTES } from "../../../protocol/limits.ts";
import type { Link } from "../link.ts";
import type { Roster } from "./roster.ts";
import type { Seated } from "./viewer.ts";

const mayPace = ({ record: { seat } }: Seated): boolean =>
  seat.role === "writer" && !seat.stalled && seat.feed.state !== "behind";

/** Chooses the viewer that the process waits for, and tells the sidecar how far that viewer has drawn. */
export class Pacing {
  pacer: Seated | undefined;
  readonly #roster: Roster;
  readonly #link: Link;
  #receivedOffset: number | undefined;
  #reportedOffset = 0;

  constructor(roster: Roster, link: Link) {
    this.#roster = roster;
    this.#link = link;
    this.pacer = this.#choose();
  }

  /** Whether the sidecar may be holding output back for want of news of a pacer that sends no acknowledgements. */
  get needsPolling(): boolean {
    const feed = this.pacer?.extended === false ? this.pacer.record.seat.feed : undefined;
    return feed?.state === "live" && feed.offset - this.#reportedOffset >= ACK_EVERY_BYTES;
  }

  elect(): void {
    const pacer = this.#choose();
    if (pacer === this.pacer) return;
    this.pacer = pacer;
    if (this.#roster.seated.length > 0) this.report();
  }

  received(offset: number): void {
    this.#receivedOffset = offset;
    if (!this.pacer && Math.abs(offset - this.#reportedOffset) >= ACK_EVERY_BYTES) this.report();
  }

  /** Whether the pacer has drawn more since the last report. */
  poll(): boolean {
    const moved = this.#drawnOffset() !== this.#reportedOffset;
    if (moved) this.report();
    return moved;
  }

  report(): void {
    const offset = this.#drawnOffset();
    if (offset === undefined) return;
    this.#reportedOffset = offset;
    this.#link.send({ type: "drawn", offset, pacer: this.pacer?.record.id });
  }

  #drawnOffset(): number | undefined {
    if (!this.pacer) return this.#receivedOffset ?? this.#furthestOffset();
    const { feed } = this.pacer.record.seat;
    if (feed.state === "live") return Math.max(0, feed.offset - this.pacer.lagBytes);
    return feed.state === "syncing" ? feed.from : undefined;
  }

  // After hibernation the viewers are the only record of how far the output had come.
  #furthestOffset(): number {
    return Math.max(
      0,
      ...this.#roster.seated.map(({ record: { seat } }) => (seat.feed.state === "live" ? seat.feed.offset : 0)),
    );
  }

  #choose(): Seated | undefined {
    let latest: Seated | undefined;
    for (const viewer of this.#roster.seated) {
      if (mayPace(viewer) && viewer.record.seat.activeAtMs >= (latest?.record.seat.activeAtMs ?? 0)) latest = viewer;
    }
    return latest;
  }
}
