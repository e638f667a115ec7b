import { abortable } from "../client/abort.ts";
import { Baton } from "../client/index.ts";

/** Short, so that a page says what is wrong in place of spinning. */
export const RETRY_FOR_MS = 5000;

const nextChangeOfVisibility = (): Promise<unknown> =>
  new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));

/**
 * Over HTTP/1.1 a browser opens six connections to a host for all its tabs, so the feeds of three tabs of runs would
 * hang every other request. A hidden tab's feeds therefore rest, and the SDK resumes each where it stopped.
 */
const fetchWhileVisible: typeof fetch = async (url, init) => {
  const signal = init?.signal as AbortSignal;
  // A feed that merely ends is dialled again, where one that failed at its first try would be reported.
  if (document.hidden) await abortable(nextChangeOfVisibility(), signal).catch(() => {});
  if (document.hidden) return new Response();
  const hidden = new AbortController();
  const response = await fetch(url, { ...init, signal: AbortSignal.any([signal, hidden.signal]) });
  if (document.hidden) hidden.abort();
  else void nextChangeOfVisibility().then(() => hidden.abort());
  return response;
};

/** The account's feed is not among them, since a hidden tab's title counts what needs a person. */
const isSandboxFeed = (url: string, { method, headers }: RequestInit = {}): boolean =>
  method === "GET" && url.includes("/v1/sandboxes/") && new Headers(headers).get("accept") === "text/event-stream";

/** What a proxy answers for a gateway that is down. Baton's own errors are JSON. */
const isProxyError = ({ status, headers }: Response): boolean =>
  status >= 500 && !headers.get("content-type")?.includes("json");

/** Feeds redial without a word, so it is the requests themselves that tell `onReachable` whether the page is live. */
export function connect(apiKey: string, onReachable: (reachable: boolean) => void = () => {}): Baton {
  const watched: typeof fetch = async (url, init) => {
    const send = isSandboxFeed(String(url), init) ? fetchWhileVisible : fetch;
    const response = await send(url, init).catch((error: unknown) => {
      if (!init?.signal?.aborted) onReachable(false);
      throw error;
    });
    onReachable(!isProxyError(response));
    return response;
  };
  return new Baton({ url: location.origin, apiKey, retryForMs: RETRY_FOR_MS, fetch: watched });
}
