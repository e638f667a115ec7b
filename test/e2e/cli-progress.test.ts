import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { LocalTerminal } from "../support/local-terminal.ts";
import { startStack } from "../support/stack.ts";

it("shows a transfer's progress at a terminal while it lasts, and then takes the line away", async () => {
  await using stack = await startStack();
  const { gateway, sidecar } = stack;
  const env = { BATON_GATEWAY: gateway.url, BATON_API_KEY: gateway.apiKey };
  // What is typed is the source, so the transfer lasts until the test ends it.
  using local = new LocalTerminal(["files", "put", "-", "typed"], sidecar.home, env);
  await local.shows("MB/s");
  local.type("kept\x04\x04");
  await local.shows("ended 0");
  expect(local.text()).not.toContain("MB/s");
  expect(readFileSync(join(sidecar.workspace, "typed"), "utf8")).toBe("kept");
});
