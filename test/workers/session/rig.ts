import { evictDurableObject, runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { sessionStub } from "../../../src/durable/env.ts";
import { bearerProtocol } from "../../../src/protocol/bearer.ts";
import type { TokenRequest } from "../../../src/protocol/sandboxes.ts";
import { TANGLE_PROTOCOL } from "../../../src/protocol/terminal-socket.ts";
import { type RuntimeCall, WireSession } from "../../support/wire.ts";
import { WireSocket } from "../../support/wire-socket.ts";
import { newSandbox, type TestSandbox } from "../fleet/support.ts";
import { ScriptedSidecar } from "./scripted-sidecar.ts";

/** Every behaviour must hold both ways. */
export const EVICTIONS = [
  ["with the object in memory", false],
  ["with the object evicted between steps", true],
] as const;

/** One session behind the real Worker, with a scripted sidecar. */
export class Rig {
  readonly sandbox: TestSandbox;
  readonly session: WireSession;
  sidecar!: ScriptedSidecar;
  readonly #evicting: boolean;
  #inFlight = 0;

  constructor(sandbox: TestSandbox, evicting: boolean, sessionId?: string) {
    this.sandbox = sandbox;
    this.#evicting = evicting;
    this.session = new WireSession(this.call, sandbox.id, sessionId);
  }

  static async create(evicting = false, sessionId?: string): Promise<Rig> {
    const rig = new Rig(await newSandbox(), evicting, sessionId);
    await rig.boot();
    return rig;
  }

  static async started(evicting = false): Promise<Rig> {
    const rig = await Rig.create(evicting);
    await rig.session.start();
    return rig;
  }

  readonly call: RuntimeCall = async (method, path, json, token = this.sandbox.apiKey) => {
    this.#inFlight++;
    const response = await this.sandbox.call(method, `/runtime${path}`, { json, token });
    if (--this.#inFlight === 0) await this.step();
    return response;
  };

  get stub(): DurableObjectStub {
    return sessionStub(env, { ...this.sandbox.address, sessionId: this.session.sessionId }) as never;
  }

  async boot(): Promise<void> {
    this.sidecar = await ScriptedSidecar.boot(this.sandbox, this.session.sessionId);
  }

  /** Ends a step: evicts the object, if this rig does. Its sockets hibernate. */
  async step(): Promise<void> {
    if (!this.#evicting) return;
    await runInDurableObject(this.stub, () => {});
    await evictDurableObject(this.stub);
  }

  /** Ends the object in the middle of whatever it is doing, and its sockets with it. */
  async crash(): Promise<void> {
    this.sidecar.cut();
    await runInDurableObject(this.stub, (_, ctx) => ctx.abort("crash")).catch(() => {});
  }

  async token(fields: Partial<TokenRequest> = {}): Promise<string> {
    return (await this.sandbox.mint({ sessionId: this.session.sessionId, ...fields })).token;
  }

  upgrade(...protocols: string[]): Promise<Response> {
    const headers = { upgrade: "websocket", "sec-websocket-protocol": protocols.join(", ") };
    return this.sandbox.call("GET", `/runtime${this.session.socketPath}`, { token: undefined, headers });
  }

  async socket(protocol: string = TANGLE_PROTOCOL, token?: string): Promise<WireSocket<WebSocket>> {
    const response = await this.upgrade(bearerProtocol(token ?? (await this.token())), protocol);
    if (!response.webSocket) throw new Error(`${response.status} ${await response.text()}`);
    response.webSocket.binaryType = "arraybuffer";
    const socket = new WireSocket(response.webSocket);
    response.webSocket.accept();
    return socket;
  }

  /** A socket that has been told `ready` and has its first catch-up. */
  async attach(init: object, protocol?: string, token?: string): Promise<WireSocket<WebSocket>> {
    const socket = await this.socket(protocol, token);
    const answer = await socket.init(init);
    if (answer.type === "error") throw new Error(`${answer.code} ${answer.message}`);
    await socket.settled();
    await this.step();
    return socket;
  }

  /** The `init` fields of the holder of a claim. */
  holder(control = this.session.control): object {
    return { incarnationId: this.session.ref.incarnationId, control };
  }
}
