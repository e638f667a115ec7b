import { BatonError } from "../../protocol/errors.ts";
import { REDIAL_GRACE_MS, SECOND_MS } from "../../protocol/limits.ts";
import type { Core } from "./core.ts";
import { liveProcess, type Process } from "./state.ts";

const LINK_REQUEST_EVERY_MS = SECOND_MS;

export const sidecarOffline = (): BatonError =>
  new BatonError("NOT_READY", "The sandbox's sidecar is offline, and nothing was done. Try again when it is back.");

/** Whether a message sent now goes to a sidecar that still answers. */
export function linked(core: Core): boolean {
  if (core.link.silent(Date.now())) dropLink(core, "No heartbeat");
  return core.link.online;
}

export function dropLink(core: Core, reason: string): void {
  const wasOnline = core.link.online;
  core.link.close(reason);
  if (!wasOnline) return;
  core.fanout.linkLost();
  core.roster.broadcast({ type: "sidecar", online: false });
  noteOffline(core);
  core.waiters.notify();
}

/** A gateway that was killed saw no link close, so the absence is dated from whoever first notices it. */
export function noteOffline(core: Core): void {
  if (!liveProcess(core.state) || core.state.offlineSinceMs !== undefined) return;
  core.state.offlineSinceMs = Date.now();
  core.save();
}

function requestLink(core: Core): void {
  if (Date.now() - core.linkRequestedAtMs < LINK_REQUEST_EVERY_MS) return;
  core.linkRequestedAtMs = Date.now();
  // Whoever waits asks again, so a request that fails is only a delay.
  core.sandbox((sandbox, sessionId) => sandbox.requestLink(sessionId)).catch(() => {});
}

/**
 * Asks for a link and waits for it until `deadlineMs`, but no longer than a redial takes. It also ends, with true, when the
 * sidecar turns out to be another boot or the sandbox is deleted, for the caller to decide again.
 */
export async function awaitLink(core: Core, deadlineMs: number): Promise<boolean> {
  const { state, link, waiters } = core;
  const { bootId } = state.policy;
  const changed = (): boolean => link.online || state.policy.deleted || state.policy.bootId !== bootId;
  const giveUpAtMs = Math.min(deadlineMs, Date.now() + REDIAL_GRACE_MS);
  noteOffline(core);
  while (Date.now() < giveUpAtMs) {
    requestLink(core);
    if (await waiters.until(Math.min(LINK_REQUEST_EVERY_MS, giveUpAtMs - Date.now()), changed)) return true;
  }
  return false;
}

export async function requireLink(core: Core, deadlineMs: number): Promise<void> {
  if (!(await awaitLink(core, deadlineMs))) throw sidecarOffline();
}

/** Waits for a link for as long as the process lives. */
export async function requireLinkTo(core: Core, process: Process): Promise<void> {
  const deadlineMs = Date.now() + REDIAL_GRACE_MS;
  while (!process.end && !linked(core)) await requireLink(core, deadlineMs);
}
