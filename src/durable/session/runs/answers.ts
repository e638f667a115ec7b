import type { Caller } from "../../../protocol/caller.ts";
import { digest } from "../../../protocol/digest.ts";
import { BatonError } from "../../../protocol/errors.ts";
import { isoTime } from "../../../protocol/fields.ts";
import type {
  AnswerCommand,
  Answered,
  Grant,
  InteractionRequest,
  InteractionResponse,
  Resolution,
} from "../../../protocol/run-interactions.ts";
import { dispatch, type Ending, isRefused } from "../attempts.ts";
import type { Core } from "../core.ts";
import { linked } from "../linking.ts";
import { perform } from "../operations.ts";
import { readmit } from "../readmit.ts";
import { saveRuns } from "./progress.ts";
import type { StoredQuestion } from "./questions.ts";

/** The exact command, or its `response` alone. */
export type AnswerOrder =
  AnswerCommand | ({ response: InteractionResponse } & Partial<Record<CommandField, undefined>>);
type CommandField = Exclude<keyof AnswerCommand, "response">;

const noSuchQuestion = (why: string): BatonError =>
  new BatonError("INTERACTION_NOT_FOUND", `${why} List the session's interactions for those that are open.`);

export const openQuestions = ({ state, runs }: Core): InteractionRequest[] =>
  state.headless ? runs.questions.inState("open").map(({ request }) => request) : [];

/** Only an explicit choice among those offered is a grant. Nothing means that the question is dismissed. */
function grantOf({ answerSpec }: InteractionRequest, { outcome, data }: InteractionResponse): Grant | undefined {
  if (outcome !== "accepted") return outcome === "declined" ? "deny" : undefined;
  const offered = answerSpec.fields[0].options.map(({ value }) => value);
  const chosen = [data?.grant].flat();
  const grant = offered.find((value) => value === chosen[0]);
  if (grant && chosen.length === 1) return grant;
  throw new BatonError("INVALID_INTERACTION_ANSWER", `data.grant: must hold exactly one of ${offered.join(", ")}.`);
}

/** The first answer to a question stands. It is stored, and then delivered once, now or on the next link. */
export async function answerQuestion(core: Core, caller: Caller, order: AnswerOrder): Promise<Answered> {
  const { response, binding } = order;
  const question = core.state.headless && core.runs.questions.get(response.id);
  if (!question) throw noSuchQuestion("This session has no such interaction.");
  const { request, answer: earlier } = question;
  if (binding && digest(binding) !== digest({ ...request.binding, requestDigest: request.requestDigest })) {
    return { success: false, currentState: "binding_mismatch" };
  }
  const responseDigest = digest(response);
  if (earlier && earlier.responseDigest !== responseDigest) {
    return {
      success: false,
      currentState: "already_resolved_different",
      existingResponseDigest: earlier.responseDigest,
    };
  }
  const operationId = order.operationId ?? earlier?.operationId ?? `answer-${crypto.randomUUID()}`;
  if (!earlier) await resolve(core, caller, question, { ...order, operationId, responseDigest });

  const current = (): StoredQuestion => core.runs.questions.get(request.id) ?? question;
  const settled = (): boolean => core.state.policy.deleted || !core.link.online || current().state !== "delivering";
  await core.waiters.until(core.settings.BATON_SEND_DEADLINE_MS, settled);
  await core.reporter.flush();
  readmit(core, caller);
  const { state, answer } = current();
  const resolution: Resolution = {
    status: earlier ? "already_resolved_same" : "accepted",
    operationId,
    responseDigest,
    interactionId: request.id,
    sessionId: request.binding.sessionId,
    outcome: response.outcome,
    deliveryState: state as Resolution["deliveryState"],
    delivered: state === "delivered",
    resolvedAt: answer?.resolvedAt as string,
    binding,
  };
  return { success: true, resolution };
}

type Resolving = Pick<AnswerOrder, "response" | "commandDigest"> & { operationId: string; responseDigest: string };

async function resolve(core: Core, caller: Caller, question: StoredQuestion, order: Resolving): Promise<void> {
  const { operationId, responseDigest, response, commandDigest = responseDigest } = order;
  const { request } = question;
  const { status } = await perform(core, { key: operationId, digest: commandDigest, caller, deadlineMs: 0 }, () => {
    if (question.state !== "open") throw noSuchQuestion("The agent no longer waits for this answer.");
    const grant = grantOf(request, response);
    if (grant?.startsWith("allow")) core.requireUnpaused();
    const { outcome } = response;
    const answer = { operationId, responseDigest, outcome, grant, resolvedAt: isoTime(Date.now()) };
    core.runs.questions.update(question, { state: "pending", answer });
    const { executionId } = request.binding;
    core.log("interaction.answered", caller, { executionId, interactionId: request.id, operationId, outcome, grant });
    deliverAnswers(core);
    saveRuns(core);
    return { done: {} };
  });
  if (status === "accepted") return;
  throw new BatonError("IDEMPOTENCY_KEY_REUSED", "operationId: was already used for something else. Use a new one.");
}

export function deliverAnswers(core: Core): void {
  const { questions } = core.runs;
  for (const question of linked(core) ? questions.inState("pending") : []) {
    const { incarnationId, request, answer } = question;
    const action = { kind: "answer", incarnationId, interactionId: request.id, grant: answer?.grant } as const;
    questions.update(question, { state: "delivering", attempt: dispatch(core, { kind: "answer" }, action) });
  }
}

export function settleAnswer(core: Core, attempt: number, ending: Ending): void {
  const { questions, store } = core.runs;
  const question = questions.inState("delivering").find((each) => each.attempt === attempt);
  if (!question) return;
  const owed = store.liveAs(question.incarnationId) ? "pending" : "backend_lost";
  const arrived = ending !== "abandoned" && ending !== "voided" && ending.ok ? "delivered" : "effect_unknown";
  questions.update(question, { state: ending === "voided" ? owed : isRefused(ending) ? "delivery_failed" : arrived });
}
