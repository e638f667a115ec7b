// The parts of the Workers runtime that the gateway finds as globals.
import { vi } from "vitest";
import type { Data, End, Network } from "./network.ts";

/** The object that holds a socket. */
export type Holder = { emit(send: () => void): void; forget(socket: HostedSocket): void };

/** A hibernatable socket. It outlives an instance that hibernates, but not one that crashes. */
export class HostedSocket {
  readonly bufferedAmount = 0;
  readonly end: End;
  readyState = 1;
  tags: string[] = [];
  pingedAtMs: number | undefined;
  holder!: Holder;
  #attachment: unknown = null;

  constructor(end: End) {
    this.end = end;
  }

  send(data: Data): void {
    const sent = typeof data === "string" ? data : new Uint8Array(data);
    this.holder.emit(() => this.end.send(sent));
  }

  close(code = 1005): void {
    this.readyState = 3;
    this.holder.emit(() => {
      this.holder.forget(this);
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

/** The end that an object gives to the Worker, which reads it or passes it on. */
export class WorkerSocket {
  readonly end: End;
  readonly #listeners: Record<string, (event: { data?: Data }) => void> = {};

  constructor(end: End) {
    this.end = end;
  }

  accept(): void {
    // Its listeners are added after this call.
    queueMicrotask(() =>
      this.end.listen({
        message: (data) => this.#listeners.message?.({ data }),
        closed: () => this.#listeners.close?.({}),
      }),
    );
  }

  addEventListener(type: string, listener: (event: { data?: Data }) => void): void {
    this.#listeners[type] = listener;
  }

  send(data: Data): void {
    this.end.send(data);
  }

  close(code: number): void {
    this.end.close(code);
  }
}

/** Node's own `Response` refuses status 101. */
export class SimulatedResponse {
  readonly body: unknown;
  readonly webSocket?: WorkerSocket;
  readonly headers?: Record<string, string>;

  constructor(body: unknown, init: object) {
    this.body = body;
    Object.assign(this, init);
  }

  static json(body: unknown, init: object): SimulatedResponse {
    return new SimulatedResponse(body, init);
  }

  async json(): Promise<unknown> {
    return this.body;
  }
}

/** Cuts the socket of an answer that never reached whoever asked for it. */
export function dropAnswer(answer: unknown): void {
  if (answer instanceof SimulatedResponse) answer.webSocket?.end.cut();
}

/** Lasts until the clock is disposed. */
export function installRuntime(network: Network): void {
  vi.stubGlobal("WebSocketPair", function pair() {
    const [near, far] = network.pair();
    return [new WorkerSocket(near), new HostedSocket(far)];
  });
  vi.stubGlobal("WebSocketRequestResponsePair", class {});
  vi.stubGlobal("Response", SimulatedResponse);
  // A call that the simulated network lost is logged, and there are thousands.
  vi.stubGlobal("console", { ...console, warn() {} });
}
