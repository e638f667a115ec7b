import { setImmediate, setTimeout } from "node:timers/promises";
import {
  type OutputPage,
  PAGE_DEFAULT_BYTES,
  QUIET_DEFAULT_MS,
  SEND_DEADLINE_DEFAULT_MS,
  type WaitRequest,
  type WaitResult,
} from "../../protocol/driving.ts";
import type { TerminalView } from "../contracts.ts";
import type { Redactor } from "../redact/redactor.ts";
import { flowingMs } from "../redact/stream.ts";
import { type PageRequest, type Readable, readPage } from "./pages.ts";
import { Until } from "./until.ts";

export type Awaitable = Readable & Pick<TerminalView, "exited" | "lastInputAtMs">;

/** A search step that takes longer than this is followed by a rest of the same length, left to other sessions. */
const COSTLY_STEP_MS = 10;

/** Everyone who waits for a terminal's exit. A promise would keep each past waiter until it settled. */
const exitWaiters = new WeakMap<Awaitable, Set<() => void>>();

function waitersOf(terminal: Awaitable): Set<() => void> {
  const known = exitWaiters.get(terminal);
  if (known) return known;
  const waiters = new Set<() => void>();
  exitWaiters.set(terminal, waiters);
  void terminal.exited.then(() => {
    for (const wake of waiters) wake();
  });
  return waiters;
}

/** Resolves at the exit, when the time is up, when the caller leaves or, if asked, at the next output. */
function change(terminal: Awaitable, timeoutMs: number, onOutput: boolean, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const waiters = waitersOf(terminal);
    const wake = (): void => {
      clearTimeout(timer);
      unsubscribe?.();
      waiters.delete(wake);
      signal.removeEventListener("abort", wake);
      resolve();
    };
    const timer = globalThis.setTimeout(wake, Math.ceil(timeoutMs));
    const unsubscribe = onOutput ? terminal.screen.onOutput(wake) : undefined;
    waiters.add(wake);
    signal.addEventListener("abort", wake);
  });
}

/** When a reader must look again though nothing was printed, for what was held back while output flowed. */
const lookAgainMs = (terminal: Awaitable): number => flowingMs(terminal) || Number.POSITIVE_INFINITY;

/** A page, as soon as there is one with something in it. */
export async function waitForPage(
  redactor: Redactor,
  terminal: Awaitable,
  request: PageRequest & { waitMs: number },
  signal: AbortSignal,
): Promise<OutputPage> {
  const deadline = performance.now() + request.waitMs;
  for (let { cursor } = request; ; ) {
    const againMs = lookAgainMs(terminal);
    const page = readPage(redactor, terminal, { ...request, cursor });
    const leftMs = deadline - performance.now();
    if (page.output || page.gap || leftMs <= 0 || signal.aborted || !(page.more || page.isRunning)) return page;
    cursor = page.cursor;
    await (page.more ? setImmediate() : change(terminal, Math.min(leftMs, againMs), true, signal));
  }
}

/** The output that followed a send, and why the wait for it ended. */
export async function waitAfterSend(
  redactor: Redactor,
  terminal: Awaitable,
  request: WaitRequest,
  signal: AbortSignal,
): Promise<WaitResult> {
  const { from, format = "plain", maxBytes = PAGE_DEFAULT_BYTES } = request;
  const until = request.until === undefined ? undefined : new Until(redactor, terminal, request.until, from);
  const reason = await waitForReason(terminal, until, request, signal);
  const read = (): OutputPage =>
    readPage(redactor, terminal, { cursor: from, maxBytes, format, settled: until?.settledTo === terminal.screen.end });
  const settlingMs = flowingMs(terminal);
  const page = read();
  const isHeld = !page.more && page.cursor < terminal.screen.end;
  if (reason !== "quiet" || !isHeld || settlingMs === 0) return { ...page, reason };
  // A very short quiet must not cost the answer its last letter. A timer can fire a millisecond early.
  await change(terminal, settlingMs + 2, true, signal);
  return { ...read(), reason };
}

async function waitForReason(
  terminal: Awaitable,
  until: Until | undefined,
  request: WaitRequest,
  signal: AbortSignal,
): Promise<WaitResult["reason"]> {
  const deadline = performance.now() + (request.deadlineMs ?? SEND_DEADLINE_DEFAULT_MS);
  // Whoever waits for a pattern expects pauses before it.
  const quietMs = request.quietMs ?? (until ? Number.POSITIVE_INFINITY : QUIET_DEFAULT_MS);
  // Others may type meanwhile, and what does not echo should not prolong this wait.
  const deliveredAt = terminal.lastInputAtMs;
  for (;;) {
    const before = performance.now();
    const againAt = before + (until ? lookAgainMs(terminal) : Number.POSITIVE_INFINITY);
    const search = until?.step() ?? "read_all";
    if (search === "matched" || search === "slow_pattern") return search;
    const now = performance.now();
    const quietAt = Math.max(deliveredAt, terminal.lastOutputAtMs) + quietMs;
    if (search === "read_all" && terminal.exit) return "exited";
    if (search === "read_all" && now >= quietAt) return "quiet";
    if (now >= deadline || signal.aborted) return "deadline";
    if (now - before > COSTLY_STEP_MS) await setTimeout(now - before);
    else {
      if (search === "read_all")
        await change(terminal, Math.min(quietAt, deadline, againAt) - now, until !== undefined, signal);
      // The PTY is read before the next look, so that a stalled sidecar does not take its own delay for quiet.
      await setImmediate();
    }
  }
}
