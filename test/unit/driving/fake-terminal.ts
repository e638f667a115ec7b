import { randomUUID } from "node:crypto";
import type { Exit } from "../../../src/protocol/interactive.ts";
import { Screen } from "../../../src/sidecar/screen/index.ts";

/** A real screen with no process behind it, so that a test decides where each read ends. */
export class FakeTerminal {
  readonly sessionId: string;
  readonly incarnationId = randomUUID();
  readonly screen = new Screen(
    { cols: 40, rows: 5 },
    {
      reply() {},
      busy: (busy) => {
        this.busy = busy;
      },
    },
  );
  busy = false;
  readonly exited: Promise<Exit>;
  exit: Exit | undefined;
  lastInputAtMs = performance.now();
  lastOutputAtMs = performance.now();
  #resolveExit!: (exit: Exit) => void;

  constructor(sessionId = "session") {
    this.sessionId = sessionId;
    this.exited = new Promise((resolve) => {
      this.#resolveExit = resolve;
    });
  }

  print(output: string | Uint8Array): this {
    this.lastOutputAtMs = performance.now();
    this.screen.write(Buffer.from(output));
    return this;
  }

  end(exitCode = 0): this {
    this.screen.finish();
    this.exit = { reason: "exited", exitCode };
    this.#resolveExit(this.exit);
    return this;
  }
}
