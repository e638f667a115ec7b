import { once } from "node:events";
import type { Grant, HeadlessRun, InteractionRequest, RunEvent } from "../../client/index.ts";
import { describeError, EXIT } from "../exit.ts";
import { note, plain } from "../output.ts";

const INTERRUPTED_EXIT_CODE = 130;

/** As `plain`, but text keeps its lines and tabs. */
const prose = (text: string): string => text.replaceAll("\r\n", "\n").replace(/[^\n\t]+/g, plain);

export function describeQuestion({ title, subject, answerSpec }: InteractionRequest): string {
  const what = subject.type === "command" ? subject.command : `${subject.toolName} ${JSON.stringify(subject.input)}`;
  const choices = answerSpec.fields[0].options.map(({ value, label }, i) => `  ${i + 1}. ${plain(label)} (${value})`);
  return [`The agent asks: ${plain(title)}`, `  ${plain(what)}`, ...choices].join("\n");
}

/** Asks at the terminal, until there is a valid choice or `moot`. An empty line chooses nothing. */
async function choose(request: InteractionRequest, moot: AbortSignal): Promise<Grant | undefined> {
  const { createInterface } = await import("node:readline/promises");
  if (moot.aborted) return undefined;
  note(describeQuestion(request));
  // In the terminal's own line mode, Ctrl-C stays a signal.
  const lines = createInterface({ input: process.stdin, output: process.stderr, terminal: false });
  try {
    for (;;) {
      const number = Number(await lines.question("Your choice: ", { signal: moot }));
      const option = request.answerSpec.fields[0].options[number - 1];
      if (option) return option.value;
    }
  } catch {
    return undefined;
  } finally {
    lines.close();
  }
}

/** Prints a run until it ends, and sets the exit code. Its text goes to standard output, and all else to standard error. */
export async function follow(
  run: HeadlessRun,
  { json = false }: { json?: boolean },
  { cancelsOnInterrupt }: { cancelsOnInterrupt: boolean },
): Promise<void> {
  const { stdout, stdin } = process;
  const ended = new AbortController();
  let interrupted = false;
  let midLine = false;
  let asking: Promise<Grant | undefined> = Promise.resolve(undefined);

  const endLine = (): void => {
    if (midLine && stdout.isTTY) stdout.write("\n");
    midLine = false;
  };
  const cancel = (): void => {
    interrupted = true;
    note("Cancelling the run. Press Ctrl-C again to leave without waiting.");
    run.cancel().catch((error: Error) => note(describeError(error, json)));
  };
  const write = async (text: string): Promise<void> => {
    if (!stdout.write(text)) await once(stdout, "drain");
  };
  const onEvent = async (event: RunEvent): Promise<void> => {
    if (json) return write(`${JSON.stringify(event)}\n`);
    const part = event.type === "message.part.updated" ? event.data.part : undefined;
    if (part?.type === "text") {
      midLine = !part.text.endsWith("\n");
      await write(stdout.isTTY ? prose(part.text) : part.text);
    } else if (part?.type === "tool" && part.state.status !== "pending") {
      endLine();
      note(`[${part.state.status}] ${plain(part.state.title ?? part.tool)}`);
    }
  };
  const onQuestion = (request: InteractionRequest): Promise<Grant | undefined> | undefined => {
    endLine();
    if (json) return undefined;
    if (stdin.isTTY) {
      asking = asking.then(() => choose(request, ended.signal));
      return asking;
    }
    note(`${describeQuestion(request)}\nIt waits for: baton runs answer ${plain(run.id)} ${plain(request.id)} <grant>`);
    return undefined;
  };

  if (cancelsOnInterrupt) process.once("SIGINT", cancel);
  const { status, success, error, exitCode } = await run.result({ onEvent, onQuestion }).finally(() => {
    process.off("SIGINT", cancel);
    ended.abort();
    endLine();
  });
  if (success) return;
  if (!json) note(`baton: ${error ? `${prose(error.message)} (${error.code})` : `The run was ${status}.`}`);
  process.exitCode = interrupted ? INTERRUPTED_EXIT_CODE : exitCode || EXIT.failed;
}
