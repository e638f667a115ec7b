import { constants, userInfo } from "node:os";
import {
  type AttachOptions,
  type ConnectionStatus,
  describeLostInput,
  describeStatus,
  hasCode,
  isFinal,
  type Terminal,
  type TerminalConnection,
} from "../../client/index.ts";
import { EXIT } from "../exit.ts";
import { note, plain } from "../output.ts";
import { KeyReader, plainKey, tokensOf } from "./keys.ts";
import { borrowTerminal, localSize } from "./local-terminal.ts";
import { Notices } from "./notices.ts";

export type AttachPlan = AttachOptions & {
  /** The character that, with Ctrl, begins a command. */
  detachKey: string;
  /** Take control once attached, unless someone has it. */
  takeIfFree?: boolean;
  /** What becomes of the process once the person has left. */
  afterDetach?: string;
};

export const ENDING_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const;
const KEY_HELP = "d detaches, t takes control, r hands it back, l redraws";

/** Shows a terminal here until its process ends or the person leaves. Gives the exit code. */
export async function attach(terminal: Terminal, plan: AttachPlan): Promise<number> {
  const inTerminal = process.stdin.isTTY && process.stdout.isTTY;
  const size = process.stdout.isTTY ? localSize() : undefined;
  const connection = terminal.connect({ holderId: holderName(), ...size, ...plan, screen: process.stdout });
  let signal: NodeJS.Signals | undefined;
  const interrupted = (name: NodeJS.Signals): void => {
    signal = name;
    connection.close();
  };
  for (const name of ENDING_SIGNALS) process.on(name, interrupted);
  let inputLost = false;
  try {
    using _terminal = inTerminal ? borrowTerminal() : undefined;
    // Keys are read at once, so that the person can leave an attach that hangs.
    if (inTerminal) relayKeys(connection, new Notices(connection, terminal.id, `Ctrl-${plan.detachKey}`), plan);
    else {
      connection.on("error", ({ message }) => note(plain(message)));
      connection.on("inputLost", (lost) => {
        // Input that outlasts the process is no loss: a script's last line is often `exit`.
        if (lost.reason === "closed") return;
        inputLost = true;
        note(describeLostInput(lost));
      });
    }
    await connection.attached();
    if (plan.takeIfFree) await connection.take({ ifFree: true }).catch(unlessRefused);
    if (!inTerminal && (connection.status.role === "writer" || plan.takeIfFree)) void relayPipe(connection);
    await connection.ended();
  } catch (error) {
    // A connection that has ended says why in its status.
    if (!isFinal(connection.state)) throw error;
  } finally {
    connection.close();
    for (const name of ENDING_SIGNALS) process.off(name, interrupted);
    process.stdin.destroy();
  }
  const { status } = connection;
  if (status.error) throw status.error;
  if (inTerminal) {
    const { afterDetach = `It goes on running: baton attach ${terminal.id}` } = plan;
    note(`\n${plain(`${describeStatus(status)}. ${status.state === "closed" ? afterDetach : ""}`)}`);
  }
  return signal ? 128 + constants.signals[signal] : exitCodeOf(status.exit) || (inputLost ? EXIT.failed : 0);
}

/** How this person's claims are shown to others. */
export function holderName(): string {
  try {
    return userInfo().username;
  } catch {
    // A container's user need not have a name.
    return "cli";
  }
}

function unlessRefused(error: unknown): void {
  if (!hasCode(error, "STALE_STATE", "CONFLICT", "OBSERVER_READ_ONLY", "FORBIDDEN")) throw error;
}

export function exitCodeOf(exit: ConnectionStatus["exit"]): number {
  if (exit?.exitSignal) return 128 + (constants.signals[exit.exitSignal as NodeJS.Signals] ?? 0);
  return exit?.exitCode ?? (exit?.reason === "lost" ? EXIT.failed : 0);
}

function relayKeys(connection: TerminalConnection, notices: Notices, { detachKey }: AttachPlan): void {
  const reader = new KeyReader(String.fromCharCode(detachKey.charCodeAt(0) & 0x1f));
  const commands: Record<string, () => unknown> = {
    d: () => connection.close(),
    t: () => connection.take().catch(({ message }: Error) => notices.tell(message)),
    r: () => connection.release(),
    l: () => connection.repaint(),
  };
  process.stdin.on("data", (chunk: Buffer) => {
    for (const event of reader.read(chunk)) {
      const { role } = connection.status;
      if (event.kind === "command") (commands[event.key] ?? (() => notices.tell(KEY_HELP)))();
      else if (role !== "writer" && tokensOf(event.bytes).some((token) => plainKey(token) === "\x03"))
        connection.close();
      else if (role === "observer" && !connection.isTaking) notices.refresh();
      else connection.write(event.bytes);
    }
  });
  process.stdin.on("error", () => connection.close()).on("end", () => connection.close());
  process.stdout.on("resize", () => connection.resize(localSize()));
}

async function relayPipe(connection: TerminalConnection): Promise<void> {
  try {
    for await (const chunk of process.stdin) {
      if (!connection.write(chunk)) return;
      await connection.flush();
    }
  } catch {
    // The connection ended first, and its status says why.
  }
}
