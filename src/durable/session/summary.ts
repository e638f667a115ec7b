import type { SessionSummary } from "../../protocol/events.ts";
import { isoTime } from "../../protocol/fields.ts";
import type { Holder } from "../../protocol/terminal-frames.ts";
import type { TerminalInfo } from "../../protocol/terminals.ts";
import { liveClaim } from "./control.ts";
import { withRuns } from "./runs/headless.ts";
import type { Process, SessionState } from "./state.ts";

export function holderOf(state: SessionState, nowMs: number): Holder | undefined {
  const claim = liveClaim(state.control, nowMs);
  return claim && { holderId: claim.control.holderId, subject: claim.caller.token?.subject };
}

export function terminalInfo(state: SessionState, process: Process, viewers: number, nowMs: number): TerminalInfo {
  const { plan, shell, cwd, cols, rows, incarnationId, end } = process;
  const { sessionId } = state.address;
  return {
    sessionId,
    name: (plan.kind === "plain" && plan.name) || sessionId,
    shell,
    cwd,
    cols,
    rows,
    createdAt: isoTime(process.startedAtMs),
    lastActivityAt: isoTime(process.lastActivityAtMs),
    isRunning: !end,
    command: (plan.kind === "plain" && plan.command) || undefined,
    exitCode: end?.exit.exitCode,
    exitSignal: end?.exit.exitSignal,
    kind: plan.kind,
    incarnationId,
    holder: holderOf(state, nowMs),
    generation: state.control.generation,
    viewers,
    tty: process.tty,
  };
}

export const summarise = (state: SessionState, viewers: number, nowMs: number): SessionSummary | null =>
  withRuns(state, summariseProcess(state, viewers, nowMs), isoTime(nowMs));

function summariseProcess(state: SessionState, viewers: number, nowMs: number): SessionSummary | null {
  const { process } = state;
  if (!process) return null;
  const { plan, end } = process;
  return {
    sessionId: state.address.sessionId,
    kind: plan.kind,
    state: end?.exit.reason ?? "running",
    harness: plan.kind === "interactive" ? plan.harness : undefined,
    agent: end ? undefined : process.agent,
    terminal: terminalInfo(state, process, viewers, nowMs),
    revision: state.revision,
    updatedAt: isoTime(nowMs),
  };
}
