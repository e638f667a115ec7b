import { vi } from "vitest";
import type { SandboxForSession } from "../../src/durable/contracts.ts";
import type { Env } from "../../src/durable/env.ts";
import { Session } from "../../src/durable/session/session.ts";
import { type SessionUpgrade, upgradeHeaders } from "../../src/protocol/objects.ts";
import { PING, PONG } from "../../src/protocol/terminal-socket.ts";
import type { Actor, Clock } from "./clock.ts";
import type { Data, End, Network } from "./network.ts";
import { Disk } from "./storage.ts";

const SECRETS = {
  BATON_ROOT_KEY: "simulated-root-Zq3vXw8LbT1mKd7RfY0cHs5NgJ2uEa9P",
  BATON_SIGNING_KEY: "simulated-signing-Wm4xQe7BnV2kLr9TdC6yGh1SjF8oUi3A",
};

/** A hibernatable socket. It outlives an instance that hibernates, but not one that crashes. */
class HostedSocket {
  readonly bufferedAmount = 0;
  readyState = 1;
  tags: string[] = [];
  pingedAtMs: number | undefined;
  end!: End;
  copy!: Copy;
  #attachment: unknown = null;

  send(data: Data): void {
    const sent = typeof data === "string" ? data : new Uint8Array(data);
    this.copy.instance?.emit(() => this.end.send(sent));
  }

  close(code: number): void {
    this.readyState = 3;
    this.copy.instance?.emit(() => {
      this.copy.sockets.delete(this);
      this.end.close(code);
    });
  }

  serializeAttachment(value: unknown): void {
    this.#attachment = structuredClone(value);
  }

  deserializeAttachment(): unknown {
    return structuredClone(this.#attachment);
  }
}

/** The object on one machine: its sockets, and its instance unless that is hibernating. */
type Copy = { sockets: Set<HostedSocket>; instance?: Instance; replaced?: boolean; gone?: boolean };

class Instance implements Actor {
  alive = true;
  timers = 0;
  session: Session | undefined;
  /** Calls to and from it that have no answer yet. Each is told if it crashes. */
  readonly calls = new Set<() => void>();
  /** What it sent after a write, which leaves only if the write is committed. */
  held: (() => void)[] | undefined;
  turnEnded!: () => void;

  emit(send: () => void): void {
    if (this.held) this.held.push(send);
    else send();
  }
}

/** Runs the real Session class as the runtime does: one turn at a time, behind an output gate, and able to vanish. */
export class ObjectHost {
  readonly disk = new Disk();
  handlerRuns = 0;
  hibernatesEagerly = false;
  /** The next turn that writes ends in a crash, with its write lost or with only its messages lost. */
  doom: "ROLLBACK" | "COMMIT" | undefined;
  /** When the last replaced copy ends. */
  replacedUntilMs = 0;
  sandbox!: SandboxForSession;
  readonly #clock: Clock;
  readonly #network: Network;
  #copy: Copy = { sockets: new Set() };
  #alarm: { atMs: number; run?: () => void } | undefined;

  constructor(clock: Clock, network: Network) {
    this.#clock = clock;
    this.#network = network;
    vi.stubGlobal("WebSocketPair", function pair() {
      const socket = new HostedSocket();
      return [socket, socket];
    });
    vi.stubGlobal("WebSocketRequestResponsePair", class {});
    vi.stubGlobal("Response", Upgradable);
  }

  get awake(): boolean {
    const { instance } = this.#copy;
    return instance !== undefined && (instance.timers > 0 || instance.calls.size > 0);
  }

