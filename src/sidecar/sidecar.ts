import { randomUUID } from "node:crypto";
import { arch, platform } from "node:os";
import { setImmediate } from "node:timers/promises";
import manifest from "../../package.json" with { type: "json" };
import type { BatonError } from "../protocol/errors.ts";
import type { Folders } from "./children/confinement.ts";
import type { ChildLauncher } from "./children/launcher.ts";
import type { Log, SidecarContext } from "./contracts.ts";
import type { Credential } from "./credential.ts";
import type { Harnesses } from "./harness/index.ts";
import { createApp } from "./http/app.ts";
import { SandboxLink } from "./links/sandbox-link.ts";
import type { SidecarEnd, SidecarOptions } from "./options.ts";
import { Sessions } from "./session/sessions.ts";
import type { State } from "./state.ts";

export const SIDECAR_VERSION: string = manifest.version;

/** The oldest secret goes first. Each launch brings its own again. */
const SECRETS_MAX = 4096;
/** Lets the last answers leave, and a request that uses several children in a row go on to the next. */
const DRAINED_QUIET_MS = 250;

export type Parts = {
  options: SidecarOptions;
  folders: Folders;
  state: State;
  credential: Credential;
  launcher: ChildLauncher;
  harnesses: Harnesses;
  log: Log;
};

export type LifeEvents = { linked(sandboxId: string): void; ended(end: SidecarEnd | BatonError): void };

/** One boot of the sidecar, from its first dial until its children are gone. */
export class RunningSidecar {
  readonly #parts: Parts;
  readonly #events: LifeEvents;
  readonly #sessions: Sessions;
  readonly #link: SandboxLink;
  #secrets: readonly string[] = [];
  #everLinked = false;
  #draining = false;
  #drained: NodeJS.Timeout | undefined;

  constructor(parts: Parts, events: LifeEvents) {
    this.#parts = parts;
    this.#events = events;
    const { options, state, credential, launcher, harnesses, log } = parts;
    const dialler = { gateway: options.gateway, bootId: randomUUID(), token: () => credential.token ?? "" };
    const keepSecrets = (values: (string | undefined)[]): void => this.#keepSecrets(values);
    keepSecrets([credential.token, options.token, options.joinToken]);
    this.#sessions = new Sessions({ dialler, launcher, harnesses, log, keepSecrets }, () => this.#checkDrained());
    launcher.onExit = () => this.#checkDrained();

    const app = createApp(this.#context(), () => ({
      sidecarVersion: SIDECAR_VERSION,
      image: `${platform()}/${arch()}`,
      interactive: launcher.terminalFault === undefined,
      headless: false,
    }));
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
        keepSecrets([token]);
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
    this.#link.send({ type: "draining" });
    this.#checkDrained();
  }

  /** The links go last, so that they carry each exit. */
  async shutDown(): Promise<void> {
    const { launcher } = this.#parts;
    launcher.refuseAll();
    await this.#sessions.stopAll();
    await launcher.close();
    await setImmediate();
    await this.#sessions.hangUp();
    await this.#link.close();
    clearTimeout(this.#drained);
  }

  #context(): SidecarContext {
    const { options, folders, launcher, log } = this.#parts;
    return {
      ...folders,
      launcher,
      log,
      configPath: options.configPath,
      record: options.record ?? false,
      terminalFault: launcher.terminalFault,
      terminal: (sessionId) => this.#sessions.terminal(sessionId),
      activity: () => this.#sessions.activity(),
      secrets: () => this.#secrets,
    };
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

  #keepSecrets(values: (string | undefined)[]): void {
    const added = values.filter((value): value is string => Boolean(value) && !this.#secrets.includes(value as string));
    if (added.length === 0) return;
    const { credential, options } = this.#parts;
    const own = [credential.token, options.token, options.joinToken].flatMap((token) => token || []);
    this.#secrets = [...new Set([...[...this.#secrets, ...added].slice(-SECRETS_MAX), ...own])];
  }
}
