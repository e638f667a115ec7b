import { sessionStub } from "../durable/env.ts";
import type { RunQuery, RunUpgrade } from "../durable/session/runs/runs.ts";
import { BatonError, type Failure } from "../protocol/errors.ts";
import { HEARTBEAT_MS, SECOND_MS } from "../protocol/limits.ts";
import { type NamedEvent, namedEvent, type RunEventData, type RunPage, textOf } from "../protocol/run-events.ts";
import { EXECUTION_ID_HEADER, type RunOutcome } from "../protocol/runs.ts";
import { eventStream } from "./event-stream.ts";
import { FEED_INTERRUPTED, PageReader } from "./page-reader.ts";
import type { SessionContext } from "./session-call.ts";

/** A client that has left is noticed at the next write, and its run should not go on for long. */
const OWNER_HEARTBEAT_MS = SECOND_MS;
const HEARTBEAT = ": heartbeat\n\n";

/** One run's pages, in order. It reads on through a restart of the Session object. */
export class RunReader {
  readonly ids: { executionId: string; sessionId: string };
  readonly #context: SessionContext;
  readonly #query: RunQuery;
  #pages!: PageReader<RunPage>;
  #closed = false;
  #mayReopen = false;

  private constructor(context: SessionContext, query: RunQuery) {
    this.#context = context;
    this.#query = { ...query };
    this.ids = { executionId: query.executionId, sessionId: context.params.sessionId };
  }

  static async open(context: SessionContext, query: RunQuery): Promise<RunReader> {
    const reader = new RunReader(context, query);
    await reader.#open();
    return reader;
  }

  get failure(): Failure | undefined {
    return this.#pages.failure;
  }

  /** Nothing while the run is quiet, or if there is a `failure`. */
  async next(): Promise<RunPage | undefined> {
    const page = await this.#pages.next(this.#query.owner ? OWNER_HEARTBEAT_MS : HEARTBEAT_MS);
    if (page) {
      this.#query.since = page.cursor;
      this.#mayReopen = true;
      if (page.ended) this.close();
    } else if (this.failure === FEED_INTERRUPTED && this.#mayReopen && !this.#closed) {
      this.#mayReopen = false;
      // If this fails too, the failure stands.
      await this.#open().catch(() => {});
    }
    return page;
  }

  close(): void {
    this.#closed = true;
    this.#pages.close();
  }

  async #open(): Promise<void> {
    const { env, caller, params } = this.#context;
    const address = { ...this.#context.address, sessionId: params.sessionId };
    const upgrade: RunUpgrade = { kind: "feed", address, caller, query: this.#query };
    this.#pages = await PageReader.open(sessionStub(env, address), upgrade);
    if (this.#closed) this.#pages.close();
  }
}

function pageText({ events, cursor, runNumber }: RunPage, ids: RunReader["ids"]): string {
  // Every event's data begins alike, so that part is serialised once.
  const opening = `${JSON.stringify(ids).slice(0, -1)},`;
  let id = cursor - events.length;
  let text = "";
  for (const event of events) {
    const { type, data } = namedEvent(event, ++id, runNumber, ids.sessionId);
    text += `id: ${id}\nevent: ${type}\ndata: ${opening}${JSON.stringify(data).slice(1)}\n\n`;
  }
  return text;
}

export function runEventStream(reader: RunReader, signal: AbortSignal): Response {
  const next = async (): Promise<{ text: string; last: boolean }> => {
    const page = await reader.next();
    if (page) return { text: pageText(page, reader.ids) || HEARTBEAT, last: page.ended };
    const { failure } = reader;
    // Clients take `error` for the end of the run. A stream that merely stops is one that they resume.
    if (!failure || failure === FEED_INTERRUPTED) return { text: HEARTBEAT, last: failure !== undefined };
    return { text: `event: error\ndata: ${JSON.stringify({ ...reader.ids, ...failure })}\n\n`, last: true };
  };
  const { executionId } = reader.ids;
  const headers = /^[ -~]+$/.test(executionId) ? { [EXECUTION_ID_HEADER]: executionId } : undefined;
  return eventStream({ next, close: () => reader.close() }, signal, headers);
}

/** Reads a run to its end. The whole text is put together here, so that no object has to hold it. */
export async function runOutcome(reader: RunReader, signal: AbortSignal): Promise<RunOutcome> {
  signal.addEventListener("abort", () => reader.close());
  const last: Partial<Record<NamedEvent["type"], unknown>> = {};
  let finalText = "";
  while (!last.done) {
    const page = await reader.next();
    if (!page && reader.failure) {
      const cut = "The wait was cut short, and the run may go on. Send the request again with the same execution id.";
      throw reader.failure === FEED_INTERRUPTED ? new BatonError("TIMEOUT", cut) : BatonError.from(reader.failure);
    }
    finalText += textOf(page?.events ?? []);
    for (const event of page?.events ?? []) if ("data" in event) last[event.type] = event.data;
  }
  const { result, error, done } = last as Pick<RunEventData, "result" | "done"> & Partial<Pick<RunEventData, "error">>;
  return { ...reader.ids, ...result, finalText, response: finalText, truncated: undefined, status: done.status, error };
}
