import { digest } from "../../src/protocol/digest.ts";
import type { Run } from "../../src/protocol/interactive.ts";
import type { Answered, Grant } from "../../src/protocol/run-interactions.ts";
import { type CancelAck, EXECUTION_ID_HEADER } from "../../src/protocol/runs.ts";
import { askSession } from "../../src/worker/session-call.ts";
import { byStatus, type Client, HAPPENED } from "./client.ts";
import { ADDRESS, handle } from "./gateway.ts";
import { type Act, happened } from "./history.ts";
import { openStream, Reader, type Stream } from "./reader.ts";
import { SimulatedResponse } from "./runtime.ts";
import { type KnownRun, recent, type Scene } from "./scene.ts";

const { sessionId, sandboxId: environmentId } = ADDRESS;
const GRANTS: Grant[] = ["allow_once", "allow_always", "deny"];

/** Those that a client was told had been admitted. */
export const admittedRuns = ({ runs, history }: Scene): KnownRun[] =>
  runs.filter(({ prompt }) => history.acts.some((act) => act.kind === "run" && act.prompt === prompt && happened(act)));

/** What a client asks of headless runs, through the Worker's own handlers. */
export class RunClient {
  readonly readers: Reader[] = [];
  readonly #client: Client;
  readonly #scene: Scene;

  constructor(client: Client) {
    this.#client = client;
    this.#scene = client.scene;
  }

  /** Under an execution id, or a turn id alone. A `rival` takes the id of an earlier run for other work. */
  run({ attached, byTurn, rival }: { attached?: boolean; byTurn?: boolean; rival?: Act }): void {
    const { runs } = this.#scene;
    const prompt = this.#scene.newText("run");
    const id = rival?.executionId ?? this.#scene.newText(byTurn ? "turn" : "exec");
    const act = this.#client.act({ kind: "run", executionId: id, prompt });
    const own = { runId: id, provider: "test", environmentId, sessionId, executionId: id };
    const ref: Run | undefined = id.startsWith("[turn") ? undefined : { ...own, requestDigest: digest({ prompt }) };
    // A client that made the ref can cancel its run before it hears of the admission.
    if (ref) runs.push({ prompt, executionId: id, ref, lastEventId: 0 });
    const body = {
      sessionId,
      parts: [{ type: "text", text: btoa(prompt) }],
      backend: { type: "acp" },
      detach: !attached,
      ...(ref ? { runControlRef: ref } : { turnId: id }),
    };
    // Whatever ends the stream of an attached run may cancel it.
    if (attached) this.#client.act({ kind: "cancel", executionId: id, prompt });
    this.#client.operate<Stream>(act, {
      work: (context) => openStream(context, "{R}/agents/run/stream", { body }),
      lost: (stream) => stream.leave(),
      judge: (stream, { caller }) => {
        const executionId = stream.response.headers?.[EXECUTION_ID_HEADER] as string;
        const run = runs.find((known) => known.prompt === prompt) ?? { prompt, executionId, lastEventId: 0 };
        if (!runs.includes(run)) runs.push(run);
        this.readers.push(new Reader(this.#scene, caller, run, 0, stream));
        return { kind: "happened", effect: executionId };
      },
    });
  }

  /** From the beginning, or from an event that someone has seen. */
  follow(choice: number): void {
    const run = recent(admittedRuns(this.#scene), choice);
    if (run) this.readers.push(new Reader(this.#scene, this.#client.caller, run, choice % (run.lastEventId + 1)));
  }

  cancel(run: KnownRun | undefined): void {
    if (!run?.ref) return;
    const { executionId, prompt } = run;
    const fields = { operationId: this.#scene.newText("cancel"), run: run.ref };
    const body = { ...fields, requestDigest: digest(fields) };
    this.#client.operate(this.#client.act({ kind: "cancel", executionId, prompt }), {
      work: (context) => handle<CancelAck>(context, "{R}/agents/run/cancel", { body }),
      judge: (ack) => ({ ...byStatus(ack), effect: ack.effect }),
    });
  }

  interrupt(): void {
    this.#client.once(this.#client.act({ kind: "cancel", executionId: "all" }), {
      work: (context) => handle(context, "{R}/agents/run/cancel", { body: { sessionId } }),
      judge: () => HAPPENED,
    });
  }

  /** Neither needs a link, so the session stays unused, and resigns at the next push. */
  ask(name: "createSession" | "openQuestions"): void {
    this.#client.once(this.#client.act({ kind: "read", executionId: name }), {
      work: (context) => askSession(context, name, undefined),
      judge: () => HAPPENED,
    });
  }

  erase(): void {
    this.#client.once(this.#client.act({ kind: "cancel", executionId: "all" }), {
      asOwner: true,
      work: (context) => askSession(context, "eraseSession", undefined),
      judge: () => HAPPENED,
    });
  }

  /** With the exact command, or with the response alone. */
  answer(choice: number): void {
    const question = recent(this.#scene.questions, choice);
    if (!question) return;
    const { prompt, request } = question;
    const grant = GRANTS[choice % GRANTS.length] as Grant;
    const response = { id: request.id, outcome: "accepted", data: { grant: [grant] } };
    const binding = { ...request.binding, requestDigest: request.requestDigest };
    const operationId = this.#scene.newText("answer");
    const exact = { operationId, binding, response, commandDigest: digest({ binding, response }) };
    const act = this.#client.act({ kind: "answer", executionId: binding.executionId, prompt, grant });
    act.question = request.title;
    this.#client.operate(act, {
      work: (context) =>
        handle<Extract<Answered, { success: true }>>(context, "{R}/agents/sessions/:sessionId/interactions", {
          body: choice % 5 < 2 ? response : exact,
        }),
      judge: (answered) =>
        answered instanceof SimulatedResponse
          ? { kind: "refused" }
          : { kind: "happened", effect: answered.resolution.deliveryState },
    });
  }
}
