import { env } from "cloudflare:workers";
import { describe, expect, it } from "vitest";
import { allSandboxes } from "../../../src/client/all-sandboxes.ts";
import { Baton } from "../../../src/client/index.ts";
import { accountStub } from "../../../src/durable/env.ts";
import type { SessionPage, SessionSummary } from "../../../src/protocol/events.ts";
import { TEXT_MAX_CHARS } from "../../../src/protocol/limits.ts";
import type { SandboxList } from "../../../src/protocol/sandboxes.ts";
import type { TerminalInfo } from "../../../src/protocol/terminals.ts";
import { call, inObject, messageOf, newSandbox, ok, outcome, type TestSandbox } from "./support.ts";

const GATEWAY = "https://gateway.test";
/** Two bytes a character between objects. */
const LONGEST = "語".repeat(TEXT_MAX_CHARS);
/** With four such texts each, they pass the 32 MiB that one call can hold. */
const SESSIONS = 270;

async function fill(sandbox: TestSandbox, state: SessionSummary["state"]): Promise<string[]> {
  const ids = Array.from({ length: SESSIONS }, (_, index) => `s-${index}`);
  for (const sessionId of ids) {
    const terminal = { sessionId, name: LONGEST, shell: LONGEST, cwd: LONGEST, command: LONGEST } as TerminalInfo;
    await sandbox.report(sessionId, { state, terminal });
  }
  return ids;
}

describe("a list of the largest entries", () => {
  it("of a sandbox's terminals leaves out those that ended first, and the fleet's comes in shorter pages", async () => {
    const sandbox = await newSandbox();
    await sandbox.report("live", { terminal: { sessionId: "live" } as TerminalInfo });
    const ids = await fill(sandbox, "exited");
    const { data } = await ok<{ data: TerminalInfo[] }>(sandbox.call("GET", "/runtime/terminals"));
    expect([data[0]?.sessionId, data.at(-1)?.sessionId]).toEqual(["live", ids.at(-1)]);
    expect(data.length).toBeGreaterThan(SESSIONS / 2);

    const page = (query: string): Promise<SessionPage> =>
      ok(call("GET", `/v1/sessions?${query}`, { token: sandbox.apiKey }));
    await expect.poll(async () => (await page("limit=1")).sessions[0]?.sessionId).toBe(ids.at(-1));
    const first = await page("limit=1000");
    const second = await page(`limit=1000&cursor=${first.cursor}`);
    const listed = [...first.sessions, ...second.sessions].map(({ sessionId }) => sessionId);
    expect([listed.toReversed(), second.cursor]).toEqual([["live", ...ids], undefined]);
  });

  it("of live terminals is refused, and not cut short", async () => {
    const sandbox = await newSandbox();
    await fill(sandbox, "running");
    expect(await outcome(sandbox.call("GET", "/runtime/terminals"))).toBe("413 PAYLOAD_TOO_LARGE");
  });

  it("of sandboxes names the limit that fits, and the CLI and the console still read all of it", async () => {
    const { address, apiKey: token } = await newSandbox({ name: LONGEST, metadata: { note: LONGEST.slice(20) } });
    const copies = `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 600)
      INSERT INTO sandboxes SELECT i, NULL, NULL, '', 0, 0, status, info, backends FROM n, sandboxes`;
    await inObject(accountStub(env, address.accountId), ({ sql }) => void sql.exec(copies));
    const list = (limit: unknown): Promise<Response> => call("GET", `/v1/sandboxes?limit=${limit}`, { token });
    const [, fitting] = /^limit: only (\d+)/.exec(await messageOf(list(1000))) ?? [];
    expect((await ok<SandboxList>(list(fitting))).sandboxes).toHaveLength(Number(fitting));

    const fetch = (url: unknown): Promise<Response> => call("GET", String(url).replace(GATEWAY, ""), { token });
    expect(await allSandboxes(new Baton({ url: GATEWAY, apiKey: token, fetch }))).toHaveLength(601);
  });
});
