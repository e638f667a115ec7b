import { randomUUID } from "node:crypto";
import { arch, platform } from "node:os";
import { setImmediate } from "node:timers/promises";
import manifest from "../../package.json" with { type: "json" };
import type { BatonError } from "../protocol/errors.ts";
import type { ChildLauncher } from "./children/launcher.ts";
import type { Log, SidecarContext } from "./contracts.ts";
import type { Credential } from "./credential.ts";
import type { Driving } from "./driving/index.ts";
import type { Harnesses } from "./harness/index.ts";
import { createApp } from "./http/app.ts";
import { SandboxLink } from "./links/sandbox-link.ts";
import type { SidecarEnd, SidecarOptions } from "./options.ts";
import { Agents } from "./runs/agents.ts";
import type { Secrets } from "./secrets.ts";
import { type Registry, Sessions } from "./session/sessions.ts";
import type { SlotHost } from "./session/terminal-slot.ts";
import type { State } from "./state.ts";

export const SIDECAR_VERSION: string = manifest.version;

/** Lets the last answers leave, and a request that uses several children in a row go on to the next. */
const DRAINED_QUIET_MS = 250;

export type Parts = {
  options: SidecarOptions;
  context: SidecarContext;
  state: State;
  credential: Credential;
  secrets: Secrets;
  launcher: ChildLauncher;
  harnesses: Harnesses;
  driving: Driving;
  /** Empty at first. The context looks terminals up in it. */
  registry: Registry;
  log: Log;
};

export type LifeEvents = { linked(sandboxId: string): void; ended(end: SidecarEnd | BatonError): void };

/** One boot of the sidecar, from its first dial until its children are gone. */
export class RunningSidecar {
  readonly #parts: Parts;
  readonly #events: LifeEvents;
  readonly #sessions: Sessions;
  readonly #agents: Agents;
  readonly #link: SandboxLink;
  #everLinked = false;
  #draining = false;
  #drained: NodeJS.Timeout | undefined;

  constructor(parts: Parts, events: LifeEvents) {
    this.#parts = parts;
    this.#events = events;
    const { options, state, credential, secrets, launcher, harnesses, driving, log } = parts;
    const dialler = { gateway: options.gateway, bootId: randomUUID(), token: () => credential.token ?? "" };
    secrets.hold([credential.token, options.token, options.joinToken]);
    const record: SlotHost["record"] = (terminal, asked) =>
      (asked ?? options.record) ? driving.recordings.start(terminal, () => void terminal.stop()) : undefined;
    this.#agents = new Agents({ launcher, harnesses, log, secrets, redactor: driving.redactor });
    const services = { dialler, agents: this.#agents, launcher, harnesses, log, secrets, record };
    this.#sessions = new Sessions(parts.registry, services, () => this.#checkDrained());
    launcher.onExit = () => this.#checkDrained();

    const app = createApp(parts.context, () => ({
      sidecarVersion: SIDECAR_VERSION,
      image: `${platform()}/${arch()}`,
      interactive: launcher.terminalFault === undefined,
      headless: launcher.confinementFault === undefined,
    })).route("/terminals", driving.routes);
    this.#link = new SandboxLink(dialler, {
      log,
      fetch: app.fetch,
      hello: () => ({
        sidecarVersion: SIDECAR_VERSION,
        filesystemIncarnationId: state.saved.filesystemIncarnationId,
        filesystemIncarnationProvenance: state.provenance,
        draining: this.#draining,
      }),
      backends: async () => (launcher.confinementFault ? [] : harnesses.backends()),
      welcomed: (sandboxId) => {
        this.#everLinked = true;
        this.#sessions.relink();
        events.linked(sandboxId);
      },
      dial: (sessionId) => this.#sessions.dial(sessionId),
      drain: () => this.drain(),
      saveToken: async (token) => {
        secrets.hold([token]);
        await credential.save(token);
        log("info", "token.rotated");
      },
      refused: (refusal) => this.#refused(refusal),
    });
    this.#link.ensure();
  }

  drain(): void {
    if (!this.#draining) this.#parts.log("info", "draining");
    this.#draining = true;
    this.#parts.launcher.drain();
    this.#agents.drain();
    this.#link.send({ type: "draining" });
    this.#checkDrained();
  }

  /** The links go last, so that they carry each exit. */
  async shutDown(deleted: boolean): Promise<void> {
    const { launcher, driving } = this.#parts;
    launcher.refuseAll();
    this.#agents.drain();
    await this.#sessions.stopAll();
    await launcher.close();
    await driving.recordings.flush();
    if (deleted) await driving.recordings.erase();
    await setImmediate();
    await this.#sessions.hangUp();
    await this.#link.close();
    clearTimeout(this.#drained);
  }

  #refused(refusal: BatonError): void {
    const { status } = refusal;
    // A gateway can have a wrong key or version for a while. That must not end the work of a whole fleet.
    const hopeless = !this.#everLinked && status < 429 && status !== 409;
    if (status === 404 && this.#everLinked) this.#events.ended("deleted");
    else if (status === 410 || hopeless) this.#events.ended(refusal);
  }

  #checkDrained(): void {
    if (!this.#draining) return;
    clearTimeout(this.#drained);
    this.#drained = setTimeout(() => {
      if (!this.#sessions.isBusy && this.#parts.launcher.liveCount === 0) this.#events.ended("drained");
    }, DRAINED_QUIET_MS);
  }
}
