import * as z from "zod";
import { digest, requireDigest } from "../../protocol/digest.ts";
import { BatonError } from "../../protocol/errors.ts";
import {
  AgentQuery,
  AgentState,
  ClaimAck,
  ClaimQuery,
  ClaimRequest,
  ControlRequest,
  IncarnationQuery,
  LifecycleStopRequest,
  PromptAck,
  PromptRequest,
  type Ref,
  type Run,
  StartAnswer,
  StartQuery,
  StartRequest,
  Status,
  StopAck,
  StopRequest,
} from "../../protocol/interactive.ts";
import { operationDigest, startRun } from "../../protocol/request-digests.ts";
import { route } from "../route.ts";
import { askSession, askSessionOnce, type SessionContext } from "../session-call.ts";

const INTERACTIVE = "{R}/agents/sessions/:sessionId/interactive";

function requireOwnRun({ address, params }: SessionContext, run: Run, field: string): void {
  if (run.sessionId !== params.sessionId) {
    throw new BatonError("VALIDATION_ERROR", `${field}.sessionId: must be the session in the path.`);
  }
  if (run.environmentId !== address.sandboxId) {
    throw new BatonError("VALIDATION_ERROR", `${field}.environmentId: must be the sandbox in the path.`);
  }
}

/** The Session needs only a ref's digest, so the ref itself stays in the Worker. */
function refDigestOf(context: SessionContext, ref: Ref): string {
  requireOwnRun(context, ref.run, "ref.run");
  return digest(ref);
}

/** Checks an operation's digest, and parts it into what its acknowledgement echoes and what the Session is told. */
function checked<Request extends { operationId: string; requestDigest: string; ref: Ref }>(
  context: SessionContext & { body: Request },
  kind: Parameters<typeof operationDigest>[0],
): {
  echo: Pick<Request, "operationId" | "requestDigest" | "ref">;
  command: Omit<Request, "ref"> & { refDigest: string };
} {
  const { ref, ...fields } = context.body;
  const { operationId, requestDigest } = context.body;
  const refDigest = refDigestOf(context, ref);
  requireDigest("requestDigest", requestDigest, operationDigest(kind, { ...context.body, requestDigest: undefined }));
  return { echo: { operationId, requestDigest, ref }, command: { ...fields, refDigest } };
}

export const interactiveRoutes = [
  route({
    method: "POST",
    path: INTERACTIVE,
    right: "session.manage",
    summary: "Start an interactive session, at most once",
    body: StartRequest,
    query: StartQuery,
    answer: StartAnswer,
    wrapped: true,
    handle(context) {
      const { body } = context;
      requireOwnRun(context, body.run, "run");
      requireDigest("requestedProfileDigest", body.requestedProfileDigest, digest(body.profile));
      const { requestDigest, runId } = startRun(body.run, body);
      requireDigest("run.requestDigest", body.run.requestDigest, requestDigest);
      requireDigest("run.runId", body.run.runId, runId);
      return askSession(context, "start", { ...body, ...context.query });
    },
  }),
  route({
    method: "GET",
    path: INTERACTIVE,
    right: "session.read",
    summary: "Read the status of the present incarnation, or of a named one",
    query: IncarnationQuery,
    answer: z.strictObject({ status: Status }),
    wrapped: true,
    handle: async (context) => ({ status: await askSession(context, "status", context.query.incarnationId) }),
  }),
  route({
    method: "POST",
    path: `${INTERACTIVE}/control`,
    right: "session.claim",
    summary: "Claim control",
    body: ClaimRequest,
    query: ClaimQuery,
    answer: ClaimAck,
    wrapped: true,
    async handle(context) {
      const { echo, command } = checked(context, "claim");
      return { ...echo, ...(await askSession(context, "claim", { ...command, ...context.query })) };
    },
  }),
  route({
    method: "POST",
    path: `${INTERACTIVE}/control/release`,
    right: "session.claim",
    summary: "Release a claim",
    body: ControlRequest,
    answer: z.strictObject({ released: z.boolean() }),
    wrapped: true,
    handle: (context) => askSession(context, "release", controlCommand(context)),
  }),
  route({
    method: "POST",
    path: `${INTERACTIVE}/control/validate`,
    right: "session.claim",
    summary: "Check that a claim still holds",
    body: ControlRequest,
    answer: z.strictObject({ valid: z.literal(true) }),
    wrapped: true,
    handle: (context) => askSession(context, "validate", controlCommand(context)),
  }),
  route({
    method: "POST",
    path: `${INTERACTIVE}/prompt`,
    right: "session.prompt",
    summary: "Submit a prompt, at most once",
    body: PromptRequest,
    answer: PromptAck,
    wrapped: true,
    async handle(context) {
      const { echo, command } = checked(context, "prompt");
      const { outcome: _, ...verdict } = await askSession(context, "prompt", command);
      return { ...echo, control: command.control, ...verdict };
    },
  }),
  route({
    method: "DELETE",
    path: INTERACTIVE,
    right: "session.stop",
    summary: "Stop the process, as the holder of its newest claim",
    body: StopRequest,
    answer: StopAck,
    wrapped: true,
    async handle(context) {
      const { echo, command } = checked(context, "stop");
      const { outcome, ...verdict } = await askSession(context, "stop", command);
      return { ...echo, control: command.control, ...verdict, effect: outcome?.effect ?? "unknown" };
    },
  }),
  route({
    method: "DELETE",
    path: `${INTERACTIVE}/lifecycle`,
    right: "session.manage",
    summary: "Stop the process with no claim, even while its sidecar is offline",
    body: LifecycleStopRequest,
    answer: StopAck,
    wrapped: true,
    handle(context) {
      const { ref } = context.body;
      return askSession(context, "lifecycleStop", {
        incarnationId: ref.incarnationId,
        refDigest: refDigestOf(context, ref),
      });
    },
  }),
  route({
    method: "GET",
    path: `${INTERACTIVE}/agent`,
    right: "session.read",
    summary: "Read, or wait for, what the agent is doing",
    query: AgentQuery,
    answer: AgentState,
    wrapped: true,
    handle: (context) => askSession(context, "agentState", context.query),
  }),
  route({
    method: "POST",
    path: `${INTERACTIVE}/draft/clear`,
    right: "session.stop",
    summary: "Clear text that someone left in the agent's input box",
    body: ControlRequest,
    answer: z.strictObject({ cleared: z.literal(true) }),
    wrapped: true,
    async handle(context) {
      await askSessionOnce(context, "clearDraft", controlCommand(context));
      return { cleared: true as const };
    },
  }),
];

function controlCommand(
  context: SessionContext & { body: ControlRequest },
): Omit<ControlRequest, "ref"> & { refDigest: string } {
  return { refDigest: refDigestOf(context, context.body.ref), control: context.body.control };
}
