import { BatonError } from "../../protocol/errors.ts";
import { LINK_MESSAGE_MAX_BYTES, MIB } from "../../protocol/limits.ts";
import { parseJson } from "../../protocol/parse.ts";
import { SessionUp } from "../../protocol/session-link.ts";
import { decodeOutput } from "../../protocol/session-link-frames.ts";
import { sendFence } from "./claims.ts";
import type { Core } from "./core.ts";
import { endProcess, sendOwedStop } from "./ending.ts";
import { dropLink } from "./linking.ts";
import { trackDetachment } from "./plain.ts";
import { receiveRunMessage } from "./runs/reports.ts";
import { settle } from "./settlement.ts";
import { liveProcess } from "./state.ts";
import { resumeWriter } from "./viewers/roles.ts";

const UNREAD_MAX_BYTES = 8 * MIB;

/** The sandbox is not trusted: whatever it sends that is malformed or out of turn costs it the link. */
export function receiveFromLink(core: Core, data: string | ArrayBuffer): void {
  try {
    // Most messages are answered, so a sidecar that only sends could otherwise fill the gateway's memory.
    if (core.link.bufferedBytes > UNREAD_MAX_BYTES)
      throw new BatonError("QUOTA_EXCEEDED", "The sidecar is not reading.");
    if (typeof data !== "string") {
      core.fanout.receive(decodeOutput(new Uint8Array(data)));
      return;
    }
    if (data.length > LINK_MESSAGE_MAX_BYTES) throw new BatonError("PAYLOAD_TOO_LARGE", "The message is too large.");
    const message = parseJson(SessionUp, data, "link message");
    if ((message.type === "hello") === core.link.online)
      throw new BatonError("INVALID_STATE", "A link begins with one hello.");
    handle(core, message);
  } catch (error) {
    if (!(error instanceof BatonError)) throw error;
    dropLink(core, error.code);
  }
}

function handle(core: Core, message: SessionUp): void {
  const { state, roster, fanout } = core;
  const process = liveProcess(state);
  switch (message.type) {
    case "hello":
      greet(core, message);
      return;
    case "outcome": {
      const intent = state.intents.find(({ attempt }) => attempt === message.attempt);
      if (intent) settle(core, intent, message.outcome);
      core.link.send({ type: "settled", attempt: message.attempt });
      return;
    }
    case "exit":
      if (process?.incarnationId === message.incarnationId) endProcess(core, message.exit);
      return;
    case "size":
      if (!process || (process.cols === message.cols && process.rows === message.rows)) return;
      process.cols = message.cols;
      process.rows = message.rows;
      core.saveSoon();
      core.waiters.notify();
      fanout.flush();
      roster.broadcast(message);
      return;
    case "agent":
      core.agent.changed(message.agent);
      return;
    case "runs":
    case "run-reports":
      receiveRunMessage(core, message);
      return;
    case "skipped":
      fanout.skipped();
      return;
    case "stalled":
      fanout.pacerStalled();
      return;
    case "typed":
      roster.byWriter(message.writer)?.typed(message.seq, message.resend);
      return;
    case "refused":
      roster.byWriter(message.writer)?.send({ type: "error", ...message.error });
      return;
  }
}

/** Brings the two ends of a new link to agree on everything that the last one may have lost. */
function greet(core: Core, hello: Extract<SessionUp, { type: "hello" }>): void {
  const { state, roster } = core;
  core.link.holds(hello.incarnationId);
  core.linkRequestedAtMs = 0;
  const arrived = new Set(hello.attempts);
  for (const intent of state.intents) if (!arrived.has(intent.attempt)) settle(core, intent, "voided");
  if (state.process?.incarnationId !== hello.incarnationId) endProcess(core, { reason: "lost" });
  if (state.offlineSinceMs !== undefined) {
    state.offlineSinceMs = undefined;
    core.save();
  }

  if (liveProcess(state)?.plan.kind === "interactive") sendFence(core);
  sendOwedStop(core);
  trackDetachment(core);
  roster.broadcast({ type: "sidecar", online: true });
  for (const viewer of roster.seated) resumeWriter(core, viewer);
  core.fanout.linkFound();
  core.waiters.notify();
}
