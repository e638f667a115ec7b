import { execFileSync } from "node:child_process";
import { expect, it } from "vitest";
import { startStack } from "../../support/stack.ts";
import { sandboxOf } from "./support.ts";

// A limit on file size fails as a full disk does, a short write and then an error, and needs no mount.
it.runIf(process.platform === "linux")("a full disk cuts a recording at a whole event, and ends nothing", async () => {
  await using stack = await startStack();
  const terminal = await sandboxOf(stack).createTerminal({ record: true });
  const recording = async (): Promise<string> => (await terminal.recording()).text();
  await terminal.send({ text: "echo before-$((6 * 7))", until: "before-42\n" });
  expect(await recording()).toContain("before-42");
  execFileSync("prlimit", [`--pid=${stack.sidecar.pid}`, "--fsize=50000"]);

  expect((await terminal.send({ text: "seq 100000", until: "^100000$" })).reason).toBe("matched");
  const [, ...events] = (await recording())
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(events.at(-1).slice(1)).toEqual(["m", "cut: EFBIG"]);
  expect(JSON.stringify(events)).toContain("before-42");
  const child = await sandboxOf(stack).processes.spawn("wc", ["-c"], { stdin: "x".repeat(60_000) });
  let counted = "";
  for await (const part of child.output()) if (part.type === "stdout") counted += Buffer.from(part.bytes);
  expect(counted).toBe("60000\n");
  expect((await terminal.send({ text: "echo after-$((6 * 7))", until: "after-42\n" })).reason).toBe("matched");
});
