import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { type Stack, startStack } from "../../support/stack.ts";
import { client, command, sandboxOf } from "./support.ts";

let stack: Stack;
beforeAll(async () => {
  stack = await startStack();
});
afterAll(() => stack?.[Symbol.asyncDispose]());

const attempt = (
  args: string[],
  env: Record<string, string> = {},
): ReturnType<ReturnType<typeof command>["finished"]> =>
  command(stack.gateway, args, { BATON_SANDBOX: stack.sidecar.sandboxId, ...env }).finished();

async function run(args: string[], env?: Record<string, string>): Promise<string> {
  const { code, stdout, stderr } = await attempt(args, env);
  expect(code, stdout + stderr).toBe(0);
  return stdout.trim();
}

const json = async <Value>(...args: string[]): Promise<Value> => JSON.parse(await run([...args, "--json"]));

describe("baton sandboxes", () => {
  it("creates, lists, pauses and deletes, and shows a name as text", async () => {
    const { id } = await json<{ id: string }>("sandboxes", "create", "red\u001b[31m");
    await run(["sandboxes", "pause", id]);
    await expect.poll(() => run(["sandboxes", "ls"])).toMatch(new RegExp(`${id} +red\\\\u001b\\[31m +pending, paused`));
    expect(await json("sandboxes", "show", id)).not.toHaveProperty("connection");
    expect(await attempt(["doctor", "--sandbox", id])).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("Run `baton sidecar`"),
    });
    await run(["sandboxes", "rm", id]);
    expect(await attempt(["sandboxes", "show", id])).toMatchObject({ code: 4 });
  });

  it("takes a sandbox's name for its id, unless two have it or it is another's id", async () => {
    const { gateway, sidecar } = stack;
    const names = ["only", "twin", "twin", sidecar.sandboxId];
    const [only] = await Promise.all(names.map((name) => gateway.createSandbox({ name })));
    await expect.poll(() => run(["sandboxes", "ls"])).toSatisfy((list: string) => list.split("pending").length > 4);
    expect(await json("sandboxes", "show", sidecar.sandboxId)).toMatchObject({ id: sidecar.sandboxId });
    expect(await attempt(["sandboxes", "rm", "twin"])).toMatchObject({ code: 2 });
    expect(await attempt(["sessions", "--sandbox", "nobody"])).toMatchObject({ code: 4 });
    expect(await json("sandboxes", "rm", "only")).toEqual({ deleted: only?.id });
  });
});

describe("baton sidecar", () => {
  it("names a token of the other kind, and a token file that is empty or is a folder", async () => {
    const { home } = stack.sidecar;
    const { sidecarToken } = await stack.gateway.createSandbox();
    writeFileSync(join(home, "empty"), "\n");
    const results = await Promise.all([
      attempt(["sidecar"], { BATON_JOIN_TOKEN: sidecarToken }),
      attempt(["sidecar", "--token-file", join(home, "empty")]),
      attempt(["sidecar", "--token-file", home]),
    ]);
    const causes = ["Give that as BATON_SIDECAR_TOKEN", `${home}/empty is empty`, `Cannot read ${home}:`];
    expect(results).toMatchObject(causes.map((cause) => ({ code: 2, stderr: expect.stringContaining(cause) })));
  });
});

