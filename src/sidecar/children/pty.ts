import { closeSync, constants, openSync, readSync, writeSync } from "node:fs";
import { createRequire } from "node:module";
import { constants as osConstants } from "node:os";
import { ReadStream } from "node:tty";
import type { Environment, Size } from "../../protocol/fields.ts";
import { KIB, MIB } from "../../protocol/limits.ts";
import type { ExitCause } from "../contracts.ts";
import { inheritable } from "./descriptors.ts";

// Only node-pty's native binding is used. Its JavaScript spins for as long as a full PTY refuses a write, and throws
// away the output that is still unread 200 ms after an exit.

type Binding = {
  fork(
    file: string,
    args: string[],
    env: string[],
    cwd: string,
    cols: number,
    rows: number,
    uid: number,
    gid: number,
    utf8: boolean,
    helperPath: string,
    onExit: (code: number, signal: number) => void,
  ): { fd: number; pid: number; pty: string };
  resize(fd: number, cols: number, rows: number): void;
  process(fd: number, ttyPath?: string): string | undefined;
};

export type PtyLibrary = { binding: Binding; helperPath: string };

export function loadPtyLibrary(): PtyLibrary {
  const require = createRequire(createRequire(import.meta.url).resolve("@lydell/node-pty"));
  const platformPackage = `@lydell/node-pty-${process.platform}-${process.arch}`;
  return {
    binding: require(`${platformPackage}/pty.node`),
    helperPath: process.platform === "darwin" ? require.resolve(`${platformPackage}/spawn-helper`) : "",
  };
}

export type Command = { argv: string[]; env: Environment; cwd: string };

/** More than a PTY buffers, so only a descendant that goes on printing after the exit is cut short. */
const DRAIN_MAX_BYTES = MIB / 8;
const readBuffer = Buffer.allocUnsafe(64 * KIB);

/** A process on a pseudo-terminal. It starts paused. */
export class Pty {
  readonly pid: number;
  readonly ttyPath: string;
  /** Settles after the last of the output. */
  readonly exited: Promise<ExitCause>;
  /** The bytes are valid only during the call. */
  onOutput: (bytes: Uint8Array) => void = () => {};
  readonly #binding: Binding;
  readonly #master: number;
  readonly #reader: ReadStream;
  #paused = true;

  constructor({ binding, helperPath }: PtyLibrary, { argv, env, cwd }: Command, { cols, rows }: Size) {
    const [file, ...args] = argv as [string, ...string[]];
    const pairs = Object.entries(env).map(([name, value]) => `${name}=${value}`);
    let onExit: (cause: ExitCause) => void;
    const ended = new Promise<ExitCause>((resolve) => {
      onExit = resolve;
    });
    const forked = binding.fork(file, args, pairs, cwd, cols, rows, -1, -1, true, helperPath, (exitCode, signal) =>
      onExit(signal === 0 ? { exitCode } : { exitSignal: signalName(signal) }),
    );
    this.pid = forked.pid;
    this.ttyPath = forked.pty;
    this.#binding = binding;
    this.#master = forked.fd;

    const callback = (length: number): boolean => {
      this.onOutput(readBuffer.subarray(0, length));
      return true;
    };
    this.#reader = new ReadStream(forked.fd, { onread: { buffer: readBuffer, callback } });
    // An error is a hang-up. It destroys the reader, and the exit follows.
    this.#reader.on("error", () => {});
    const slave = this.#holdSlave();
    inheritable.add(forked.fd);
    this.exited = ended.then((cause) => {
      this.#drain(() => true);
      this.#reader.destroy();
      inheritable.delete(forked.fd);
      closeSync(slave);
      return cause;
    });
  }

  /** When the last holder of the slave goes, libuv takes the first short read for the end and drops the rest. */
  #holdSlave(): number {
    try {
      return openSync(this.ttyPath, constants.O_RDWR | constants.O_NOCTTY);
    } catch (error) {
      this.#reader.destroy();
      process.kill(this.pid, "SIGKILL");
      throw error;
    }
  }

  /** Passes on at once what the process has printed so far. False if a pause may hold some of it back. */
  catchUp(): boolean {
    this.#drain(() => !this.#paused);
    return !this.#paused;
  }

  #drain(wanted: () => boolean): void {
    for (let drained = 0; drained < DRAIN_MAX_BYTES && !this.#reader.destroyed && wanted(); ) {
      const length = unlessBlocked(() => readSync(this.#master, readBuffer));
      if (length === 0) return;
      this.onOutput(readBuffer.subarray(0, length));
      drained += length;
    }
  }

  /** Gives the number of bytes that the PTY took, which is 0 when it is full. */
  write(bytes: Uint8Array): number {
    return this.#reader.destroyed ? 0 : unlessBlocked(() => writeSync(this.#master, bytes));
  }

  resize({ cols, rows }: Size): void {
    if (!this.#reader.destroyed) this.#binding.resize(this.#master, cols, rows);
  }

  pause(): void {
    this.#paused = true;
    this.#reader.pause();
  }

  resume(): void {
    this.#paused = false;
    this.#reader.resume();
  }

  foregroundName(): string {
    if (this.#reader.destroyed) return "";
    const linux = process.platform === "linux";
    return (linux ? this.#binding.process(this.#master, this.ttyPath) : this.#binding.process(this.#master)) ?? "";
  }
}

function unlessBlocked(transfer: () => number): number {
  try {
    return transfer();
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "EAGAIN" || code === "EIO") return 0;
    throw error;
  }
}

const signalName = (signal: number): string =>
  Object.entries(osConstants.signals).find(([, number]) => number === signal)?.[0] ?? `SIG${signal}`;
