import type { Sandbox, Session, TerminalConnection } from "../src/client/index.ts";
import { MINUTE_MS } from "../src/protocol/limits.ts";

let lastNumber = 0;

/** A live shell with one viewer, through the SDK. Each act resolves once the viewer has seen its effect. */
export class WatchedShell {
  readonly #sandbox: Sandbox;
  #session!: Session;
  #viewer!: TerminalConnection;

  private constructor(sandbox: Sandbox) {
    this.#sandbox = sandbox;
  }

  static async open(sandbox: Sandbox): Promise<WatchedShell> {
    const shell = new WatchedShell(sandbox);
    await shell.#start();
    return shell;
  }

  type(): Promise<void> {
    return this.#echo((command) => this.#viewer.write(`${command}\r`));
  }

  prompt(): Promise<void> {
    return this.#echo((command) => this.#session.prompt(command));
  }

  async takeOver(): Promise<void> {
    const claim = await this.#session.claim();
    this.close();
    this.#viewer = await claim.attach();
    await this.type();
  }

  async replace(): Promise<void> {
    await this.#session.stop();
    await this.#viewer.ended();
    await this.#start();
  }

  async run(): Promise<void> {
    const { finalText } = await (await this.#sandbox.runs.dispatch("echo ran", { harness: "cli-base" })).result();
    if (finalText !== "ran\n") throw new Error(`A run printed ${JSON.stringify(finalText)}.`);
  }

  close(): void {
    this.#viewer.close();
  }

  async #start(): Promise<void> {
    this.#session = await this.#sandbox.start({ harness: "cli-base" });
    this.#viewer = await this.#session.attach();
    await this.type();
  }

  async #echo(submit: (command: string) => unknown): Promise<void> {
    const number = ++lastNumber;
    const { promise, resolve, reject } = Promise.withResolvers<void>();
    const timer = setTimeout(() => reject(new Error(`${this.#session.id} never answered.`)), MINUTE_MS);
    let shown = "";
    const stopListening = this.#viewer.on("output", (bytes) => {
      shown += Buffer.from(bytes);
      if (shown.includes(`seen${number}.`)) resolve();
    });
    try {
      // The quotes keep the command's own echo from matching.
      await Promise.all([submit(`echo seen''${number}.`), promise]);
    } finally {
      clearTimeout(timer);
      stopListening();
    }
  }
}
