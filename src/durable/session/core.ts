import type { Caller } from "../../protocol/caller.ts";
import { BatonError } from "../../protocol/errors.ts";
import { actor, type LogEvent } from "../../protocol/events.ts";
import { isoTime } from "../../protocol/fields.ts";
import { SECOND_MS } from "../../protocol/limits.ts";
import type { Result } from "../../protocol/result.ts";
import type { Settings } from "../../protocol/settings.ts";
import { Signal } from "../../protocol/waiting.ts";
import { Alarm } from "../alarm.ts";
import type { SandboxForSession } from "../contracts.ts";
import { callSandbox, type Env, settingsOf } from "../env.ts";
import { Revocations } from "../revocations.ts";
import { AgentWatch } from "./agent.ts";
import type { Flight } from "./attempts.ts";
import { Ledger } from "./ledger.ts";
import { Link } from "./link.ts";
import { Reporter } from "./reporter.ts";
import { Runs } from "./runs/runs.ts";
import { Starts } from "./starts.ts";
import { detachDeadlineMs, liveProcess, pendingStart, type SessionState } from "./state.ts";
import { summarise } from "./summary.ts";
import { Fanout } from "./viewers/fanout.ts";
import { Roster } from "./viewers/roster.ts";
import { Typing } from "./viewers/typing.ts";

export const STATE_KEY = "state:1";
const REPORT_RETRY_MS = 5 * SECOND_MS;

export const sandboxDeleted = (): BatonError => new BatonError("NOT_FOUND", "This sandbox was deleted.");

/** One session's state and parts, which the functions of this folder act on. */
export class Core {
  readonly env: Env;
  readonly settings: Settings;
  readonly storage: DurableObjectStorage;
  readonly state: SessionState;
  readonly ledger: Ledger;
  readonly starts: Starts;
  readonly revocations: Revocations;
  readonly reporter: Reporter;
  readonly link: Link;
  readonly roster: Roster;
  readonly fanout: Fanout;
  readonly typing: Typing;
  readonly runs: Runs;
  readonly alarm: Alarm;
  readonly agent: AgentWatch = new AgentWatch(this);
  readonly waiters = new Signal();
  /** The attempts that a handler is waiting on. */
  readonly flights = new Map<number, Flight>();
  /** Why the last operation that the sidecar could not vouch for failed. It may quote a screen, so it is not stored. */
  lastDoubt: { key: string; reason: string } | undefined;
  /** How many handlers are bringing about a launch. */
  launches = 0;
  linkRequestedAtMs = 0;
  #unsaved = false;

  constructor(ctx: DurableObjectState, env: Env, state: SessionState) {
    this.env = env;
    this.settings = settingsOf(env);
    this.storage = ctx.storage;
    this.state = state;
    // An earlier instance's alarm may be replaced: `arm` works out every deadline from the state.
    this.alarm = new Alarm(ctx.storage, null);
    this.ledger = new Ledger(ctx.storage, state);
    this.starts = new Starts(ctx.storage);
    this.revocations = new Revocations(ctx.storage);
    this.reporter = new Reporter(ctx.storage, (events) => {
      if (this.#unsaved) this.#write();
      // A summary from before the launch would give up the place that the Sandbox has reserved for it.
      const launching = (this.launches > 0 || pendingStart(state)) && !liveProcess(state);
      const summary = launching ? undefined : summarise(state, this.roster.seated.length, Date.now());
      return this.sandbox((sandbox, sessionId) => sandbox.report(sessionId, { summary, events }));
    });
    this.link = new Link(ctx);
    this.roster = new Roster(ctx, state);
    this.fanout = new Fanout(this.roster, this.link, state);
    this.typing = new Typing(this);
    this.runs = new Runs(ctx);
  }

  /** To be called again after every `await`, since a revocation or a deletion may have come in between. */
  admit(caller: Caller): void {
    if (this.state.policy.deleted) throw sandboxDeleted();
    this.revocations.check(caller);
  }

  requireUnpaused(): void {
    if (!this.state.policy.paused && !this.settings.BATON_PAUSED) return;
    throw new BatonError("INVALID_STATE", "An operator has paused starts and input here. Status and stop still work.");
  }

  save(): void {
    this.#write();
    this.reporter.changed();
    this.arm();
    this.waiters.notify();
  }

  /** For a change that can come with every frame, and that the sidecar would repeat if it were lost. */
  saveSoon(): void {
    this.#unsaved = true;
    this.reporter.changed();
  }

  log(type: string, caller: Caller | undefined, data: LogEvent["data"], atMs: number = Date.now()): void {
    this.reporter.log({ type, at: isoTime(atMs), sessionId: this.state.address.sessionId, ...actor(caller), data });
    this.arm();
  }

  sandbox<Value>(call: (sandbox: SandboxForSession, sessionId: string) => Promise<Result<Value>>): Promise<Value> {
    const { address } = this.state;
    return callSandbox(this.env, address, (sandbox) => call(sandbox, address.sessionId));
  }

  /** Moves the one alarm earlier if it must be. An alarm that finds nothing due only sets the next. */
  arm(options?: DurableObjectSetAlarmOptions): void {
    const { control, process, purgeAtMs, guardSweepAtMs } = this.state;
    const never = Number.POSITIVE_INFINITY;
    const dueAtMs = Math.min(
      control.claim && !control.claim.ended ? control.claim.expiresAtMs : never,
      detachDeadlineMs(process) ?? never,
      purgeAtMs ?? never,
      guardSweepAtMs ?? never,
      this.roster.firstExpiryMs(),
      this.reporter.owed || this.typing.open ? Date.now() + REPORT_RETRY_MS : never,
    );
    this.alarm.ringBy(dueAtMs, options);
  }

  #write(): void {
    this.#unsaved = false;
    this.state.revision++;
    this.storage.kv.put(STATE_KEY, this.state);
  }
}
