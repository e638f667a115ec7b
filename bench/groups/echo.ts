import { startFloor } from "../floor/start.ts";
import { type Row, ratioAtMost } from "../report.ts";
import { mapValuesInTurn, race } from "../sampling.ts";
import { openShell, Servers } from "../terminals/servers.ts";
import { echoTimesMs, startEchoing } from "../terminals/workloads.ts";

export async function* measure(): AsyncGenerator<Row> {
  await using servers = await Servers.start();
  await using floor = await startFloor(servers.stack.sidecar.workspace);
  const viewers = {
    ...(await mapValuesInTurn(await servers.all(), openShell)),
    "bare relay": await floor.relay(servers.shellScript),
  };
  await mapValuesInTurn(viewers, startEchoing);
  const paces = [
    { pace: "keys back to back", keys: 200, gapMs: 0, rounds: 7, warmUps: 5 },
    { pace: "keys 10 ms apart", keys: 20, gapMs: 10, rounds: 7, warmUps: 0 },
  ];
  for (const { pace, keys, gapMs, ...rounds } of paces) {
    const { baton, ...others } = await race(viewers, rounds, (viewer) => echoTimesMs(viewer, keys, gapMs));
    yield { measure: `Echo p50, ${pace}`, unit: "ms", baton, others, against: "ttyd", target: ratioAtMost(2.5) };
  }
}
