import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { rm, stat, truncate, writeFile } from "node:fs/promises";
import { type IncomingMessage, request } from "node:http";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { startStack } from "../../test/support/stack.ts";
import { startFloor } from "../floor/start.ts";
import { Connection, encodeRequest } from "../http-load.ts";
import { atMost, type Row, ratioOrRate } from "../report.ts";
import { elapsedMs, MB, percentile, race, residentMb } from "../sampling.ts";

const DOWNLOAD_BYTES = 1000 * MB;
const UPLOAD_BYTES = 90 * MB;
const PROBE_EVERY_MS = 20;
const FLOOR = "bare proxy";

type Route = { fileUrl: string; healthUrl: string; pid: number; waitsMs: number[]; sizesMb: number[] };

export async function* measure(): AsyncGenerator<Row> {
  await using stack = await startStack();
  const { gateway, sidecar } = stack;
  await using floor = await startFloor(sidecar.workspace);
  const token = gateway.apiKey;
  const [download, upload] = [join(sidecar.workspace, "download"), join(sidecar.workspace, "upload")];
  // A sparse file, so that the disk is not what is measured.
  await writeFile(download, "");
  await truncate(download, DOWNLOAD_BYTES);
  const body = randomBytes(UPLOAD_BYTES);

  const get = async (url: string): Promise<number> => transfer(`${url}download`, token);
  const put = async (url: string): Promise<number> => {
    await transfer(`${url}upload`, token, body);
    return (await stat(upload)).size;
  };
  const [batonPid, idle] = [gateway.pid, { baton: residentMb(gateway.pid), floor: residentMb(floor.pid) }];

  for (const [name, bytes, rounds, move] of [
    ["1 GB download", DOWNLOAD_BYTES, 2, get],
    ["90 MB upload", UPLOAD_BYTES, 5, put],
  ] as const) {
    const route = (fileUrl: string, base: string, pid: number): Route => ({
      fileUrl,
      healthUrl: `${base}/health`,
      pid,
      waitsMs: [],
      sizesMb: [],
    });
    const routes = {
      baton: route(`${sidecar.runtimeUrl}/files/raw?path=`, sidecar.runtimeUrl, batonPid),
      [FLOOR]: route(`${floor.url}/`, floor.url, floor.pid),
    };
    const { baton, ...others } = await race(routes, { rounds, warmUps: 0 }, async (through) => {
      await rm(upload, { force: true });
      const moving = elapsedMs(async () => {
        const moved = await move(through.fileUrl);
        if (moved !== bytes) throw new Error(`${moved} of ${bytes} bytes came through ${through.fileUrl}.`);
      });
      const [ms] = await Promise.all([moving, probeDuring(moving, through, token)]);
      return bytes / MB / (ms / 1000);
    });
    yield { measure: name, unit: "MB/s", baton, others, against: FLOOR, target: ratioOrRate(0.5, 100) };
    yield {
      measure: "A small request meanwhile, p95",
      unit: "ms",
      baton: percentile(routes.baton.waitsMs, 0.95),
      others: { [FLOOR]: percentile(routes[FLOOR].waitsMs, 0.95) },
      target: atMost(20, "ms"),
    };
    yield {
      measure: "The gateway's peak growth over idle",
      unit: "MB",
      baton: Math.max(...routes.baton.sizesMb) - idle.baton,
      others: { [FLOOR]: Math.max(...routes[FLOOR].sizesMb) - idle.floor },
      target: atMost(50, "MB"),
    };
  }
}

/** Gives the size of the answer. */
async function transfer(url: string, token: string, body?: Buffer): Promise<number> {
  const sent = request(url, { method: body ? "PUT" : "GET", headers: { authorization: `Bearer ${token}` } }).end(body);
  const [response] = (await once(sent, "response")) as [IncomingMessage];
  if ((response.statusCode as number) >= 300) throw new Error(`${url} answered ${response.statusCode}.`);
  let bytes = 0;
  response.on("data", (chunk: Buffer) => {
    bytes += chunk.length;
  });
  await once(response, "end");
  return bytes;
}

async function probeDuring(work: Promise<unknown>, route: Route, token: string): Promise<void> {
  using connection = new Connection(route.healthUrl);
  const health = encodeRequest(route.healthUrl, { token });
  const finished = work.then(() => true);
  while (!(await Promise.race([finished, sleep(PROBE_EVERY_MS, false)]))) {
    route.waitsMs.push(await connection.timeMs(health, '"ok"'));
    route.sizesMb.push(residentMb(route.pid));
  }
}
