import { PROMPT } from "../../test/support/stack.ts";
import { startFloor } from "../floor/start.ts";
import { Connection, encodeRequest } from "../http-load.ts";
import type { Row } from "../report.ts";
import { elapsedMs, race, repeat } from "../sampling.ts";
import { mintPath, startRequest, startSession } from "../sessions.ts";
import { BatonViewer } from "../terminals/baton-viewer.ts";
import { Servers } from "../terminals/servers.ts";

const FLOOR = "bare object write";

export async function* measure(): AsyncGenerator<Row> {
  await using servers = await Servers.start();
  const { stack } = servers;
  const { gateway, sidecar } = stack;
  await using floor = await startFloor(sidecar.workspace);
  using toBaton = new Connection(gateway.url);
  using toFloor = new Connection(floor.url);
  const [claimed, prompted, watched] = await Promise.all([
    startSession(stack),
    startSession(stack),
    startSession(stack),
  ]);

  const token = gateway.apiKey;
  const write = encodeRequest(`${floor.url}/object/one`);
  const mint = encodeRequest(gateway.url + mintPath(stack), { token, json: { scope: "read-only" } });
  const health = encodeRequest(`${sidecar.runtimeUrl}/health`, { token });
  const delivered = prompted.promptRequest("true");
  await toBaton.send(delivered, '"accepted"');
  const terminal = await servers.batonTerminal({ command: undefined, observe: true }, watched.sessionId);

  const calls: Record<string, [perRound: number, timeMs: () => Promise<number>]> = {
    "Mint a token": [200, () => toBaton.timeMs(mint, '"token"')],
    "Start a shell session": [4, () => toBaton.timeMs(startRequest(stack), '"running"')],
    Claim: [100, () => toBaton.timeMs(claimed.claimRequest(), '"accepted"')],
    "Prompt a shell": [20, () => toBaton.timeMs(prompted.promptRequest("true"), '"accepted"')],
    "Replay a prompt": [200, () => toBaton.timeMs(delivered, '"replayed"')],
    "Attach, to the drawn prompt": [
      10,
      async () => {
        const viewer = new BatonViewer(terminal);
        const ms = await elapsedMs(() => viewer.shown(PROMPT.trim()));
        await viewer.leave();
        return ms;
      },
    ],
    "Proxied GET": [200, () => toBaton.timeMs(health, '"ok"')],
  };
  for (const [name, [perRound, timeMs]] of Object.entries(calls)) {
    const contenders = {
      baton: () => repeat(perRound, timeMs),
      [FLOOR]: () => repeat(100, () => toFloor.timeMs(write, '"count"')),
    };
    const { baton, ...others } = await race(contenders, { rounds: 5, warmUps: 2 }, (trial) => trial());
    yield { measure: `${name}, p50`, unit: "ms", baton, others, against: FLOOR };
  }
}
