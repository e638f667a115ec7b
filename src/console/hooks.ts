import { createContext, type DependencyList, useContext, useEffect, useState } from "react";
import { hasCode, isPassing } from "../client/errors.ts";

/** Told when the page's credential is refused, which a stream can learn long after its request was answered. */
export const OnRefused = createContext<() => void>(() => {});

const RELOAD_AFTER_MS = 2000;

export type Loaded<Value> = { value?: Value; error?: Error; reload(): void };

/**
 * Runs `work` for as long as the component and its dependencies last. The value is what it last gave to `show`, or
 * returned. It runs again by itself after a failure that may pass, and the old value stays meanwhile.
 */
export function useLoad<Value>(
  work: (signal: AbortSignal, show: (value: Value) => void) => Promise<Value | undefined>,
  dependencies: DependencyList,
): Loaded<Value> {
  const [state, setState] = useState<{ value?: Value; error?: Error }>({});
  const onRefused = useContext(OnRefused);
  const [attempt, setAttempt] = useState(0);
  useEffect(() => {
    const running = new AbortController();
    const { signal } = running;
    const show = (value: Value | undefined): void =>
      void (signal.aborted || value === undefined || setState({ value }));
    let again: ReturnType<typeof setTimeout> | undefined;
    work(signal, show).then(show, (error: Error) => {
      if (signal.aborted) return;
      setState(({ value }) => ({ value, error }));
      running.abort();
      if (isPassing(error)) again = setTimeout(() => setAttempt((count) => count + 1), RELOAD_AFTER_MS);
      if (hasCode(error, "UNAUTHORIZED", "TOKEN_REVOKED")) onRefused();
    });
    return () => {
      running.abort();
      clearTimeout(again);
    };
  }, [...dependencies, attempt]);
  const reload = (): void => {
    setState(({ value }) => ({ value }));
    setAttempt((count) => count + 1);
  };
  return { ...state, reload };
}

export type Action = { run(work: () => Promise<unknown>): void; busy: boolean; error?: Error };

/** What a button does: whether it is under way, and why it last failed. */
export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, "run">>({ busy: false });
  const run = (work: () => Promise<unknown>): void => {
    if (state.busy) return;
    setState({ busy: true });
    work().then(
      () => setState({ busy: false }),
      (error: Error) => setState({ busy: false, error }),
    );
  };
  return { ...state, run };
}

/** The time, often enough for "2 minutes ago". */
export function useNowMs(): number {
  const [, tick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => tick((count) => count + 1), 10_000);
    return () => clearInterval(timer);
  }, []);
  return Date.now();
}

const DRAW_EVERY_MS = 60;

/** Makes a burst of requests to draw into one drawing. */
export function batched(draw: () => void): () => void {
  let due = false;
  return () => {
    if (due) return;
    due = true;
    setTimeout(() => {
      due = false;
      draw();
    }, DRAW_EVERY_MS);
  };
}
