import { type Break, caughtBy } from "./break.ts";

const RUNS = "durable/session/runs";

/** Breaks for the simulation to find: in runs, plain terminals, revocation and deletion. */
export const SIMULATED: Break[] = [
  caughtBy(
    "sim/simulation",
    "headless histories",
    // One at a time, in order.
    [
      "run-in-turn",
      "sidecar/runs/slot.ts",
      "const [first] = this.#runs.values();",
      "const first = [...this.#runs.values()].at(-1);",
    ],
    [
      "run-beside-terminal",
      "durable/session/runs/admission.ts",
      "liveProcess(core.state) || pendingStart(core.state)",
      "false",
    ],
    // At most once.
    ["run-arrived", "durable/session/link-messages.ts", "!arrived.has(intent.attempt)", 'intent.kind === "run"'],
    ["run-turn-content", `${RUNS}/admission.ts`, 'throw reused("other content");', ";"],
    ["answer-first-stands", `${RUNS}/answers.ts`, "earlier && earlier.responseDigest !== responseDigest", "false"],
    // Honest answers.
    ["cancel-on-relink", `${RUNS}/reports.ts`, "!run || run.cancelRequested", "!run"],
    ["run-held-on-relink", `${RUNS}/reports.ts`, " && !held.includes(incarnationId)", ""],
    ["answer-voided", `${RUNS}/answers.ts`, 'ending === "voided" ? owed', 'ending === "voided" ? "delivered"'],
    ["refusal-after-effect", "protocol/cut-off.ts", '"TOKEN_REVOKED",', ""],
    // Exact target.
    [
      "cancel-own-run",
      `${RUNS}/cancels.ts`,
      '"run-cancel", incarnationId: run.',
      '"run-cancel", incarnationId: core.runs.store.live[0].',
    ],
    ["reader-not-owner", `${RUNS}/hooks.ts`, "owner && core", "core"],
    [
      "answer-own-question",
      `${RUNS}/answers.ts`,
      "interactionId: request.id, grant: answer",
      'interactionId: (questions.inState("open")[0] ?? question).request.id, grant: answer',
    ],
    // No silent gaps.
    ["replay-cursor", `${RUNS}/log.ts`, ".slice(cursor - row.lastId)", ""],
    ["reopen-cursor", "worker/run-stream.ts", "this.#query.since = page.cursor;", ""],
    ["batch-published", `${RUNS}/reports.ts`, "feeds.publish();", ";"],
    ["batch-resent", "sidecar/runs/slot.ts", "run.outbox.resend();", ";"],
    // Least authority.
    ["reader-revoked", "durable/session/policy.ts", "  cutRunReaders(core);", ""],
    // Bounded.
    ["run-page-size", `${RUNS}/log.ts`, "chars < PAGE_CHARS", "true"],
    ["run-lost-with-boot", "durable/session/policy.ts", "    loseRuns(core);", ""],
    ["answer-on-relink", `${RUNS}/reports.ts`, "  deliverAnswers(core);", ""],
    // Free when idle.
    ["reader-heartbeat", "worker/page-reader.ts", "page ? FEED_NEXT : PING", "FEED_NEXT"],
  ),
  caughtBy(
    "sim/simulation",
    "plain histories",
    ["plain-send-target", "durable/session/send.ts", "target.incarnationId !== wanted", "false"],
    [
      "plain-resume-target",
      "durable/session/viewers/attach.ts",
      "incarnationId !== process.incarnationId) throw",
      "false) throw",
    ],
    ["plain-observer", "durable/session/viewers/input.ts", 'viewer.record.seat.role === "writer"', "true"],
    [
      "plain-input-once",
      "worker/session-call.ts",
      "askSessionOnce: Ask =",
      "askSessionOnce = askSession, unused: Ask =",
    ],
  ),
  caughtBy(
    "sim/simulation",
    "unused histories",
    ["registration-after-resigning", "durable/fleet/broadcast.ts", "    this.#deliveries.delete(id);\n", ""],
    ["resigning-in-a-call", "durable/session/session.ts", "!core || serving ||", "!core ||"],
    ["revocation-at-registration", "durable/sandbox/sandbox.ts", "state.revocations.all()", "[]"],
    ["revocation-date", "durable/sandbox/authority.ts", "state.ctx.storage.kv.get<number>(ISSUED_KEY) ?? 0", "0"],
    ["deletion-recalls", "durable/sandbox/lifecycle.ts", "state.pushes.recallAll();", ""],
  ),
  caughtBy("sim/scenarios", "keeps a blank session", [
    "resigning-in-a-frame",
    "durable/session/session.ts",
    "waiting && this.#inProgress(waiting)",
    "waiting",
  ]),
  caughtBy("sim/simulation", "interactive histories", [
    "plain-write-to-interactive",
    "durable/session/target.ts",
    'process.plan.kind === "plain"',
    "true",
  ]),
].flat();
