import { ACK_EVERY_BYTES, ACK_IDLE_MS } from "../../protocol/limits.ts";

/** Where a viewer is in the process's output, across sockets. */
export class OutputCursor {
  #offset?: number;
  #repaintBytesLeft = 0;

  /** Where a new socket may resume. Half a repaint is no screen, so it has to be asked for again. */
  get offset(): number | undefined {
    return this.#repaintBytesLeft > 0 ? undefined : this.#offset;
  }

  sync(offset: number, repaintBytes: number): void {
    this.#offset = offset;
    this.#repaintBytesLeft = repaintBytes;
  }

  received(bytes: number): void {
    const repaint = Math.min(bytes, this.#repaintBytesLeft);
    this.#repaintBytesLeft -= repaint;
    if (this.#offset !== undefined) this.#offset += bytes - repaint;
  }
}

/** Tells the gateway how much of one socket's output has been drawn, which is what paces the process. */
export class Acknowledger {
  #send?: (bytes: number) => void;
  #drawn = 0;
  #told = 0;
  #timer?: ReturnType<typeof setTimeout>;

  constructor(send: (bytes: number) => void) {
    this.#send = send;
  }

  drawn(bytes: number): void {
    this.#drawn += bytes;
    if (this.#drawn - this.#told >= ACK_EVERY_BYTES) this.#tell();
    else {
      this.#timer ??= setTimeout(() => {
        this.#timer = undefined;
        this.#tell();
      }, ACK_IDLE_MS);
    }
  }

  /** A screen may finish drawing a dead socket's bytes later, and those must not count for the next one. */
  stop(): void {
    this.#send = undefined;
  }

  #tell(): void {
    if (this.#told === this.#drawn) return;
    this.#told = this.#drawn;
    this.#send?.(this.#told);
  }
}
