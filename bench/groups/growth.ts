import { type Gateway, okJson, startGateway } from "../../test/support/stack.ts";
import { Connection, encodeRequest, requestsPerSecond } from "../http-load.ts";
import { type Row, ratioAtMost } from "../report.ts";
import { race, repeat } from "../sampling.ts";
import { startSession } from "../sessions.ts";

const USUAL = { operations: 1000, sessions: 50, sandboxes: 50 };
const AT_USUAL_SIZE = "usual size";
const PAGE = "limit=50";

type Probe = { request(): Buffer; expected: string };

/** Fills an account through its API, and gives the requests whose cost might grow with what it holds. */
async function fill(gateway: Gateway, times: number): Promise<Record<string, Probe>> {
  const sidecar = await gateway.startSidecar();
  const session = await startSession({ gateway, sidecar });
  // Each claim is a ledger entry, and an event in the sandbox's log and in the account's.
  const claims = Array.from({ length: USUAL.operations * times }, session.claimRequest);
  await requestsPerSecond(gateway.url, [claims], '"accepted"');
  await repeat(USUAL.sessions * times, (n) =>
    okJson(sidecar.fetch("/agents/sessions", { json: { sessionId: `s${n}` } })),
  );
  const { id: newest } = (await repeat(USUAL.sandboxes * times, () => gateway.createSandbox())).at(-1) ?? {};

  const get = (path: string, expected: string): Probe => {
    const request = encodeRequest(gateway.url + path, { token: gateway.apiKey });
    return { request: () => request, expected };
  };
  const log = `/v1/sandboxes/${sidecar.sandboxId}/events`;
  return {
    "A new claim": { request: session.claimRequest, expected: '"accepted"' },
    "A retry of the first claim": { request: () => claims[0] as Buffer, expected: '"replayed"' },
    "A log's last page": get(`${log}?last=50`, "claim.granted"),
    "A log's events of a rare type": get(`${log}?since=0&type=session.start`, "session.start"),
    "One sandbox's events in the account's feed": get(`/v1/events?since=0&sandboxId=${newest}`, "sandbox.created"),
    "A page of sessions": get(`/v1/sessions?${PAGE}`, "headless"),
    "The running sessions": get(`/v1/sessions?${PAGE}&state=running`, session.sessionId),
    "A page of sandboxes": get(`/v1/sandboxes?${PAGE}`, "pending"),
    "The running sandboxes": get(`/v1/sandboxes?${PAGE}&status=running`, sidecar.sandboxId),
  };
}

export async function* measure(): AsyncGenerator<Row> {
  // Two accounts on one gateway, since two gateways differ by more than the target allows.
  await using gateway = await startGateway();
  const usual = await fill(await gateway.asNewAccount(), 1);
  const tenfold = await fill(await gateway.asNewAccount(), 10);
  for (const name of Object.keys(usual)) {
    using connection = new Connection(gateway.url);
    const contenders = { baton: tenfold[name] as Probe, [AT_USUAL_SIZE]: usual[name] as Probe };
    const { baton, ...others } = await race(contenders, { rounds: 300, warmUps: 100 }, ({ request, expected }) =>
      connection.timeMs(request(), expected),
    );
    const measure = `${name}, with ten times the data`;
    yield { measure, unit: "ms", baton, others, against: AT_USUAL_SIZE, target: ratioAtMost(1.25) };
  }
}
