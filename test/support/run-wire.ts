// For tests in Node and in workerd alike.
import { Buffer } from "node:buffer";
import { createParser } from "eventsource-parser";
import type { RunEventData } from "../../src/protocol/run-events.ts";

type RunEvent = {
  [Type in keyof RunEventData]: { id: number; type: Type; data: RunEventData[Type] };
}[keyof RunEventData];

export const runBody = (sessionId: string, text: string, type = "cli-base", more: object = {}): object => ({
  sessionId,
  parts: [{ type: "text", text: Buffer.from(text).toString("base64") }],
  backend: { type },
  ...more,
});

/** The events of an SSE answer, as they come. Leaving the loop closes the stream. */
export async function* streamed(answer: Response | Promise<Response>): AsyncGenerator<RunEvent> {
  const response = await answer;
  if (!response.ok || !response.body) throw new Error(`${response.status} ${await response.text()}`);
  const events: RunEvent[] = [];
  const parser = createParser({
    onEvent: ({ id, event, data }) => events.push({ id: Number(id), type: event, data: JSON.parse(data) } as RunEvent),
  });
  for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
    parser.feed(text);
    yield* events.splice(0);
  }
}

export const deltaOf = (event: RunEvent): string =>
  event.type === "message.part.updated" && event.data.part.type === "text" ? event.data.part.text : "";

export async function collect(events: AsyncIterable<RunEvent>): Promise<RunEvent[]> {
  const all: RunEvent[] = [];
  for await (const event of events) all.push(event);
  return all;
}
