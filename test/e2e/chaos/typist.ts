import type { Claim, TerminalConnection } from "../../../src/client/index.ts";

/** A person at a terminal, through the SDK's connection. */
export class Typist {
  readonly connection: TerminalConnection;
  readonly executionId: string;
  /** The output between one repaint and the next. */
  readonly stretches: string[] = [""];
  /** What it typed and was never told was lost, by generation and in order. */
  readonly typed = new Map<number, Set<string>>();
  #repaintLeft = 0;

  constructor({ session, control }: Claim) {
    this.executionId = session.ref.run.executionId;
    this.connection = session.terminal.connect({ incarnationId: session.ref.incarnationId, control });
    this.connection.on("size", ({ repaintBytes }) => {
      if (!repaintBytes) return;
      this.#repaintLeft = repaintBytes;
      this.stretches.push("");
    });
    this.connection.on("output", (bytes) => {
      const output = bytes.subarray(Math.min(bytes.length, this.#repaintLeft));
      this.#repaintLeft -= bytes.length - output.length;
      this.stretches.push(`${this.stretches.pop()}${Buffer.from(output).toString("latin1")}`);
    });
    this.connection.on("inputLost", ({ data }) => {
      for (const lines of this.typed.values()) for (const line of data) lines.delete(line as string);
    });
  }

  type(line: string, generation: number): void {
    this.typed.set(generation, (this.typed.get(generation) ?? new Set<string>()).add(line));
    this.connection.write(line);
  }
}
