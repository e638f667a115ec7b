import { setTimeout as sleep } from "node:timers/promises";
import { type Row, ratioAtMost } from "../report.ts";
import { elapsedMs, mapValuesInTurn, race } from "../sampling.ts";
import { Servers } from "../terminals/servers.ts";
import { PROMPT, type Viewer } from "../terminals/viewer.ts";
import { writeBuildLog } from "../terminals/workloads.ts";

const AWAY_MS = 100;

export async function* measure(): AsyncGenerator<Row> {
  await using servers = await Servers.start();
  const contenders = await servers.pick("baton", "ttyd+tmux");

  const reattachMs = async (megabytes: number): Promise<Record<keyof typeof contenders, number>> => {
    const log = await writeBuildLog(servers, megabytes);
    const shells = await mapValuesInTurn(contenders, async (server) => {
      const dial = await server.shell();
      const viewer = dial();
      await viewer.shown(PROMPT);
      await viewer.run(log.command);
      return { dial, lastLine: await printAndLeave(viewer) };
    });
    return race(shells, { rounds: 15, warmUps: 3 }, async (shell) => {
      await sleep(AWAY_MS);
      const viewer = shell.dial();
      const ms = await elapsedMs(() => viewer.shown(shell.lastLine));
      shell.lastLine = await printAndLeave(viewer);
      return ms;
    });
  };

  const short = await reattachMs(1);
  const { baton, ...others } = await reattachMs(30);
  yield { measure: "Reattach after 30 MB", unit: "ms", baton, others, against: "ttyd+tmux", target: ratioAtMost(1) };
  yield {
    measure: "The same, against a short history",
    unit: "ms",
    baton,
    others: { "after 1 MB": short.baton },
    against: "after 1 MB",
    target: ratioAtMost(1.25),
  };
}

/** Adds to the screen, so that no earlier repaint can be served again. Gives the text of its new last line. */
async function printAndLeave(viewer: Viewer): Promise<string> {
  const lastLine = await viewer.run("seq 3");
  await viewer.leave();
  return lastLine;
}
