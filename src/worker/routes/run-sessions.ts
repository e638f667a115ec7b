import * as z from "zod";
import { callSandbox } from "../../durable/env.ts";
import { digest, requireDigest } from "../../protocol/digest.ts";
import { BatonError } from "../../protocol/errors.ts";
import { Identifier, isoTime } from "../../protocol/fields.ts";
import { AnswerCommand, Answered, InteractionRequest, InteractionResponse } from "../../protocol/run-interactions.ts";
import { CreateSessionRequest, Execution, HeadlessSession, Interrupted, Message, Turn } from "../../protocol/runs.ts";
import { type Route, route } from "../route.ts";
import { eitherOf, inSession, reserve } from "../run-request.ts";
import { RunReader, runOutcome } from "../run-stream.ts";
import { askSession, askSessionOnce } from "../session-call.ts";

const SESSION = "{R}/agents/sessions/:sessionId";
const SessionQuery = z.object({ sessionId: Identifier });

export const runSessionRoutes: Route[] = [
  route({
    method: "GET",
    path: "{R}/agents/sessions",
    right: "runs.list",
    summary: "List the sessions that have had headless runs",
    answer: z.array(HeadlessSession),
    async handle({ env, address, caller }) {
      const sessions = await callSandbox(env, address, (sandbox) => sandbox.sessions(caller));
      return sessions.flatMap(({ headless }) => (headless as HeadlessSession | undefined) ?? []);
    },
  }),
  route({
    method: "POST",
    path: "{R}/agents/sessions",
    right: "runs.write",
    summary: "Create a headless session, with the backend for its runs",
    body: CreateSessionRequest,
    answer: HeadlessSession,
    async handle(context) {
      const { backend } = await reserve(context, context.body);
      return askSession(inSession(context, context.body.sessionId), "createSession", backend);
    },
  }),
  route({
    method: "GET",
    path: SESSION,
    right: "runs.read",
    summary: "Read a headless session",
    answer: HeadlessSession,
    handle: (context) => askSession(context, "headlessSession", undefined),
  }),
  route({
    method: "DELETE",
    path: SESSION,
    right: "session.manage",
    summary: "End what a session holds, and erase its runs",
    answer: z.object({ success: z.literal(true) }),
    async handle(context) {
      await askSession(context, "eraseSession", undefined);
      return { success: true as const };
    },
  }),
  route({
    method: "GET",
    path: `${SESSION}/runs`,
    right: "runs.read",
    summary: "List a session's runs, newest first",
    answer: z.object({ success: z.literal(true), executions: z.array(Execution) }),
    handle: async (context) => ({
      success: true as const,
      executions: await askSession(context, "executions", undefined),
    }),
  }),
  route({
    method: "POST",
    path: `${SESSION}/abort`,
    right: "runs.write",
    summary: "Cancel a session's live runs",
    body: z.object({ executionId: Identifier.optional() }),
    answer: Interrupted,
    handle: async (context) => ({
      cancelled: await askSessionOnce(context, "interruptRuns", context.body.executionId),
    }),
  }),
  route({
    method: "GET",
    path: `${SESSION}/interactions`,
    right: "runs.read",
    summary: "List the questions that a session's agent is waiting on",
    answer: z.object({ interactions: z.array(InteractionRequest) }),
    wrapped: true,
    handle: async (context) => ({ interactions: await askSession(context, "openQuestions", undefined) }),
  }),
  route({
    method: "POST",
    path: `${SESSION}/interactions`,
    right: "runs.write",
    summary: "Answer a question, at most once",
    body: eitherOf("operationId", AnswerCommand, InteractionResponse),
    answer: Answered,
    async handle(context) {
      const { body } = context;
      if ("binding" in body) {
        const { binding, response } = body;
        requireDigest("commandDigest", body.commandDigest, digest({ binding, response }));
        if (response.id !== binding.interactionId) {
          throw new BatonError("VALIDATION_ERROR", "response.id: must be the binding's interactionId.");
        }
      }
      const answered = await askSession(context, "answerQuestion", "binding" in body ? body : { response: body });
      return answered.success ? answered : Response.json(answered, { status: 409 });
    },
  }),
  route({
    method: "GET",
    path: "{R}/messages",
    right: "runs.read",
    summary: "List a session's prompts and answers, oldest first",
    query: SessionQuery,
    answer: z.array(Message),
    handle: (context) => askSession(inSession(context, context.query.sessionId), "messages", undefined),
  }),
  route({
    method: "GET",
    path: "{R}/messages/turns",
    right: "runs.read",
    summary: "Read the whole result of a turn that has ended; 204 for any other",
    query: SessionQuery.extend({ turnId: Identifier }),
    answer: Turn,
    async handle(context) {
      const { sessionId, turnId } = context.query;
      const session = inSession(context, sessionId);
      const ended = await askSession(session, "endedTurn", turnId);
      if (!ended) return new Response(null, { status: 204 });
      const reader = await RunReader.open(session, { executionId: ended.executionId, since: 0 });
      const result = await runOutcome(reader, context.request.signal);
      return { turnId, sessionId, completedAt: isoTime(ended.completedAt as number), result };
    },
  }),
];
