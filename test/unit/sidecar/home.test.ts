import { userInfo } from "node:os";
import { afterEach, expect, it, vi } from "vitest";
import { inheritedEnvironment } from "../../../src/sidecar/children/environment.ts";

afterEach(() => vi.unstubAllEnvs());

it("gives children the account's home when a service manager set none", () => {
  vi.stubEnv("HOME", undefined);
  expect(inheritedEnvironment(process.env).HOME).toBe(userInfo().homedir);
});
