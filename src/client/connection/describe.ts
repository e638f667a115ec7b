import type { Holder } from "../../protocol/terminal-frames.ts";
import { hasCode } from "../errors.ts";
import { plain } from "../plain-text.ts";
import type { LostInput } from "./input-queue.ts";
import type { ConnectionStatus } from "./status.ts";

/** Its holder chose it, and a reordering mark in it would turn round the words that follow. */
export const holderName = ({ subject, holderId }: Holder): string => plain(subject ?? holderId);

/** A drop needs no explaining, but a refusal may last until the person does something about it. */
function describeDial({ role, error }: ConnectionStatus): string {
  const cause = hasCode(error, "QUOTA_EXCEEDED", "RATE_LIMIT_EXCEEDED", "UNAUTHORIZED") ? ` ${error.message}` : "";
  return `${role ? "Reconnecting…" : "Connecting…"}${cause}`;
}

function describeExit({ exit }: ConnectionStatus): string {
  if (exit?.reason === "lost") return "The process was lost with its sandbox";
  if (exit?.reason === "stopped") return "The process was stopped";
  if (exit?.exitSignal) return `The process was ended by ${exit.exitSignal}`;
  return exit?.exitCode ? `The process exited with code ${exit.exitCode}` : "The process has ended";
}

/** A few words for a person. They can quote another user's name, so show them as text. */
export function describeStatus(status: ConnectionStatus): string {
  const holder = status.presence?.holder;
  switch (status.state) {
    case "connecting":
      return describeDial(status);
    case "live":
      return status.kind === "interactive" ? "You have control" : "Live";
    case "observing":
    case "displaced":
      if (holder) return `Watching: ${holderName(holder)} has control`;
      return status.kind === "interactive" ? "Watching: nobody has control" : "Watching";
    case "offline":
      return "The sandbox is offline. Waiting for it…";
    case "revoked":
      return "Access was revoked";
    case "exited":
      return describeExit(status);
    case "failed":
      return status.error?.message ?? "The connection failed";
    case "closed":
      return "Detached";
  }
}

const WHY_LOST: Record<LostInput["reason"], string> = {
  "too-old": "the connection was down for too long",
  "no-control": "you do not have control",
  "queue-full": "it is more than the terminal can queue",
  closed: "the connection has ended",
};

/** It never quotes the input, which may be a password. */
export const describeLostInput = ({ reason, maybeTyped }: LostInput): string =>
  `Some input ${maybeTyped ? "may not have been" : "was not"} typed: ${WHY_LOST[reason]}`;