describe("baton revoke", () => {
  it("takes a pasted token, key, join token or share link", async () => {
    const { gateway, sidecar } = stack;
    const token = await run(["token", "--scope", "read-only"]);
    const key = await run(["keys", "create", "ci"]);
    const joinToken = await run(["join-tokens", "create", "image"]);
    const { url } = await sandboxOf(stack).terminal("shared").share({ access: "watch" });
    const health = async (credential: string): Promise<number> =>
      (await sidecar.fetch("/health", { token: credential })).status;
    expect([await health(token), await health(key)]).toEqual([200, 200]);
    expect(await run(["grants", "ls"])).toContain("shared");

    for (const pasted of [`Bearer ${token}\r\n`, key, joinToken, url]) await run(["revoke", pasted]);
    expect([await health(token), await health(key)]).toEqual([401, 401]);
    expect(await client(gateway).fleet.listJoinTokens()).toMatchObject([{ revokedAt: expect.any(String) }]);
    expect(await json("grants", "ls")).toEqual([]);
  });

  it("takes a token's id", async () => {
    const { token, tokenId } = await json<{ token: string; tokenId: string }>("token", "--scope", "read-only");
    await run(["revoke", "--token-id", tokenId]);
    expect((await stack.sidecar.fetch("/health", { token })).status).toBe(401);
  });

  it("cuts a pasted sidecar token", async () => {
    const { id, sidecarToken } = await stack.gateway.createSandbox();
    const fresh = await run(["revoke", sidecarToken]);
    await expect(stack.gateway.startSidecar({ sandbox: { id, sidecarToken } })).rejects.toThrow("rotated");
    await stack.gateway.startSidecar({ sandbox: { id, sidecarToken: fresh } });
  });

  it.each([[[]], [["nonsense"]], [["--all", "--subject", "ana"]], [["--token-id", "key-09aa09aa09aa09aa"]]])(
    "refuses %j",
    async (args) => {
      expect(await attempt(["revoke", ...args])).toMatchObject({ code: 2 });
    },
  );
});

describe("the other commands", () => {
  it("set variables from a file with a BOM and CRLF, and from the caller's own", async () => {
    const file = join(stack.sidecar.home, "keys.env");
    writeFileSync(file, '\ufeffFIRST=abc\r\n# note\r\n  \r\nSECOND="a b"\r\n');
    expect(await run(["env", "--file", file, "THIRD", "FOURTH=x=y"], { THIRD: "12345" })).toBe(
      "FIRST\nSECOND\nTHIRD\nFOURTH",
    );
    const terminal = await sandboxOf(stack).createTerminal();
    await terminal.input(`echo \${#FIRST}\${#SECOND}\${#THIRD}\${#FOURTH}\r`);
    await expect.poll(async () => (await terminal.output()).output).toContain("3353");
    expect(await attempt(["env"])).toMatchObject({ code: 2 });
    writeFileSync(file, "PASSWORD=café", "latin1");
    expect(await attempt(["env", "--file", file])).toMatchObject({ code: 2, stderr: expect.stringContaining("utf-8") });
  });

  it("list sessions and follow events", async () => {
    await using following = command(stack.gateway, ["events", "--fleet", "--follow", "--type", "session.start"]);
    await using session = await sandboxOf(stack).start({ harness: "cli-base", sessionId: "two words" });
    await following.printed(/session\.start .*session="two words"/);
    expect(await run(["sessions", "--status", "running"])).toMatch(/two words +cli-base +running/);
    expect(await json("events", "--session", session.id, "--type", "session.start")).toMatchObject({ keyId: "root" });
  });

  it("keep an account to its own sandboxes", async () => {
    const { apiKey } = await json<{ apiKey: string }>("accounts", "create", "team");
    expect(await run(["sandboxes", "ls", "--json"], { BATON_API_KEY: apiKey })).toBe("[]");
    expect(await attempt(["accounts", "ls"], { BATON_API_KEY: apiKey })).toMatchObject({ code: 3 });
  });

  it("find a healthy stack healthy, and a wrong key wrong", async () => {
    // The first leaves an exited session behind, under the id that the second uses again.
    await run(["doctor"]);
    const findings = await json<{ check: string; level: string }[]>("doctor");
    const passed = findings.filter(({ level }) => level === "ok").map(({ check }) => check);
    expect(passed).toEqual(
      expect.arrayContaining(["gateway", "key", "clock", "streams", "sandbox", "sidecar", "terminal"]),
    );
    expect(await attempt(["doctor"], { BATON_API_KEY: "wrong" })).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/fail +key/),
    });
  });
});
