// `sh scripts/with-tools node bench/soak.ts [minutes]`: a fleet under steady use, watched for growth. Linux only.
import { readdirSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { buildAll } from "../scripts/bundles.ts";
import { Baton } from "../src/client/index.ts";
import { MINUTE_MS, SECOND_MS } from "../src/protocol/limits.ts";
import { seededRandom } from "../test/support/random.ts";
import { startGateway } from "../test/support/stack.ts";
import { atMost, formatRow, type Row, TABLE_HEAD } from "./report.ts";
import { elapsedMs, mapValues, median, percentile, repeat, residentMb } from "./sampling.ts";
import { WatchedShell } from "./watched-shell.ts";

const MINUTES = Number(process.argv[2] ?? 10);
const SIDECARS = 20;
const SESSIONS_EACH = 50;
const SAMPLE_EVERY_MS = 5 * SECOND_MS;

/** How often a second each thing happens, somewhere in the fleet. On a machine that cannot keep up, the run takes longer. */
const WORK: Record<string, { perSecond: number; run(shell: WatchedShell): Promise<unknown> }> = {
  "Typed command": { perSecond: 30, run: (shell) => shell.type() },
  Prompt: { perSecond: 10, run: (shell) => shell.prompt() },
  "Takeover and reattach": { perSecond: 3, run: (shell) => shell.takeOver() },
  "Stop, then a new session": { perSecond: 1, run: (shell) => shell.replace() },
  "Headless run": { perSecond: 1, run: (shell) => shell.run() },
};

// Exiting, unlike dying of the signal, ends the servers.
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => process.exit(1));
const print = (row: Row): void => console.log(formatRow(row));

await buildAll();
await using gateway = await startGateway();
const baton = new Baton({ url: gateway.url, apiKey: gateway.apiKey });
const sidecars = await repeat(SIDECARS, () => gateway.startSidecar());
const pids = { gateway: [gateway.pid], sidecars: sidecars.map(({ pid }) => pid) };
const total = (measure: (pid: number) => number): Record<keyof typeof pids, number> =>
  mapValues(pids, (each) => each.reduce((sum, pid) => sum + measure(pid), 0));
const sample = (): Record<"MB" | "descriptors", ReturnType<typeof total>> => ({
  MB: total(residentMb),
  descriptors: total((pid) => readdirSync(`/proc/${pid}/fd`).length),
});

console.log(TABLE_HEAD);
const empty = sample();
const idle: WatchedShell[] = [];
const openMs = await elapsedMs(() =>
  Promise.all(
    sidecars.map(({ sandboxId }) =>
      repeat(SESSIONS_EACH, async () => idle.push(await WatchedShell.open(baton.sandbox(sandboxId)))),
    ),
  ),
);
print({ measure: `Starting ${idle.length} watched shells on ${SIDECARS} sidecars`, unit: "s", baton: openMs / 1000 });

const random = seededRandom(1);
const endAtMs = performance.now() + MINUTES * MINUTE_MS;
let failures = 0;
const timings = Promise.all(
  Object.entries(WORK).map(async ([name, { perSecond, run }]) => {
    const times: number[] = [];
    const user = async (): Promise<void> => {
      // Each turn has a random moment in its second. Users who waited a fixed time would fall into step, and queue.
      for (let secondMs = performance.now(); secondMs < endAtMs; secondMs += SECOND_MS) {
        await sleep(Math.max(0, secondMs + random() * SECOND_MS - performance.now()));
        // Chosen at random, so that some sessions stay awake and others hibernate between their turns.
        const [shell] = idle.splice(Math.floor(random() * idle.length), 1);
        if (!shell) throw new Error("No session is left that answers.");
        await elapsedMs(() => run(shell)).then(
          (ms) => [times.push(ms), idle.push(shell)],
          (error: unknown) => console.error(`Failure ${++failures}, of "${name}": ${error}`),
        );
      }
    };
    await Promise.all(Array.from({ length: perSecond }, user));
    return { name, times };
  }),
);
const samples = await repeat((MINUTES * MINUTE_MS) / SAMPLE_EVERY_MS, async (index) => {
  await sleep(SAMPLE_EVERY_MS);
  const now = sample();
  if (index % 6 === 5) console.error(JSON.stringify(now, (_, value) => (value > 0 ? Math.round(value) : value)));
  return now;
});
const results = await timings;

for (const { name, times } of results) {
  const others = { "99th percentile": percentile(times, 0.99), "last fifth": median(times.slice(-times.length / 5)) };
  print({ measure: `${name}, median of ${times.length}`, unit: "ms", baton: median(times), others });
}
print({ measure: "Operations that failed", unit: "", baton: failures, target: atMost(0, "") });
const fifth = Math.floor(samples.length / 5);
for (const unit of ["MB", "descriptors"] as const) {
  for (const part of ["gateway", "sidecars"] as const) {
    const level = (from: number): number => median(samples.slice(from, from + fifth).map((each) => each[unit][part]));
    const [middle, end] = [level(2 * fifth), level(4 * fifth)];
    print({
      measure: `Growth of the ${part} in ${unit}, from the middle fifth of ${MINUTES} minutes to the last`,
      unit: "%",
      baton: (end / middle - 1) * 100,
      others: { "with no session": empty[unit][part], middle, end },
      target: atMost(5, "%"),
    });
  }
}
for (const shell of idle) shell.close();
if (failures > 0) process.exitCode = 1;