  /** `reply` gets nothing if the object crashes first. */
  call<Value>(method: (session: Session) => Promise<Value>, reply: (value: Value | undefined) => void): void {
    const failed = (): void => reply(undefined);
    const copy = this.#copy;
    this.#run(copy, failed, (session, instance) => {
      instance.calls.add(failed);
      void method(session)
        .catch((error) => unlessExpected(copy, error))
        .then((value) => instance.emit(() => instance.calls.delete(failed) && reply(value)));
    });
  }

  /** Gives the dialler's end of a new socket, or nothing if it was refused. */
  upgrade(upgrade: SessionUpgrade, reply: (end: End | undefined) => void): void {
    const request = { headers: new Map(Object.entries(upgradeHeaders(upgrade))) } as unknown as Request;
    this.call(
      (session) => session.fetch(request),
      (response) => reply((response?.webSocket as unknown as HostedSocket | undefined)?.end.peer),
    );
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
          (session) => session.alarm().then(() => true),
          (done) => done || this.#clock.after(1000, attempt),
        );
      attempt();
    };
    this.#alarm = this.#clock.after(Math.max(0, atMs - this.#clock.wallMs), ring);
  }

  #run(copy: Copy, failed: () => void, handler: (session: Session, instance: Instance) => void): void {
    if (copy.gone || (copy.replaced && !copy.instance)) {
      this.crash(copy);
      failed();
      return;
    }
    const instance = copy.instance ?? this.#wake(copy);
    const lost = (): void => failed();
    instance.calls.add(lost);
    const turn = (): void => {
      instance.calls.delete(lost);
      this.handlerRuns++;
      instance.session ??= new Session(this.#context(copy, instance), this.#env(instance));
      handler(instance.session, instance);
    };
    this.#clock.after(0, turn, instance);
  }

  #wake(copy: Copy): Instance {
    const instance = new Instance();
    copy.instance = instance;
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
      acceptWebSocket: (socket: HostedSocket, tags: string[]) =>
        this.#accept(copy, Object.assign(socket, { tags, copy })),
      getWebSockets: (tag?: string) => [...copy.sockets].filter(({ tags }) => tag === undefined || tags.includes(tag)),
      getTags: ({ tags }: HostedSocket) => tags,
      setWebSocketAutoResponse: () => {},
      getWebSocketAutoResponseTimestamp: ({ pingedAtMs }: HostedSocket) => (pingedAtMs ? new Date(pingedAtMs) : null),
    } as unknown as DurableObjectState;
  }

  #accept(copy: Copy, socket: HostedSocket): void {
    const hosted = socket as unknown as WebSocket;
    [socket.end] = this.#network.pair();
    copy.sockets.add(socket);
    socket.end.listener = {
      message: (data) => {
        if (data === PING) {
          socket.pingedAtMs = this.#clock.wallMs;
          socket.end.send(PONG);
          return;
        }
        const message = typeof data === "string" ? data : new Uint8Array(data).buffer;
        this.#run(
          copy,
          () => {},
          (session) => void session.webSocketMessage(hosted, message)?.catch((error) => unlessExpected(copy, error)),
        );
      },
      closed: (code) => {
        socket.readyState = 3;
        copy.sockets.delete(socket);
        this.#run(
          copy,
          () => {},
          (session) => session.webSocketClose(hosted, code),
        );
      },
    };
  }

  #env(instance: Instance): Env {
    const rpc =
      (name: keyof SandboxForSession) =>
      (...args: [never, never]): Promise<unknown> =>
        new Promise((resolve, reject) => {
          const waiting = (): void => {};
          const answered = (value: unknown): void => {
            instance.calls.delete(waiting);
            if (value) resolve(value);
            else reject(Object.assign(new Error("The call was lost."), { retryable: true }));
          };
          instance.calls.add(waiting);
          instance.emit(() =>
            this.#network.call(
              (reply) => void this.sandbox[name](...args).then(reply),
              (value) => this.#clock.after(0, () => answered(value), instance),
            ),
          );
        });
    const names = ["register", "requestLink", "admitLaunch", "report"] as const;
    const stub = Object.fromEntries(names.map((name) => [name, rpc(name)]));
    return { ...SECRETS, SANDBOX: { getByName: () => stub } } as unknown as Env;
  }
}

/** A handler may fail because a call was lost, or in a replaced copy, whose writes must fail. Nothing else may. */
function unlessExpected(copy: Copy, error: { retryable?: boolean; code?: string }): undefined {
  if (!error.retryable && !(copy.replaced && error.code === "ERR_SQLITE_ERROR")) throw error;
}

/** Node's own `Response` refuses status 101. */
class Upgradable {
  constructor(_body: unknown, init: object) {
    Object.assign(this, init);
  }

  static json(body: unknown, init: object): Upgradable {
    return new Upgradable(body, init);
  }
}
