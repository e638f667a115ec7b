import type { ServerFrame } from "../../../protocol/terminal-frames.ts";
import { Later } from "../later.ts";
import type { SessionState } from "../state.ts";
import { holderOf } from "../summary.ts";
import { type Seated, Viewer, type ViewerRecord } from "./viewer.ts";

const VIEWER_TAG = "viewer";
const STORE_AFTER_MS = 100;
const PRESENCE_AFTER_MS = 25;
const PRESENCE_NAMES = 20;

/** A session's terminal sockets. */
export class Roster {
  /** Those that have been told `ready`. Replaced and never changed, so it is safe to walk while viewers leave. */
  seated: readonly Seated[] = [];
  readonly #ctx: DurableObjectState;
  readonly #state: SessionState;
  readonly #viewers = new Map<WebSocket, Viewer>();
  readonly #unstored = new Set<Seated>();
  readonly #storing = new Later(() => {
    for (const viewer of this.#unstored) viewer.store();
    this.#unstored.clear();
  });
  readonly #presence = new Later(() => this.broadcast(this.presence()));

  constructor(ctx: DurableObjectState, state: SessionState) {
    this.#ctx = ctx;
    this.#state = state;
    for (const socket of ctx.getWebSockets(VIEWER_TAG)) this.get(socket);
  }

  get size(): number {
    return this.#viewers.size;
  }

  all(): Viewer[] {
    return [...this.#viewers.values()];
  }

  /** The runtime no longer lists a socket whose close is what woke the object, so this restores one on demand. */
  get(socket: WebSocket): Viewer | undefined {
    const known = this.#viewers.get(socket);
    if (known) return known;
    const record: ViewerRecord | null = socket.deserializeAttachment();
    if (!record?.caller || record.closed) return undefined;
    const viewer = new Viewer(socket, record);
    this.#viewers.set(socket, viewer);
    if (viewer.isSeated()) this.seated = [...this.seated, viewer];
    return viewer;
  }

  byWriter(writerId: number): Seated | undefined {
    return this.seated.find((viewer) => viewer.writerId === writerId);
  }

  accept(socket: WebSocket, record: ViewerRecord): Viewer {
    this.#ctx.acceptWebSocket(socket, [VIEWER_TAG]);
    const viewer = new Viewer(socket, record);
    viewer.store();
    this.#viewers.set(socket, viewer);
    return viewer;
  }

  seat(viewer: Seated): void {
    viewer.store();
    this.seated = [...this.seated, viewer];
    this.presenceChanged();
  }

  remove(viewer: Viewer, code: number, reason: string): void {
    viewer.close(code, reason);
    this.#viewers.delete(viewer.socket);
    this.seated = this.seated.filter((other) => other !== viewer);
    this.presenceChanged();
  }

  /**
   * Notes that a viewer's place in the output is about to change. Storing it with every frame would be too slow, so it is
   * stored as unknown now and truly a moment later. The timer keeps the object from hibernating in between.
   */
  moving(viewer: Seated): void {
    if (this.#unstored.has(viewer)) return;
    this.#unstored.add(viewer);
    viewer.store({ ...viewer.record, seat: { ...viewer.record.seat, feed: { state: "behind" } } });
    this.#storing.request(STORE_AFTER_MS);
  }

  firstExpiryMs(): number {
    let first = Number.POSITIVE_INFINITY;
    for (const viewer of this.#viewers.values()) first = Math.min(first, viewer.expiresAtMs);
    return first;
  }

  /** To every seated baton.v1 viewer. */
  broadcast(frame: ServerFrame): void {
    const text = JSON.stringify(frame);
    for (const viewer of this.seated) viewer.notify(text);
  }

  presence(): ServerFrame {
    return {
      type: "presence",
      generation: this.#state.control.generation,
      holder: holderOf(this.#state, Date.now()),
      viewerCount: this.seated.length,
      viewers: this.seated
        .slice(0, PRESENCE_NAMES)
        .map(({ record }) => ({ role: record.seat.role, subject: record.caller.token?.subject })),
    };
  }

  presenceChanged(): void {
    if (this.seated.some((viewer) => viewer.extended)) this.#presence.request(PRESENCE_AFTER_MS);
  }
}
