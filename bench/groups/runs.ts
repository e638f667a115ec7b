import { randomUUID } from "node:crypto";
import { runBody } from "../../test/support/run-wire.ts";
import { startRunStack } from "../../test/support/runs.ts";
import { startFloor } from "../floor/start.ts";
import type { Row } from "../report.ts";
import { median, race, repeat, residentMb } from "../sampling.ts";

const FLOOR = "bare SSE stream";
const OUTPUT_EVENT = "message.part.updated";
const BLANK_LINE = Buffer.from("\n\n");

/** The times count from the request. */
type Stream = { events: number; bytes: number; firstMs: number; firstOutputMs: number; endMs: number };

export async function* measure(): AsyncGenerator<Row> {
  await using stack = await startRunStack();
  const { gateway, sidecar } = stack;
  await using floor = await startFloor(sidecar.workspace);
  const run = (type: string, text: string, id: string = randomUUID()): Promise<Stream> => {
    const json = runBody(id, text, type, { executionId: id });
    return read(() => sidecar.fetch("/agents/run/stream", { json }));
  };

  const shells = (await repeat(25, () => run("cli-base", "echo hello"))).slice(5);
  yield {
    measure: "Run in a new session: request to admission",
    unit: "ms",
    baton: median(shells.map((s) => s.firstMs)),
  };
  const toOutputMs = median(shells.map(({ firstMs, firstOutputMs }) => firstOutputMs - firstMs));
  yield { measure: "Admission to a shell command's first output event", unit: "ms", baton: toOutputMs };

  for (const count of [1000, 100_000]) {
    const size = count.toLocaleString("en-US");
    const id = randomUUID();
    const live = await run("acp", `count 1 ${count}`, id);
    if (live.events < count) throw new Error(`A run of ${count} chunks gave ${live.events} events.`);
    const liveRate = live.events / ((live.endMs - live.firstOutputMs) / 1000);
    yield { measure: `Live events from an ACP agent, run of ${size}`, unit: "/s", baton: liveRate };

    const eventBytes = Math.round(live.bytes / live.events) - "id: 12345\ndata: \n\n".length;
    const replays = {
      baton: () => sidecar.fetch(`/agents/run/${id}/events?lastEventId=0`),
      [FLOOR]: () => fetch(`${floor.url}/events/one?count=${live.events}&bytes=${eventBytes}`),
    };
    const pid = gateway.pid;
    const sizesMb = [residentMb(pid)];
    const sampling = setInterval(() => sizesMb.push(residentMb(pid)), 10);
    const { baton, ...others } = await race(replays, { rounds: 5 }, async (request) => {
      const { events, endMs } = await read(request);
      if (events !== live.events) throw new Error(`A replay gave ${events} of ${live.events} events.`);
      return events / (endMs / 1000);
    });
    clearInterval(sampling);
    const target = { text: "≥ 0.5x or 50,000/s", met: (ratio: number) => ratio >= 0.5 || baton >= 50_000 };
    yield { measure: `Replay of ${size} events`, unit: "/s", baton, others, against: FLOOR, target };
    const growthMb = Math.max(...sizesMb) - (sizesMb[0] as number);
    yield { measure: "The gateway's peak growth over six such replays", unit: "MB", baton: growthMb };
  }
}

async function read(request: () => Promise<Response>): Promise<Stream> {
  const start = performance.now();
  const response = await request();
  if (!response.ok || !response.body) throw new Error(`${response.url}: ${await response.text()}`);
  const stream = { events: 0, bytes: 0, firstMs: 0, firstOutputMs: 0 };
  let lastByte: number | undefined;
  for await (const piece of response.body) {
    const chunk = Buffer.from(piece.buffer, piece.byteOffset, piece.length);
    stream.firstMs ||= performance.now() - start;
    if (stream.firstOutputMs === 0 && chunk.includes(OUTPUT_EVENT)) stream.firstOutputMs = performance.now() - start;
    if (lastByte === BLANK_LINE[0] && chunk[0] === BLANK_LINE[1]) stream.events++;
    for (let at = chunk.indexOf(BLANK_LINE); at >= 0; at = chunk.indexOf(BLANK_LINE, at + 2)) stream.events++;
    stream.bytes += chunk.length;
    lastByte = chunk.at(-1);
  }
  return { ...stream, endMs: performance.now() - start };
}
