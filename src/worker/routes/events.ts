import type { Account } from "../../durable/account/account.ts";
import type { Stub } from "../../durable/env.ts";
import { accountStub, callAccount, sandboxStub } from "../../durable/env.ts";
import { EventPage, EventQuery, SessionPage, SessionQuery } from "../../protocol/events.ts";
import { callObject } from "../../protocol/objects.ts";
import { parse } from "../../protocol/parse.ts";
import { isUpgrade } from "../dispatch.ts";
import { asEventStream, asWebSocket, Follower } from "../follow.ts";
import { requireSession } from "../rights.ts";
import { type Route, type RouteContext, route } from "../route.ts";

type Log = Pick<Stub<Account>, "events" | "fetch">;

/** Answers with one page or, to a reader that asks for a stream or a socket, with all that follow too. */
async function read(
  { request, caller }: Pick<RouteContext, "request" | "caller">,
  log: () => Log,
  asked: EventQuery,
): Promise<EventPage | Response> {
  // A reconnecting EventSource repeats its first URL, so the header is the newer cursor.
  const since = parse(EventQuery.shape.since, request.headers.get("last-event-id") || undefined, "Last-Event-ID");
  const query = { ...asked, since: since ?? asked.since };
  const streams = request.headers.get("accept")?.includes("text/event-stream");
  if (!streams && !isUpgrade(request)) return callObject(() => log().events(caller, query));
  const follower = await Follower.open(log(), { kind: "feed", caller, query });
  return isUpgrade(request) ? asWebSocket(follower, request) : asEventStream(follower, request.signal);
}

export const eventRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/sandboxes/:sandboxId/events",
    right: "feed",
    summary: "Read a sandbox's log, or follow it as SSE or over a WebSocket",
    query: EventQuery,
    answer: EventPage,
    socket: "optional",
    handle(context) {
      const { env, address, caller, query } = context;
      const sessionId = query.sessionId ?? caller.token?.sessionId;
      requireSession(caller, [sessionId]);
      return read(context, () => sandboxStub(env, address), { ...query, sessionId });
    },
  }),
  route({
    method: "GET",
    path: "/v1/events",
    right: "account",
    summary: "Read the lifecycle events of every sandbox, or follow them as SSE or over a WebSocket",
    query: EventQuery,
    answer: EventPage,
    socket: "optional",
    handle: (context) => read(context, () => accountStub(context.env, context.caller.accountId), context.query),
  }),
  route({
    method: "GET",
    path: "/v1/sessions",
    right: "account",
    summary: "List the sessions of every sandbox",
    query: SessionQuery,
    answer: SessionPage,
    handle: ({ env, caller, query }) =>
      callAccount(env, caller.accountId, (account) => account.sessions(caller, query)),
  }),
];
