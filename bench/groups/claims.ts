import { startStack } from "../../test/support/stack.ts";
import { startFloor } from "../floor/start.ts";
import { encodeRequest, requestsPerSecond } from "../http-load.ts";
import { type Row, ratioAtLeast } from "../report.ts";
import { race, repeat } from "../sampling.ts";
import { startSession } from "../sessions.ts";

const SESSIONS = 32;
const CLAIMS_EACH = 50;
const FLOOR = "bare object write";

export async function* measure(): AsyncGenerator<Row> {
  await using stack = await startStack();
  await using floor = await startFloor(stack.sidecar.workspace);
  const sessions = await repeat(SESSIONS, () => startSession(stack));
  const writes = sessions.map((_, n) => Array(CLAIMS_EACH).fill(encodeRequest(`${floor.url}/object/${n}`)));
  const claims = (): Buffer[][] => sessions.map((session) => Array.from({ length: CLAIMS_EACH }, session.claimRequest));

  const contenders = {
    baton: () => requestsPerSecond(stack.gateway.url, claims(), '"accepted"'),
    [FLOOR]: () => requestsPerSecond(floor.url, writes, '"count"'),
  };
  const { baton, ...others } = await race(contenders, { rounds: 5, warmUps: 2 }, (trial) => trial());
  const measure = `Claims across ${SESSIONS} sessions`;
  yield { measure, unit: "/s", baton, others, against: FLOOR, target: ratioAtLeast(0.5) };
}
