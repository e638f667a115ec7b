import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Figure } from "../report.ts";
import { elapsedMs, MB, mapValues, race, repeat } from "../sampling.ts";
import { BatonViewer } from "./baton-viewer.ts";
import { openShell, type Server, type Servers } from "./servers.ts";
import { PROMPT, type Viewer, type ViewerOptions } from "./viewer.ts";

export type BuildLog = { command: string; terminalBytes: number };

/** Writes lines like a compiler's, one in five with colour, into the servers' folder. */
export async function writeBuildLog(servers: Servers, megabytes: number): Promise<BuildLog> {
  const lines: string[] = [];
  let bytes = 0;
  for (let n = 0; bytes < megabytes * MB; n++) {
    const file = `src/module_${(n * 7919) % 997}/unit_${n}.cc`;
    const line =
      n % 5 === 0
        ? `\x1b[1m${file}:${n % 900}:${n % 70}: \x1b[35mwarning:\x1b[0m unused variable 'v${n}' [-Wunused-variable]\n`
        : `[${n}/300000] Building CXX object build/${file}.o\n`;
    bytes += line.length;
    lines.push(line);
  }
  const name = `build-${megabytes}.log`;
  await writeFile(join(servers.stack.sidecar.workspace, name), lines.join(""));
  // The terminal turns each LF into CRLF.
  return { command: `cat ${name}`, terminalBytes: bytes + lines.length };
}

/** How long the log takes to print. Baton must deliver all of it, and so must a peer, nearly, unless it `skips`. */
export async function printMs(viewer: Viewer, log: BuildLog, { skips = false } = {}): Promise<number> {
  const before = viewer.bytesDrawn;
  const ms = await elapsedMs(() => viewer.run(log.command));
  const delivered = viewer.bytesDrawn - before;
  // ttyd now and then comes a few KB short, which does not change its time.
  const due = viewer instanceof BatonViewer ? log.terminalBytes : log.terminalBytes * 0.99;
  if (!skips && delivered < due) {
    throw new Error(`${viewer.constructor.name} got only ${delivered} of ${log.terminalBytes} bytes.`);
  }
  return ms;
}

/** Leaves the shell for a program that sends each key straight back. */
export const startEchoing = (viewer: Viewer): Promise<void> =>
  viewer.typeUntil("stty raw -echo; echo ECHO''ING; exec cat\r", "ECHOING");

export const echoTimesMs = (viewer: Viewer, keys: number, gapMs: number): Promise<number[]> =>
  repeat(keys, async () => {
    if (gapMs > 0) await sleep(gapMs);
    return elapsedMs(() => viewer.typeUntil("z", "z"));
  });

const FLOOD_MS = 3000;
const INTERRUPT_MAX_MS = 6000;

/** For each server, the time from Ctrl-C to the prompt, once the flood has had time to fill every buffer. */
export async function raceInterrupts<Name extends string>(
  servers: Record<Name, Server>,
  options: ViewerOptions,
  flood = "yes",
): Promise<Record<Name, Figure>> {
  const times = await race(servers, { rounds: 3, warmUps: 0 }, async (server) => {
    using viewer = await openShell(server, options);
    viewer.type(`${flood}\r`);
    await sleep(FLOOD_MS);
    return await Promise.race([
      elapsedMs(() => viewer.typeUntil("\x03", PROMPT)),
      sleep(INTERRUPT_MAX_MS, INTERRUPT_MAX_MS),
    ]);
  });
  return mapValues(times, (ms) => (ms >= INTERRUPT_MAX_MS ? { censored: INTERRUPT_MAX_MS } : ms));
}
