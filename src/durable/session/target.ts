import { BatonError } from "../../protocol/errors.ts";
import type { Process, SessionState } from "./state.ts";

export const noInteractiveSession = (): BatonError =>
  new BatonError("NOT_FOUND", "No such interactive session or incarnation. Start one first.");

export const staleRef = (): BatonError =>
  new BatonError("STALE_STATE", "This is not the session's present incarnation. Read its status for the current ref.");

/** The process that a ref names, which must be the session's newest. */
export function requireIncarnation({ process, control }: SessionState, refDigest: string): Process {
  if (process?.refDigest === refDigest) return process;
  throw control.generation === 0 ? noInteractiveSession() : staleRef();
}

export function requireRunning(process: Process): Process {
  if (!process.end) return process;
  throw new BatonError("INVALID_STATE", `The process has ended (${process.end.exit.reason}). Start a new one.`);
}

export function requireTty(process: Process): Process {
  if (process.tty !== false) return process;
  throw new BatonError("UNSUPPORTED", "The sidecar's confinement gives this process no terminal, so it has no size.");
}

/** The session's plain terminal, live or ended. */
export function requirePlain({ process }: SessionState): Process {
  if (!process) throw new BatonError("NOT_FOUND", "No such terminal. Create one first.");
  if (process.plan.kind === "plain") return process;
  throw interactiveOnly();
}

export const interactiveOnly = (): BatonError =>
  new BatonError(
    "INVALID_STATE",
    "This is an interactive session. Writing to it takes its incarnation and a control claim.",
  );
