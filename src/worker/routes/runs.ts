import * as z from "zod";
import { callSandbox } from "../../durable/env.ts";
import { failAfterEffect } from "../../protocol/cut-off.ts";
import { digest, requireDigest } from "../../protocol/digest.ts";
import { Identifier } from "../../protocol/fields.ts";
import { parse } from "../../protocol/parse.ts";
import {
  CachedProfile,
  CancelAck,
  CancelRequest,
  Cursor,
  CursorQuery,
  DETACH_HEADER,
  ExecutionInfo,
  Interrupted,
  InterruptRequest,
  ProfileRequest,
  RunOutcome,
  RunRequest,
} from "../../protocol/runs.ts";
import { type Route, type RouteContext, route } from "../route.ts";
import { type Asking, eitherOf, inSession, requireOwnSandbox, runOrder } from "../run-request.ts";
import { RunReader, runEventStream, runOutcome } from "../run-stream.ts";
import { askSession, askSessionOnce } from "../session-call.ts";
import { runSessionRoutes } from "./run-sessions.ts";

const SSE = "text/event-stream";

type ByExecution = Asking & { params: { executionId: string } };

const sessionOf = ({ env, caller, address, params }: ByExecution): Promise<string> =>
  callSandbox(env, address, (sandbox) => sandbox.sessionOfRun(caller, params.executionId));

/** A session's token was held to its own session, so the index is not asked twice. */
const sessionOfRun = async (context: ByExecution): Promise<string> =>
  context.caller.token?.sessionId ?? sessionOf(context);

function begin(
  context: Asking & Pick<RouteContext, "request" | "execution"> & { body: RunRequest },
): Promise<RunReader> {
  const { request, body } = context;
  const work = async (): Promise<RunReader> => {
    const session = inSession(context, body.sessionId);
    const { executionId, began } = await askSession(session, "admitRun", await runOrder(context));
    const detached = body.detach || request.headers.get(DETACH_HEADER) === "true";
    const query = { executionId, since: 0, owner: began && !detached };
    const reader = await RunReader.open(session, query).catch(failAfterEffect);
    if (request.signal.aborted) reader.close();
    return reader;
  };
  const begun = work();
  // A client that leaves during the admission has still closed its stream, and its run must hear of that.
  context.execution.waitUntil(begun.catch(() => {}));
  return begun;
}

async function follow(
  context: Asking & { request: Request; query: CursorQuery },
  sessionId: string,
  executionId: string,
): Promise<Response> {
  const { request, query } = context;
  // A reconnecting EventSource repeats its first URL, so the header is the newer cursor.
  const header = parse(Cursor.optional(), request.headers.get("last-event-id") || undefined, "Last-Event-ID");
  const since = header ?? query.since ?? query.lastEventId ?? 0;
  return runEventStream(await RunReader.open(inSession(context, sessionId), { executionId, since }), request.signal);
}

export const runRoutes: Route[] = [
  route({
    method: "POST",
    path: "{R}/agents/run/stream",
    right: "runs.write",
    summary: "Begin a headless run at most once, or join it, and stream its events",
    body: RunRequest,
    produces: SSE,
    handle: async (context) => runEventStream(await begin(context), context.request.signal),
  }),
  route({
    method: "POST",
    path: "{R}/agents/run",
    right: "runs.write",
    summary: "Begin a headless run at most once, or join it, and wait for its text",
    body: RunRequest,
    answer: RunOutcome,
    wrapped: true,
    handle: async (context) => runOutcome(await begin(context), context.request.signal).catch(failAfterEffect),
  }),
  route({
    method: "GET",
    path: "{R}/agents/run/:executionId",
    right: "runs.read",
    summary: "Read a run's status and ref",
    answer: ExecutionInfo,
    sessionOf,
    handle: async (context) =>
      askSession(inSession(context, await sessionOfRun(context)), "executionInfo", context.params.executionId),
  }),
  route({
    method: "GET",
    path: "{R}/agents/run/:executionId/events",
    right: "runs.read",
    summary: "Replay a run's events, and follow it to its end",
    query: CursorQuery,
    produces: SSE,
    sessionOf,
    handle: async (context) => follow(context, await sessionOfRun(context), context.params.executionId),
  }),
  route({
    method: "GET",
    path: "{R}/agents/events",
    right: "runs.read",
    summary: "Replay a run's events by session and execution id, and follow it to its end",
    query: CursorQuery.extend({ sessionId: Identifier, executionId: Identifier }),
    produces: SSE,
    handle: (context) => follow(context, context.query.sessionId, context.query.executionId),
  }),
  route({
    method: "POST",
    path: "{R}/agents/run/cancel",
    right: "runs.write",
    summary: "Cancel the run that a ref names, or interrupt a session",
    body: eitherOf("operationId", CancelRequest, InterruptRequest),
    answer: z.union([CancelAck, Interrupted]),
    async handle(context) {
      const { body } = context;
      if (!("run" in body)) {
        return {
          cancelled: await askSessionOnce(inSession(context, body.sessionId), "interruptRuns", body.executionId),
        };
      }
      requireDigest("requestDigest", body.requestDigest, digest({ ...body, requestDigest: undefined }));
      requireOwnSandbox(context, body.run, "run");
      return askSession(inSession(context, body.run.sessionId), "cancelRun", body);
    },
  }),
  route({
    method: "POST",
    path: "{R}/agents/profiles",
    right: "profiles.write",
    summary: "Cache a profile, for runs to name by its hash",
    body: ProfileRequest,
    answer: CachedProfile,
    handle: async ({ env, address, caller, body }) => ({
      sha256: await callSandbox(env, address, (sandbox) => sandbox.cacheProfile(caller, body.profile)),
    }),
  }),
  ...runSessionRoutes,
];
