import { REDIAL_GRACE_MS } from "../../protocol/limits.ts";
import type { TerminalView } from "../contracts.ts";
import { Session, type SessionServices } from "./session.ts";

/** Each can hold a few megabytes. */
const EXITED_SCREENS_MAX = 64;
/** However many exit at once, none loses its output before the viewer who started it could ask. */
const EXITED_SAFE_MS = REDIAL_GRACE_MS;

/** The sessions that have a link, or are dialling one, by id. */
export class Registry extends Map<string, Session> {
  terminal(sessionId: string): TerminalView | undefined {
    return this.get(sessionId)?.slot.terminal;
  }

  activity(): Record<string, number> {
    const originMs = Date.now() - performance.now();
    const terminals = [...this.values()].flatMap(({ slot }) => slot.terminal ?? []);
    return Object.fromEntries(terminals.map((each) => [each.sessionId, Math.round(originMs + each.lastActivityAtMs)]));
  }
}

/** Makes sessions as the gateway asks for them, and forgets them once they have hung up. */
export class Sessions {
  readonly #services: SessionServices;
  readonly #sessions: Registry;
  /** Those with an exited terminal's screen, oldest first, and when it exited. */
  readonly #exited = new Map<Session, number>();
  #eviction: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(registry: Registry, services: Omit<SessionServices, "changed">, changed: () => void) {
    this.#sessions = registry;
    this.#services = {
      ...services,
      changed: (session) => {
        this.#track(session);
        changed();
      },
    };
  }

  /** Whether any has a process, or something that the gateway has yet to hear. */
  get isBusy(): boolean {
    return this.#all.some((session) => session.isBusy || (session.slot.incarnationId && !session.isLinked));
  }

  dial(sessionId: string): void {
    if (this.#closed) return;
    const session = this.#sessions.get(sessionId) ?? new Session(sessionId, this.#services);
    this.#sessions.set(sessionId, session);
    session.ensureLink();
  }

  /** The sandbox link is back, and whatever took it down may have taken these too. */
  relink(): void {
    for (const session of this.#all) session.ensureLink();
  }

  async stopAll(): Promise<void> {
    this.#closed = true;
    await Promise.all(this.#all.map((session) => session.stop()));
  }

  async hangUp(): Promise<void> {
    await Promise.all(this.#all.map((session) => session.hangUp()));
  }

  get #all(): Session[] {
    return [...this.#sessions.values()];
  }

  #track(session: Session): void {
    if (session.hungUp && this.#sessions.get(session.id) === session) this.#sessions.delete(session.id);
    if (!session.slot.terminal || session.slot.isLive) this.#exited.delete(session);
    else if (!this.#exited.has(session)) this.#exited.set(session, performance.now());
    this.#evict();
  }

  #evict(): void {
    clearTimeout(this.#eviction);
    const [oldest] = this.#exited;
    if (!oldest || this.#exited.size <= EXITED_SCREENS_MAX) return;
    const [session, exitedAtMs] = oldest;
    const waitMs = exitedAtMs + EXITED_SAFE_MS - performance.now();
    // A later turn of the loop, since forgetting one screen comes back here for the next.
    this.#eviction = setTimeout(() => session.forgetScreen(), Math.max(0, waitMs)).unref();
  }
}
