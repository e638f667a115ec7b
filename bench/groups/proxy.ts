import { startStack } from "../../test/support/stack.ts";
import { startFloor } from "../floor/start.ts";
import { encodeRequest, requestsPerSecond } from "../http-load.ts";
import { type Row, ratioAtLeast } from "../report.ts";
import { race } from "../sampling.ts";
import { sessionToken } from "../sessions.ts";

const CONNECTIONS = 32;
const GETS_EACH = 150;

export async function* measure(): AsyncGenerator<Row> {
  await using stack = await startStack();
  await using floor = await startFloor(stack.sidecar.workspace);
  const token = await sessionToken(stack, "bench");
  const urls = { baton: `${stack.sidecar.runtimeUrl}/health`, "bare proxy": `${floor.url}/health` };
  const { baton, ...others } = await race(urls, { rounds: 5, warmUps: 2 }, (url) => {
    const gets = Array(GETS_EACH).fill(encodeRequest(url, { token }));
    return requestsPerSecond(url, Array(CONNECTIONS).fill(gets), '"ok"');
  });
  const measure = `Small GETs on ${CONNECTIONS} connections`;
  yield { measure, unit: "/s", baton, others, against: "bare proxy", target: ratioAtLeast(0.35) };
}
