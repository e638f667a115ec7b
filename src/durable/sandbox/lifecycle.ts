import { BatonError } from "../../protocol/errors.ts";
import { MINUTE_MS, REDIAL_GRACE_MS, SECOND_MS } from "../../protocol/limits.ts";
import type { Alarm } from "../alarm.ts";
import type { Env } from "../env.ts";
import type { Numbered } from "../fleet/broadcast.ts";
import type { Actor, RevocationOrder, SandboxSeed } from "../fleet/contracts.ts";
import { Authority } from "./authority.ts";
import { Launches } from "./launches.ts";
import { SidecarLink } from "./link.ts";
import { Newcomers } from "./newcomers.ts";
import { noSuchSandbox, unlinkedRecord } from "./record.ts";
import { newSidecarToken } from "./sidecar-token.ts";
import { SandboxState } from "./state.ts";

/** Nothing tells an object that its sidecar vanished, or that the gateway restarted without it, so it looks. */
const WATCH_EVERY_MS = 2 * MINUTE_MS;

export type Orders = Numbered<RevocationOrder>[];

/** A sandbox that exists, from its creation to its tombstone. */
export class Lifecycle {
  readonly state: SandboxState;
  readonly link: SidecarLink;
  readonly authority: Authority;
  readonly launches: Launches;
  readonly newcomers: Newcomers;

  constructor(state: SandboxState) {
    this.state = state;
    this.link = new SidecarLink(state);
    this.authority = new Authority(state, this.link);
    this.launches = new Launches(state);
    this.newcomers = new Newcomers(state, this.launches);
  }

  static create(ctx: DurableObjectState, env: Env, alarm: Alarm, seed: SandboxSeed, earlier: Orders): Lifecycle {
    const token = newSidecarToken(env.BATON_ROOT_KEY, seed.address);
    const state = new SandboxState(ctx, env, alarm, { ...unlinkedRecord(seed), token });
    const atMs = Date.now();
    // It has no tokens yet. But a Worker may still trust a key that was revoked a moment ago.
    const keys = earlier.flatMap(({ change: { kind, value } }) => (kind === "key" ? { kind, value, atMs } : []));
    state.revocations.add(keys, atMs);
    state.update({ accountVersion: earlier.at(-1)?.version ?? 0 });
    state.note("sandbox.created", { ...seed.by, data: { joined: seed.joined } });
    const sandbox = new Lifecycle(state);
    sandbox.watchPresence();
    return sandbox;
  }

  /** Applies those of the Account's revocations that are new. */
  obey(orders: Orders): void {
    const { state } = this;
    for (const { version, change } of orders) {
      if (state.record.deleted || version <= state.record.accountVersion) continue;
      state.update({ accountVersion: version });
      this.authority.revoke(change);
    }
  }

  pause(by: Actor, paused: boolean): void {
    const { state } = this;
    if (paused === state.record.paused) return;
    state.update({ paused });
    state.pushes.publish({});
    state.note(paused ? "sandbox.paused" : "sandbox.resumed", by);
  }

  drain(by: Actor): void {
    const { state } = this;
    if (state.record.bootId === undefined) throw new BatonError("INVALID_STATE", "There is no sidecar to drain.");
    if (!state.record.draining) {
      state.update({ draining: true });
      state.note("sandbox.draining", by);
    }
    this.link.send({ type: "drain" });
  }

  /** Takes whatever step the sidecar's absence calls for by now, and asks for the alarm of the next. */
  watchPresence(): void {
    const { state } = this;
    const { deleted, linkId, offlineSinceMs, status, joined, bootId } = state.record;
    const offlineMaxMs = state.settings.BATON_OFFLINE_SECONDS * SECOND_MS;
    const nowMs = Date.now();
    if (deleted) return;
    if (linkId !== undefined) state.alarm.ringBy(nowMs + Math.min(WATCH_EVERY_MS, offlineMaxMs));
    if (linkId !== undefined || offlineSinceMs === undefined) return;

    const stopAtMs = offlineSinceMs + Math.min(REDIAL_GRACE_MS, offlineMaxMs);
    if (status === "running" && nowMs < stopAtMs) state.alarm.ringBy(stopAtMs);
    else if (status === "running") {
      state.update({ status: "stopped" });
      state.note("sandbox.stopped");
    }

    if (!joined && bootId === undefined) return;
    if (nowMs < offlineSinceMs + offlineMaxMs) state.alarm.ringBy(offlineSinceMs + offlineMaxMs);
    else if (joined) this.delete({}, "offline");
    else {
      this.link.replaceBoot(undefined);
      state.note("sandbox.lost");
    }
  }

  /** The tombstone is written first, in the same turn, so that nothing starts during the teardown. */
  delete(by: Actor, reason: "requested" | "offline"): void {
    const { state } = this;
    if (state.record.deleted) return;
    state.update({ deleted: true, name: undefined, metadata: undefined, sidecar: undefined, backends: [] });
    state.pushes.recallAll();
    state.pushes.publish({});
    this.link.drop("sandbox deleted", 1008);
    this.link.erase();
    this.launches.erase();
    this.newcomers.erase();
    state.environments.erase();
    state.runs.erase();
    state.grants.dropCovered({ kind: "all", value: "" });
    state.sessions.dropSandbox(state.record.address.sandboxId);
    state.events.erase();
    state.feeds.cut(() => true, noSuchSandbox().failure);
    state.note("sandbox.deleted", { ...by, data: { reason } });
  }

  async onAlarm(): Promise<void> {
    const { state } = this;
    this.authority.expireGrants();
    state.events.onAlarm();
    state.sessions.dropEndedBefore(Date.now() - state.retentionMs);
    this.watchPresence();
    await Promise.all([
      this.link.dropIfDead(),
      state.pushes.onAlarm(),
      state.upstream.onAlarm(),
      this.newcomers.onAlarm(),
    ]);
  }
}
