import * as z from "zod";
import { readJson } from "../../protocol/body.ts";
import {
  OutputPage,
  OutputQuery,
  RECORDING_MEDIA_TYPE,
  ScreenAnswer,
  SEND_DEADLINE_DEFAULT_MS,
  SendAnswer,
  SendRequest,
  sendInput,
  type WaitRequest,
  WaitResult,
} from "../../protocol/driving.ts";
import { IncarnationQuery } from "../../protocol/interactive.ts";
import { MIB } from "../../protocol/limits.ts";
import { type Forwarded, forward } from "../forwarding.ts";
import { type Route, route } from "../route.ts";
import { askSession } from "../session-call.ts";

/** A full page in which every byte takes a six-character escape. */
const WAIT_ANSWER_MAX_BYTES = 7 * MIB;
const WaitAnswer = z.object({ data: WaitResult });

/** The output that followed a send, or nothing if the sidecar cannot give it. */
async function outputAfter(context: Forwarded, sessionId: string, body: WaitRequest): Promise<WaitResult | undefined> {
  const takesMs = body.deadlineMs ?? SEND_DEADLINE_DEFAULT_MS;
  try {
    const response = await forward({ ...context, segments: ["terminals", sessionId, "wait"], body }, { takesMs });
    return (await readJson(response, WaitAnswer, WAIT_ANSWER_MAX_BYTES)).data;
  } catch {
    return undefined;
  }
}

export const drivingRoutes: Route[] = [
  route({
    method: "POST",
    path: "{R}/terminals/:sessionId/send",
    right: "terminal.send",
    summary: "Type text or a key once, and read the output that follows",
    body: SendRequest,
    answer: SendAnswer,
    wrapped: true,
    async handle(context): Promise<SendAnswer> {
      const { operationId, incarnationId, control, approval, quietMs, until, deadlineMs, format, maxBytes } =
        context.body;
      const command = { operationId, incarnationId, control, approval, input: sendInput(context.body) };
      const { outcome, ...verdict } = await askSession(context, "send", command);
      if (!outcome) return { operationId, ...verdict };
      const wait = { ...outcome, quietMs, until, deadlineMs, format, maxBytes };
      // The input was typed, so a failure to read must not look like a refusal.
      const unavailable = { output: "", cursor: outcome.from, reason: "unavailable" } as const;
      return {
        operationId,
        ...verdict,
        ...outcome,
        ...((await outputAfter(context, context.params.sessionId, wait)) ?? unavailable),
      };
    },
  }),
  route({
    method: "GET",
    path: "{R}/terminals/:sessionId/output",
    right: "session.read",
    summary: "Read a page of a terminal's output",
    query: OutputQuery,
    answer: OutputPage,
    wrapped: true,
    handle: (context) => forward(context, { takesMs: context.query.waitMs }),
  }),
  route({
    method: "GET",
    path: "{R}/terminals/:sessionId/screen",
    right: "session.read",
    summary: "Read the text on a terminal's screen",
    query: IncarnationQuery,
    answer: ScreenAnswer,
    wrapped: true,
    handle: (context) => forward(context),
  }),
  route({
    method: "GET",
    path: "{R}/terminals/:sessionId/recording",
    right: "session.read",
    summary: "Download a terminal's recording",
    query: IncarnationQuery,
    produces: RECORDING_MEDIA_TYPE,
    handle: (context) => forward(context),
  }),
];
