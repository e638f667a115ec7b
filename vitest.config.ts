import { resolve } from "node:path";
import { cloudflareTest } from "@cloudflare/vitest-plugin";
import { defineConfig } from "vitest/config";

const TEST_SECRETS = {
  BATON_ROOT_KEY: "test-root-Zq3vXw8LbT1mKd7RfY0cHs5NgJ2uEa9P",
  BATON_SIGNING_KEY: "test-signing-Wm4xQe7BnV2kLr9TdC6yGh1SjF8oUi3A",
};
// Wrangler looks for the secrets that wrangler.toml requires here, and warns if they are missing.
Object.assign(process.env, TEST_SECRETS);

export default defineConfig({
  test: {
    // Each end-to-end file runs a gateway, a sidecar and their PTYs, so more at once only makes them all slow.
    maxWorkers: 2,
    silent: "passed-only",
    // No test asserts speed. These only end a test that hangs, and leave room for a busy machine.
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 30_000, interval: 25 } },
    projects: [
      { extends: true, test: { name: "unit", include: ["test/unit/**/*.test.{ts,tsx}"] } },
      {
        extends: true,
        plugins: [
          cloudflareTest({
            wrangler: { configPath: "./wrangler.toml" },
            remoteBindings: false,
            miniflare: { bindings: TEST_SECRETS },
          }),
        ],
        test: { name: "workers", include: ["test/workers/**/*.test.ts"], globalSetup: "test/support/build-console.ts" },
      },
      {
        extends: true,
        resolve: {
          alias: {
            "cloudflare:workers": resolve("test/sim/cloudflare-workers.ts"),
            ws: resolve("test/sim/simulated-ws.ts"),
          },
        },
        test: { name: "sim", include: ["test/sim/*.test.ts"] },
      },
      ...["e2e", "browser", "agents", "install"].map((name) => ({
        extends: true as const,
        test: {
          name,
          include: [`test/${name}/**/*.test.{ts,tsx}`],
          globalSetup: "test/support/build-all.ts",
          testTimeout: name === "agents" ? 240_000 : 120_000,
        },
      })),
    ],
  },
});
