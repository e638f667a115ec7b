import { describeLostInput, describeStatus, isFinal, type TerminalConnection } from "../../client/index.ts";
import { drawNotice, setTitle } from "./local-terminal.ts";

/** A blip that mends itself sooner is not worth drawing over the screen. */
const SETTLE_MS = 400;
const PASSING_NOTICE_MS = 4000;

type Timer = ReturnType<typeof setTimeout>;

/** Tells the person, on a screen that belongs to the program, why their keys would not reach it. */
export class Notices {
  readonly #connection: TerminalConnection;
  readonly #name: string;
  readonly #prefixName: string;
  #passing?: string;
  #screenIsMarked = false;
  #settling?: Timer;
  #expiry?: Timer;

  constructor(connection: TerminalConnection, name: string, prefixName: string) {
    this.#connection = connection;
    this.#name = name;
    this.#prefixName = prefixName;
    connection.on("status", () => this.refresh());
    connection.on("size", ({ repaintBytes }) => {
      if (repaintBytes) this.#screenIsMarked = false;
    });
    connection.on("error", ({ message }) => this.tell(message));
    connection.on("inputLost", (lost) => this.tell(describeLostInput(lost)));
  }

  tell(text: string): void {
    this.#passing = text;
    clearTimeout(this.#expiry);
    this.#expiry = setTimeout(() => {
      this.#passing = undefined;
      this.refresh();
    }, PASSING_NOTICE_MS).unref();
    this.refresh();
  }

  refresh(): void {
    this.#settling ??= setTimeout(() => this.#draw(), SETTLE_MS).unref();
  }

  #draw(): void {
    this.#settling = undefined;
    const { status } = this.#connection;
    if (isFinal(status.state)) return;
    const mayTake = status.kind === "interactive" && status.role === "observer";
    const summary = `${describeStatus(status)} (${this.#prefixName} then ${mayTake ? "t takes control, " : ""}d detaches)`;
    setTitle(`${this.#name}: ${summary}`);
    const text = this.#passing ?? (status.state === "live" ? undefined : summary);
    if (text) drawNotice(text);
    else if (this.#screenIsMarked) this.#connection.repaint();
    this.#screenIsMarked = text !== undefined;
  }
}
