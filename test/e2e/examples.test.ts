import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it } from "vitest";
import { openShare } from "../../src/client/index.ts";
import { exampleEnv, runExample } from "../support/example.ts";
import { installed } from "../support/installed.ts";
import { Program, type Stack, startStack, tempDir } from "../support/stack.ts";
import { view } from "../support/viewer.ts";

let stack: Stack;
beforeAll(async () => {
  stack = await startStack();
});
afterAll(() => stack[Symbol.asyncDispose]());

it.runIf(installed("curl", "jq"))("runs the curl walk-through", async () => {
  await using script = new Program("/bin/sh", ["examples/curl.sh"], { env: exampleEnv(stack) });
  const { code, stdout, stderr } = await script.finished();
  expect([code, stderr]).toEqual([0, ""]);
  expect(stdout).toContain("accepted\nreplayed\n");
  expect(stdout.match(/^ran \d/gm)).toEqual(["ran 1"]);
});

it("runs the supervisor, which lends a blocked session to a person and then carries on", async () => {
  await using folder = await tempDir();
  const tasks = [
    `sh -c 'printf "Overwrite the file? [y/N] "; read answer; echo $answer > answer'`,
    "echo next >> answer",
  ];
  await using supervisor = await runExample("examples/supervisor.ts", ["cli-base", ...tasks], stack, folder.path);
  const [link] = await supervisor.printed(/http\S+(?=\n)/);
  expect(supervisor.stdout).toContain("Overwrite the file?");
  using person = await view((await openShare(link)).terminal, { take: true });
  person.connection.write("y\r");
  await expect.poll(person.text).toMatch(/y\n\$ ?$/);
  person.connection.release();
  expect(await supervisor.finished()).toMatchObject({ code: 0, stderr: "" });
  expect((await person.connection.ended()).state).toBe("revoked");
  expect(readFileSync(join(stack.sidecar.workspace, "answer"), "utf8")).toBe("y\nnext\n");
});
