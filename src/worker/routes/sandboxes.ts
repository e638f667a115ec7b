import * as z from "zod";
import { callAccount, callSandbox } from "../../durable/env.ts";
import { RevocationAnswer, RotatedToken, RotateRequest } from "../../protocol/credentials.ts";
import { digest } from "../../protocol/digest.ts";
import { actor } from "../../protocol/events.ts";
import { Identifier, isoTime } from "../../protocol/fields.ts";
import { MINUTE_MS } from "../../protocol/limits.ts";
import { parse } from "../../protocol/parse.ts";
import {
  BackendList,
  ConnectedSandbox,
  CreatedSandbox,
  CreateSandboxRequest,
  EnvironmentAnswer,
  EnvironmentRequest,
  newSandboxId,
  PauseRequest,
  runtimePath,
  SandboxInfo,
  SandboxList,
  SandboxQuery,
} from "../../protocol/sandboxes.ts";
import { signToken } from "../../protocol/tokens.ts";
import { publicOrigin, type Route, type RouteContext, route } from "../route.ts";

const CONNECTION_TOKEN_MS = 15 * MINUTE_MS;

type Context = Pick<RouteContext, "env" | "settings" | "request" | "caller" | "address">;

async function connect(context: Context): Promise<ConnectedSandbox> {
  const { env, caller, address } = context;
  const order = { access: "connection", ttlMs: CONNECTION_TOKEN_MS } as const;
  const { info, issued } = await callSandbox(env, address, (sandbox) => sandbox.issue(caller, order));
  const connection = {
    runtimeUrl: publicOrigin(context) + runtimePath(info.id),
    authToken: await signToken(env, issued),
    authTokenExpiresAt: isoTime(issued.token.expiresAtMs),
  };
  return { ...info, connection };
}

async function create(context: Context, body: CreateSandboxRequest): Promise<CreatedSandbox> {
  const { env, request, caller } = context;
  const { name, metadata, locationHint, env: variables } = body;
  const key = parse(
    Identifier.optional(),
    request.headers.get("idempotency-key") ?? body.idempotencyKey,
    "Idempotency-Key",
  );
  const proposed = { accountId: caller.accountId, sandboxId: newSandboxId(locationHint) };
  const seed = { address: proposed, name, metadata, createdAt: isoTime(Date.now()), joined: false, by: actor(caller) };
  // Without the caller's key the proposed id serves as one, which makes the Worker's own retry safe.
  const repeat = {
    key: key === undefined ? proposed.sandboxId : `caller:${key}`,
    digest: digest({ name, metadata, locationHint }),
  };
  const sandboxId = await callAccount(env, caller.accountId, (account) => account.createSandbox(caller, seed, repeat));
  const address = { ...proposed, sandboxId };
  if (variables) {
    await callSandbox(env, address, (sandbox) => sandbox.setEnvironment(caller, { env: variables }, "IGNORE"));
  }
  const outcome = sandboxId === proposed.sandboxId ? "created" : "idempotent_replay";
  return {
    ...(await connect({ ...context, address })),
    createReceipt: { outcome, idempotencyKeyApplied: key !== undefined },
    sidecarToken: await callSandbox(env, address, (sandbox) => sandbox.firstToken()),
  };
}

export const sandboxRoutes: Route[] = [
  route({
    method: "POST",
    path: "/v1/sandboxes",
    right: "account",
    summary: "Create a sandbox, and the token with which its sidecar links",
    body: CreateSandboxRequest,
    answer: CreatedSandbox,
    status: 201,
    handle: (context) => create(context, context.body),
  }),
  route({
    method: "GET",
    path: "/v1/sandboxes",
    right: "account",
    summary: "List the sandboxes, newest first",
    query: SandboxQuery,
    answer: SandboxList,
    handle: ({ env, caller, query }) =>
      callAccount(env, caller.accountId, (account) => account.sandboxes(caller, query)),
  }),
  route({
    method: "GET",
    path: "/v1/sandboxes/:sandboxId",
    right: "account",
    summary: "Read a sandbox, with a token for its runtime",
    answer: ConnectedSandbox,
    handle: connect,
  }),
  route({
    method: "DELETE",
    path: "/v1/sandboxes/:sandboxId",
    right: "account",
    summary: "Stop a sandbox's processes, close its sockets and erase its data",
    answer: RevocationAnswer,
    handle: ({ env, caller, address }) => callSandbox(env, address, (sandbox) => sandbox.remove(caller)),
  }),
  route({
    method: "PUT",
    path: "/v1/sandboxes/:sandboxId/env",
    right: "account",
    summary: "Replace the write-only variables of later launches",
    body: EnvironmentRequest,
    answer: EnvironmentAnswer,
    async handle({ env, caller, address, body }) {
      await callSandbox(env, address, (sandbox) => sandbox.setEnvironment(caller, body, "REPLACE"));
      return { names: Object.keys(body.env) };
    },
  }),
  route({
    method: "PUT",
    path: "/v1/sandboxes/:sandboxId/paused",
    right: "account",
    summary: "Set the kill switch, which refuses starts and input",
    body: PauseRequest,
    answer: RevocationAnswer,
    handle: ({ env, caller, address, body }) =>
      callSandbox(env, address, (sandbox) => sandbox.pause(caller, body.paused)),
  }),
  route({
    method: "POST",
    path: "/v1/sandboxes/:sandboxId/drain",
    right: "account",
    summary: "Refuse new starts, and have the sidecar exit once its work is done",
    answer: SandboxInfo,
    handle: ({ env, caller, address }) => callSandbox(env, address, (sandbox) => sandbox.drain(caller)),
  }),
  route({
    method: "POST",
    path: "/v1/sandboxes/:sandboxId/sidecar-token",
    right: "account",
    summary: "Rotate the sidecar's token, or cut a stolen one",
    body: RotateRequest,
    answer: RotatedToken,
    handle: ({ env, caller, address, body }) =>
      callSandbox(env, address, (sandbox) => sandbox.rotateSidecarToken(caller, body.cut ?? false)),
  }),
  route({
    method: "GET",
    path: "/v1/backends",
    right: "account",
    summary: "The agents that the running sandboxes can run",
    query: z.object({ sandboxId: Identifier.optional() }),
    answer: BackendList,
    handle: async ({ env, caller, query }) => ({
      backends: await callAccount(env, caller.accountId, (account) => account.backends(caller, query.sandboxId)),
      timestamp: isoTime(Date.now()),
    }),
  }),
];
