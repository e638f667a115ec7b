import type { Env } from "../../src/durable/env.ts";
import { Sandbox } from "../../src/durable/sandbox/sandbox.ts";
import { Session } from "../../src/durable/session/session.ts";
import type { Caller } from "../../src/protocol/caller.ts";
import { BatonError, type ErrorBody } from "../../src/protocol/errors.ts";
import type { Result } from "../../src/protocol/result.ts";
import { tokenExpired } from "../../src/protocol/tokens.ts";
import type { Route, RouteContext } from "../../src/worker/route.ts";
import { linkRoutes } from "../../src/worker/routes/links.ts";
import { runRoutes } from "../../src/worker/routes/runs.ts";
import type { SessionContext } from "../../src/worker/session-call.ts";
import type { Clock } from "./clock.ts";
import type { End, Network } from "./network.ts";
import { Instance, ObjectHost } from "./object-host.ts";
import { dropAnswer, installRuntime, type SimulatedResponse } from "./runtime.ts";

export const ADDRESS = { accountId: "account", sandboxId: "sandbox", sessionId: "session" };
export const OWNER: Caller = { access: "api-key", accountId: ADDRESS.accountId, keyId: "key" };

const SECRETS = {
  BATON_ROOT_KEY: "simulated-root-Zq3vXw8LbT1mKd7RfY0cHs5NgJ2uEa9P",
  BATON_SIGNING_KEY: "simulated-signing-Wm4xQe7BnV2kLr9TdC6yGh1SjF8oUi3A",
};
const ROUTES = [...linkRoutes, ...runRoutes];

type Methods = Record<string, (...args: unknown[]) => Promise<unknown>>;
export type Asked = {
  params?: object;
  query?: object;
  body?: object;
  headers?: Record<string, string>;
  signal?: AbortSignal;
};

/** Runs a route's real handler. Its credential, rights and schemas count as checked. */
export function handle<Answer>(context: Partial<SessionContext>, path: string, asked: Asked): Promise<Answer> {
  const { headers = {}, signal, ...rest } = asked;
  const route = ROUTES.findLast((each) => each.path === path) as Route;
  const request = { headers: { get: (name: string) => headers[name] ?? null }, signal };
  const whole = { ...context, ...rest, request, execution: { waitUntil() {} } };
  return Promise.resolve(route.handle(whole as unknown as RouteContext)) as Promise<Answer>;
}

/** One sandbox and one session of it: the real objects, and the Worker's real calls to them. */
export class Gateway {
  readonly session: ObjectHost<Session>;
  readonly sandbox: ObjectHost<Sandbox>;
  /** Requests that have had no answer. */
  openRequests = 0;
  readonly #env: Env;
  readonly #clock: Clock;
  readonly #network: Network;

  constructor(clock: Clock, network: Network) {
    installRuntime(network);
    this.#clock = clock;
    this.#network = network;
    this.session = new ObjectHost(clock, (ctx) => new Session(ctx, this.#env));
    this.sandbox = new ObjectHost(clock, (ctx) => new Sandbox(ctx, this.#env));
    const account = { receive: async (): Promise<Result<void>> => ({ ok: true, value: undefined }) };
    this.#env = {
      ...SECRETS,
      ACCOUNT: { getByName: () => account },
      SANDBOX: this.#namespace(this.sandbox),
      SESSION: this.#namespace(this.session),
    } as unknown as Env;
  }

  /** Carries a request to the Worker and its answer back. There is none if either was lost, or the Worker failed. */
  request<Value>(
    caller: Caller,
    work: (context: SessionContext) => Promise<Value>,
    answered: (result: Result<Value> | undefined) => void,
    lost: (value: Value) => void = dropAnswer,
  ): void {
    const serve = async (): Promise<Result<Value> | undefined> => {
      try {
        if (caller.token && caller.token.expiresAtMs <= Date.now()) throw tokenExpired();
        return { ok: true, value: await work({ env: this.#env, caller, address: ADDRESS, params: ADDRESS }) };
      } catch (error) {
        if (error instanceof BatonError) return { ok: false, error: error.failure };
        if (!(error as { retryable?: boolean }).retryable) this.#clock.fail(error);
      }
    };
    this.openRequests++;
    this.#network.call<Result<Value>>(
      (reply) => void serve().then(reply),
      (result) => {
        this.openRequests--;
        answered(result);
      },
      (result) => result.ok && lost(result.value),
    );
  }

  /** As `request`, for a socket. */
  upgrade(
    caller: Caller,
    work: (context: SessionContext) => Promise<unknown>,
    answered: (result: Result<End> | undefined) => void,
  ): void {
    const socket = async (context: SessionContext): Promise<End> => {
      const { webSocket, body } = (await work(context)) as SimulatedResponse;
      if (!webSocket) throw BatonError.from((body as ErrorBody).error);
      return webSocket.end;
    };
    this.request(caller, socket, answered, (end) => end.cut());
  }

  #namespace(host: ObjectHost): object {
    const method =
      (name: string) =>
      (...args: unknown[]): Promise<unknown> => {
        const sent =
          name === "fetch"
            ? [{ headers: new Headers((args[1] as { headers: HeadersInit }).headers) }]
            : structuredClone(args);
        return this.#call(host, async (object) => {
          const answer = await object[name]?.(...sent);
          return name === "fetch" ? answer : structuredClone(answer);
        });
      };
    const stub = new Proxy({}, { get: (_, name: string) => method(name) });
    return { getByName: () => stub };
  }

  /** A call from whoever's turn it is. An object's passes its output gate, and keeps it awake. */
  #call(host: ObjectHost, method: (object: Methods) => Promise<unknown>): Promise<unknown> {
    const from = this.#clock.current;
    const instance = from instanceof Instance ? from : undefined;
    return new Promise((resolve, reject) => {
      const waiting = (): void => {};
      const answered = (value: unknown): void => {
        instance?.calls.delete(waiting);
        if (value) resolve(value);
        else reject(Object.assign(new Error("The call was lost."), { retryable: true }));
      };
      const send = (): void =>
        this.#network.call(
          (reply) => host.call((object) => method(object as unknown as Methods), reply),
          (value) => this.#clock.after(0, () => answered(value), from),
          dropAnswer,
        );
      instance?.calls.add(waiting);
      if (instance) instance.emit(send);
      else send();
    });
  }
}
