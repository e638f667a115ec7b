import * as z from "zod";
import { callSandbox, sandboxStub } from "../../durable/env.ts";
import { readJson } from "../../protocol/body.ts";
import { BatonError } from "../../protocol/errors.ts";
import { isoTime } from "../../protocol/fields.ts";
import { SECOND_MS } from "../../protocol/limits.ts";
import { TerminalInfo } from "../../protocol/terminals.ts";
import { forwardRequest } from "../../proxy/forward.ts";
import { type Route, type RouteContext, route } from "../route.ts";
import { askSession } from "../session-call.ts";

const ACTIVITY_DEADLINE_MS = 2 * SECOND_MS;

/** When each terminal last had input or output. No row is written per frame, so only the sidecar knows. */
const Activity = z.record(z.string(), z.number());

type Context = Pick<RouteContext, "env" | "caller" | "address">;

async function withActivity({ env, caller, address }: Context, terminals: TerminalInfo[]): Promise<TerminalInfo[]> {
  if (!terminals.some(({ isRunning }) => isRunning)) return terminals;
  const forward = { address, caller, deadlineMs: ACTIVITY_DEADLINE_MS, starts: false };
  const asked = new Request("http://sidecar/", { signal: AbortSignal.timeout(ACTIVITY_DEADLINE_MS) });
  const activity = await sandboxStub(env, address)
    .fetch(forwardRequest(asked, "/activity", forward))
    .then((response) => readJson(response, Activity))
    // Without the sidecar the stored times are the best that is known.
    .catch((): z.infer<typeof Activity> => ({}));
  return terminals.map((terminal) => {
    const atMs = Math.min(activity[terminal.sessionId] ?? 0, Date.now());
    return atMs > Date.parse(terminal.lastActivityAt) ? { ...terminal, lastActivityAt: isoTime(atMs) } : terminal;
  });
}

const unsupported = (area: string): Route =>
  route({
    method: "ALL",
    path: `{R}/${area}/*`,
    right: "health",
    summary: "Not served. It is never forwarded, since only a session's own object may change its process",
    handle() {
      throw new BatonError(
        "UNSUPPORTED",
        `This gateway has no such route under /${area}. /v1/openapi.json lists them.`,
      );
    },
  });

export const listRoutes: Route[] = [
  route({
    method: "GET",
    path: "{R}/terminals",
    right: "terminals.list",
    summary: "List the terminals, interactive ones too",
    answer: z.array(TerminalInfo),
    wrapped: true,
    async handle(context) {
      const sessions = await callSandbox(context.env, context.address, (sandbox) => sandbox.sessions(context.caller));
      return withActivity(
        context,
        sessions.flatMap(({ terminal }) => terminal ?? []),
      );
    },
  }),
  route({
    method: "GET",
    path: "{R}/terminals/:sessionId",
    right: "session.read",
    summary: "Read a terminal",
    answer: TerminalInfo,
    wrapped: true,
    async handle(context) {
      // The Sandbox's copy lags a busy session, and would call a process running after its `exit` frame.
      const terminal = await askSession(context, "terminal", undefined);
      if (!terminal) throw new BatonError("NOT_FOUND", "This session has no terminal.");
      return (await withActivity(context, [terminal]))[0] as TerminalInfo;
    },
  }),
  unsupported("agents"),
  unsupported("terminals"),
];
