import { PING, PONG } from "../../src/protocol/terminal-socket.ts";
import type { Actor, Clock } from "./clock.ts";
import type { HostedSocket } from "./runtime.ts";
import { Disk } from "./storage.ts";

type Hosted = {
  alarm(): Promise<void>;
  webSocketMessage(socket: WebSocket, message: string | ArrayBuffer): void | Promise<void>;
  webSocketClose(socket: WebSocket, code: number): void;
};

/** The object on one machine: its sockets, and its instance unless that is hibernating. */
type Copy = { sockets: Set<HostedSocket>; instance?: Instance; replaced?: boolean; gone?: boolean };

export class Instance implements Actor {
  alive = true;
  timers = 0;
  object: Hosted | undefined;
  /** What its constructor holds every handler back for. */
  starting: Promise<void> | undefined;
  /** Calls to and from it that have no answer yet. Each is told if it crashes. */
  readonly calls = new Set<() => void>();
  /** What it sent after a write, which leaves only if the write is committed. */
  held: (() => void)[] | undefined;
  turnEnded!: () => void;
  threw!: (error: unknown) => undefined;

  emit(send: () => void): void {
    if (this.held) this.held.push(send);
    else send();
  }
}

/** Runs a real Durable Object class as the runtime does: one turn at a time, behind an output gate, and able to vanish. */
export class ObjectHost<Target extends Hosted = Hosted> {
  readonly disk = new Disk();
  handlerRuns = 0;
  hibernatesEagerly = false;
  /** The next turn that writes ends in a crash, with its write lost or with only its messages lost. */
  doom: "ROLLBACK" | "COMMIT" | undefined;
  /** When the last replaced copy ends. */
  replacedUntilMs = 0;
  readonly #clock: Clock;
  readonly #construct: (ctx: DurableObjectState) => Target;
  #copy: Copy = { sockets: new Set() };
  #alarm: { atMs: number; run?: () => void } | undefined;

  constructor(clock: Clock, construct: (ctx: DurableObjectState) => Target) {
    this.#clock = clock;
    this.#construct = construct;
  }

  get awake(): boolean {
    const { instance } = this.#copy;
    return instance !== undefined && (instance.timers > 0 || instance.calls.size > 0);
  }

  /** `reply` gets nothing if the object crashes first. */
  call<Value>(method: (object: Target) => Promise<Value>, reply: (value: Value | undefined) => void): void {
    const failed = (): void => reply(undefined);
    this.#run(this.#copy, failed, async (object, instance) => {
      instance.calls.add(failed);
      const value = await method(object).catch(instance.threw);
      instance.emit(() => instance.calls.delete(failed) && reply(value));
    });
  }

  hibernate(): void {
    const { instance } = this.#copy;
    if (!instance || this.awake) return;
    instance.alive = false;
    this.#copy.instance = undefined;
  }

  crash(copy: Copy = this.#copy): void {
    copy.gone = true;
    if (copy === this.#copy) this.#copy = { sockets: new Set() };
    for (const socket of copy.sockets) socket.end.cut();
    if (!copy.instance) return;
    copy.instance.alive = false;
    for (const failed of copy.instance.calls) failed();
    copy.instance.calls.clear();
  }

  /** Starts the object elsewhere. The old copy keeps its sockets and runs on until it writes, or for this long. */
  replace(forMs: number): void {
    const old = this.#copy;
    old.replaced = true;
    this.#copy = { sockets: new Set() };
    this.replacedUntilMs = Math.max(this.replacedUntilMs, this.#clock.nowMs + forMs);
    this.#clock.after(forMs, () => this.crash(old));
  }

  /** Follows the stored alarm, by the wall clock. */
  schedule(): void {
    const atMs = this.disk.alarmAtMs;
    if (this.#alarm) this.#alarm.run = undefined;
    if (atMs === undefined) return;
    const ring = (): void => {
      // An alarm that does not finish is run again.
      this.disk.clearAlarm();
      const attempt = (): void =>
        this.call(
          (object) => object.alarm().then(() => true),
          (done) => done || this.#clock.after(1000, attempt),
        );
      attempt();
    };
    this.#alarm = this.#clock.after(Math.max(0, atMs - this.#clock.wallMs), ring);
  }

  #run(copy: Copy, failed: () => void, handler: (object: Target, instance: Instance) => unknown): void {
    if (copy.gone || (copy.replaced && !copy.instance)) {
      this.crash(copy);
      failed();
      return;
    }
    const instance = copy.instance ?? this.#wake(copy);
    const lost = (): void => failed();
    instance.calls.add(lost);
    const turn = async (): Promise<void> => {
      this.handlerRuns++;
      instance.object ??= this.#construct(this.#context(copy, instance));
      await instance.starting;
      instance.calls.delete(lost);
      await handler(instance.object as Target, instance);
    };
    this.#clock.after(0, () => turn().catch(instance.threw), instance);
  }

  #wake(copy: Copy): Instance {
    const instance = new Instance();
    copy.instance = instance;
    // A handler may fail because a call was lost, or in a replaced copy, whose writes must fail. Nothing else may.
    instance.threw = (error) => {
      const { retryable, code } = error as { retryable?: boolean; code?: string };
      if (!retryable && !(copy.replaced && code === "ERR_SQLITE_ERROR")) this.#clock.fail(error);
    };
    instance.turnEnded = () => {
      const { held = [] } = instance;
      const wrote = this.disk.dirty;
      const doom = wrote && (copy.replaced ? "ROLLBACK" : this.doom);
      instance.held = undefined;
      this.disk.finish(doom || "COMMIT");
      if (doom) this.crash(copy);
      else for (const send of held) send();
      if (doom && !copy.replaced) this.doom = undefined;
      if (wrote) this.schedule();
      if (this.hibernatesEagerly) this.hibernate();
    };
    return instance;
  }

  #context(copy: Copy, instance: Instance): DurableObjectState {
    return {
      storage: this.disk.view(() => {
        instance.held ??= [];
      }),
      blockConcurrencyWhile: (start: () => Promise<void>) => {
        instance.starting = start();
      },
      acceptWebSocket: (socket: HostedSocket, tags: string[]) => this.#accept(copy, Object.assign(socket, { tags })),
      getWebSockets: (tag?: string) => [...copy.sockets].filter(({ tags }) => tag === undefined || tags.includes(tag)),
      setWebSocketAutoResponse: () => {},
      getWebSocketAutoResponseTimestamp: ({ pingedAtMs }: HostedSocket) => (pingedAtMs ? new Date(pingedAtMs) : null),
    } as unknown as DurableObjectState;
  }

  #accept(copy: Copy, socket: HostedSocket): void {
    const hosted = socket as unknown as WebSocket;
    const run = (handler: (object: Target) => unknown): void => this.#run(copy, () => {}, handler);
    socket.holder = { emit: (send) => copy.instance?.emit(send), forget: () => copy.sockets.delete(socket) };
    copy.sockets.add(socket);
    socket.end.listen({
      message: (data) => {
        if (data === PING) {
          socket.pingedAtMs = this.#clock.wallMs;
          socket.end.send(PONG);
          return;
        }
        const message = typeof data === "string" ? data : new Uint8Array(data).buffer;
        run((object) => object.webSocketMessage(hosted, message));
      },
      closed: (code) => {
        socket.readyState = 3;
        copy.sockets.delete(socket);
        run((object) => object.webSocketClose(hosted, code));
      },
    });
  }
}
