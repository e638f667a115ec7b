import { delimiter, dirname } from "node:path";
import { Baton, type Sandbox } from "../../../src/client/index.ts";
import type { Profile } from "../../../src/protocol/profile.ts";
import { okJson, type Stack, startStack } from "../../support/stack.ts";
import { AGENTS_BIN, requireOffline } from "./install.ts";
import { ModelStandIn } from "./model.ts";

export const AGENTS = ["claude-code", "codex", "opencode", "gemini"] as const;
export type Agent = (typeof AGENTS)[number];

export const MODEL_KEY = "sk-stand-in-0123456789-abcdefghijklmnop";

/** No telemetry and no update checks. Baton itself turns them off for a Codex or Gemini CLI that has no config. */
const QUIET = {
  DISABLE_TELEMETRY: "1",
  DISABLE_AUTOUPDATER: "1",
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
  OPENCODE_DISABLE_AUTOUPDATE: "1",
  OPENCODE_DISABLE_MODELS_FETCH: "1",
  OPENCODE_DISABLE_LSP_DOWNLOAD: "1",
  GEMINI_TELEMETRY_ENABLED: "false",
  NO_BROWSER: "1",
};

/** What a user would put in the write-only environment: a key, and here also where the model is. */
const modelEnvironment = (url: string): Record<string, string> => ({
  ANTHROPIC_BASE_URL: url,
  ANTHROPIC_API_KEY: MODEL_KEY,
  OPENAI_BASE_URL: `${url}/v1`,
  OPENAI_API_KEY: MODEL_KEY,
  GOOGLE_GEMINI_BASE_URL: url,
  GEMINI_API_KEY: MODEL_KEY,
  OPENCODE_CONFIG_CONTENT: JSON.stringify({
    enabled_providers: ["stand-in"],
    provider: {
      "stand-in": {
        npm: "@ai-sdk/openai-compatible",
        options: { baseURL: `${url}/v1`, apiKey: "{env:OPENAI_API_KEY}" },
        models: { "demo-model": {}, "other-model": {} },
      },
    },
  }),
});

/** A profile for the stand-in, under which a shell command needs permission. */
export function profileFor(harness: Agent): Profile {
  return {
    harness,
    model: { default: "demo-model", ...(harness === "opencode" && { provider: "stand-in" }) },
    permissions: harness === "codex" ? { edit: "ask" } : { bash: "ask" },
  };
}

export type AgentStack = Stack & { model: ModelStandIn; sandbox: Sandbox };

/** A gateway, a model stand-in, and a sandbox with the real agents on its PATH and no agent's config in its home. */
export async function startAgentStack(): Promise<AgentStack> {
  requireOffline();
  const model = await ModelStandIn.start();
  // The Claude adapter needs the newer Node that the tests run on.
  const PATH = [AGENTS_BIN, dirname(process.execPath), "/usr/bin", "/bin"].join(delimiter);
  const stack = await startStack({ sidecar: { env: { PATH, ...QUIET } } });
  const { gateway, sidecar } = stack;
  const json = { env: modelEnvironment(model.url) };
  await okJson(gateway.fetch(`/v1/sandboxes/${sidecar.sandboxId}/env`, { method: "PUT", json }));
  return {
    ...stack,
    model,
    sandbox: new Baton({ url: gateway.url, apiKey: gateway.apiKey }).sandbox(sidecar.sandboxId),
    async [Symbol.asyncDispose]() {
      await stack[Symbol.asyncDispose]();
      await model[Symbol.asyncDispose]();
    },
  };
}
