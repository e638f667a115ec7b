import type { Caller } from "../../src/protocol/caller.ts";
import type { SessionContext } from "../../src/worker/session-call.ts";
import { type Asked, handle } from "./gateway.ts";
import type { Reading } from "./history.ts";
import type { SimulatedResponse } from "./runtime.ts";
import type { KnownRun, Scene } from "./scene.ts";

const RESUMES = 20;

export type Stream = { response: SimulatedResponse; leave(): void };

export async function openStream(context: SessionContext, path: string, asked: Asked): Promise<Stream> {
  const left = new AbortController();
  const response = await handle<SimulatedResponse>(context, path, { ...asked, signal: left.signal });
  return { response, leave: () => left.abort() };
}

/** Reads one run's events as SSE, and resumes from its cursor whenever the stream merely stops. */
export class Reader {
  /** Whether it is on the stream of the request that began the run. */
  isFirst: boolean;
  readonly #scene: Scene;
  readonly #caller: Caller;
  readonly #run: KnownRun;
  readonly #reading: Reading;
  #stream: Stream | undefined;
  #resumes = 0;

  constructor(scene: Scene, caller: Caller, run: KnownRun, since: number, stream?: Stream) {
    this.#scene = scene;
    this.#caller = caller;
    this.#run = run;
    this.#reading = {
      prompt: run.prompt,
      tokenId: caller.token?.id ?? "",
      since,
      events: [],
      mostPageChars: 0,
      open: true,
    };
    scene.history.readings.push(this.#reading);
    this.isFirst = stream !== undefined;
    if (stream) void this.#read(stream);
    else this.#follow();
  }

  leave(): void {
    this.#reading.open = false;
    this.cut();
  }

  cut(): void {
    this.#stream?.leave();
  }

  #follow(): void {
    const reading = this.#reading;
    const { executionId } = this.#run;
    const asked = { params: { executionId }, query: { lastEventId: reading.events.at(-1)?.id ?? reading.since } };
    this.isFirst = false;
    this.#scene.gateway.request(
      this.#caller,
      (context) => openStream(context, "{R}/agents/run/:executionId/events", asked),
      (result) => {
        if (result?.ok) void this.#read(result.value);
        else if (result) this.#refused(result.error.code);
        else this.#resume();
      },
      (stream) => stream.leave(),
    );
  }

  #resume(): void {
    const { clock } = this.#scene;
    if (++this.#resumes > RESUMES) this.#reading.open = false;
    if (this.#reading.open) clock.after(clock.random() * 500, () => this.#follow());
  }

  #refused(code: string): void {
    Object.assign(this.#reading, { open: false, refusal: code });
  }

  async #read(stream: Stream): Promise<void> {
    const reading = this.#reading;
    const before = reading.events.length;
    this.#stream = stream;
    if (!reading.open) stream.leave();
    for await (const chunk of stream.response.body as ReadableStream<Uint8Array>) {
      const page = Buffer.from(chunk).toString();
      reading.mostPageChars = Math.max(reading.mostPageChars, page.length);
      for (const [, id, type, data] of page.matchAll(/^(?:id: (\d+)\n)?event: (.*)\ndata: (.*)$/gm)) {
        if (id === undefined) this.#refused(JSON.parse(data as string).code);
        else this.#event(Number(id), type as string, data as string);
      }
    }
    // One that begins at the last event is given nothing, however often it asks.
    if (reading.since === this.#run.doneId && reading.events.length === before) reading.open = false;
    this.#resume();
  }

  #event(id: number, type: string, json: string): void {
    const { delta, status, code, runControlRef, request } = JSON.parse(json);
    const { questions } = this.#scene;
    const run = this.#run;
    this.#reading.events.push({ id, type, detail: delta ?? status ?? code ?? request?.title });
    run.lastEventId = Math.max(run.lastEventId, id);
    run.ref ??= runControlRef;
    if (request && !questions.some((known) => known.request.id === request.id)) {
      questions.push({ prompt: run.prompt, request });
    }
    if (type !== "done") return;
    run.doneId = id;
    this.#reading.open = false;
  }
}
