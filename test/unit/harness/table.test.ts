import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse as parseToml } from "smol-toml";
import { describe, expect, it } from "vitest";
import { dispositions, harnessBench } from "./support.ts";

const EXAMPLE = readFileSync("test/fixtures/sidecar.toml", "utf8");
const ALL = ["claude", "codex", "opencode", "gemini"];

describe("the harness table", () => {
  it("offers only what is installed, in the modes that are", async () => {
    await using bench = await harnessBench({ agents: ["claude"] });
    const offered = async (): Promise<unknown> =>
      (await bench.harnesses.backends()).map(({ type, capabilities }) => [type, ...capabilities.interactions]);
    expect(await offered()).toEqual([["cli-base"], ["claude-code"]]);
    bench.install("opencode");
    expect(await offered()).toEqual([["cli-base"], ["claude-code"], ["opencode", "permission"]]);
  });

  it("does not offer an agent that cannot run, even before anyone starts it, until it is mended", async () => {
    await using bench = await harnessBench();
    const offered = async (): Promise<string[]> => (await bench.harnesses.backends()).map(({ type }) => type);
    bench.install("gemini", "exec interpreter");
    bench.install("codex-acp", "exec interpreter");
    bench.install("claude");
    bench.install("opencode", "echo Cannot find module >&2; exit 1");
    await expect.poll(offered).toEqual(["cli-base", "claude-code"]);
    bench.install("interpreter");
    await expect.poll(offered).toEqual(["cli-base", "claude-code", "codex", "gemini"]);
  });

  it("refuses by name an agent that is missing, unknown, broken or without that mode", async () => {
    await using bench = await harnessBench({ config: 'version = 1\n[harness.acp]\nacp = ["/bin/sh"]' });
    bench.install("gemini", "exec no-such-interpreter");
    for (const harness of ["codex", "amp", "gemini", "acp"] as const) {
      await expect(bench.prepare({ harness })).rejects.toMatchObject({
        code: "UNSUPPORTED",
        message: expect.stringMatching(`^${harness} `),
      });
    }
    expect((await bench.harnesses.backends()).map(({ type }) => type)).toEqual(["cli-base", "acp"]);
  });

  it("keeps an existing choice of Codex's about trust, provider and analytics", async () => {
    await using bench = await harnessBench({ agents: ALL });
    mkdirSync(join(bench.home, ".codex"));
    const config = `model_provider = "mine"\nanalytics.enabled = true\nprojects."${bench.cwd}".trust_level = "untrusted"`;
    writeFileSync(join(bench.home, ".codex/config.toml"), config);
    const { args } = await bench.prepare({ harness: "codex" }, { env: { OPENAI_API_KEY: "key" } });
    expect(args).toEqual(["--no-daemon", "--config=check_for_update_on_startup=false"]);
  });

  it.each(["claude-code", "codex", "opencode", "gemini"] as const)("leaves %s's permissions alone", async (harness) => {
    await using bench = await harnessBench({ agents: ALL });
    const settingsOf = async (permissions: Record<string, string>): Promise<string> => {
      const launch = await bench.prepare({ harness, permissions }, { env: { IS_SANDBOX: "1" } });
      return JSON.stringify([launch.args, launch.env]);
    };
    const loosening = /permission|approval|policy|sandbox_mode|dangerous|yolo|--auto/i;
    expect(await settingsOf({})).not.toMatch(loosening);
    expect(await settingsOf({ "*": "allow" })).toMatch(loosening);
  });

  it("gives Codex any text as one TOML string", async () => {
    await using bench = await harnessBench({ agents: ALL });
    const text = '"\nsandbox_mode="danger-full-access"\\ \x7f\x1b 😀';
    const { args } = await bench.prepare({ harness: "codex", prompt: { instructions: [text] } });
    const setting = args.find((arg) => arg.includes("developer_instructions")) ?? "";
    expect(parseToml(setting.replace("--config=", ""))).toEqual({ developer_instructions: text });
  });

  it("refuses text that no argument can carry", async () => {
    await using bench = await harnessBench({ agents: ALL });
    const instructions = ["x".repeat(200_000)];
    await expect(bench.prepare({ harness: "codex", prompt: { instructions } })).rejects.toThrow("KiB");
    await expect(bench.prepare({ harness: "codex" }, { initialPrompt: "a\x1b[201~" })).rejects.toThrow("U+001B");
  });

  it("does not claim an exception that Claude Code would ignore", async () => {
    await using bench = await harnessBench({ agents: ALL });
    const permissions = { bash: { "*": "ask", "git *": "allow", "rm *": "deny" } };
    const launch = await bench.prepare({ harness: "claude-code", permissions, resources: { failOnError: false } });
    expect(dispositions(launch)).toMatchObject({
      "/permissions/bash/*": "behavior",
      "/permissions/bash/git *": "unsupported",
      "/permissions/bash/rm *": "behavior",
    });
  });

  it("orders opencode's rules from broad to narrow, over the caller's own config", async () => {
    await using bench = await harnessBench({ agents: ALL });
    const env = { OPENCODE_CONFIG_CONTENT: '{"theme":"dark","permission":{"bash":"allow"}}' };
    const permissions = { bash: { "git push *": "deny", "git *": "allow", "*": "ask" }, "*": "deny" };
    const launch = await bench.prepare({ harness: "opencode", permissions }, { env });
    expect(launch.env.OPENCODE_CONFIG_CONTENT).toBe(
      '{"theme":"dark","permission":{"*":"deny","bash":{"*":"ask","git *":"allow","git push *":"deny"}}}',
    );
  });
});

describe("the operator's entries", () => {
  it.each([
    ["as written", EXAMPLE],
    ["with a BOM and CRLF", `\ufeff${EXAMPLE.replaceAll("\n", "\r\n")}`],
  ])("add a harness, %s", async (_, config) => {
    await using bench = await harnessBench({ config, agents: ["my-agent"] });
    const profile = {
      model: { default: "m{file}$&", reasoningEffort: "xhigh" },
      prompt: { systemPrompt: "Be brief." },
      permissions: { bash: "allow" },
    } as const;
    const launch = await bench.prepare({ harness: "pi", ...profile }, { initialPrompt: "--help $&" });
    await launch.apply();
    const file = launch.env.MY_AGENT_SYSTEM_FILE ?? "";
    expect(launch.args).toEqual(["--plain", "--model=m{file}$&", "--think=lots", "--run-commands", "--", "--help $&"]);
    expect([readFileSync(file, "utf8"), launch.env.MY_AGENT_UPDATES]).toEqual(["Be brief.", "off"]);
    await expect(bench.prepare({ harness: "pi", permissions: { bash: "deny" } })).rejects.toThrow("/permissions/bash");
  });

  it("change a built-in harness and keep the rest of it", async () => {
    const config = 'version = 1\n[harness.gemini]\nexecutable = "mine"\nmodel.env = { MODEL = "{value}" }';
    await using bench = await harnessBench({ config, agents: ["mine"] });
    const profile = { harness: "gemini", model: { default: "m" } } as const;
    const launch = await bench.harnesses.prepareAcp({ profile, cwd: bench.cwd, env: bench.env });
    expect(launch).toMatchObject({
      file: join(bench.root, "bin/mine"),
      args: ["--acp", "--skip-trust"],
      env: { MODEL: "m" },
    });
  });

  it("never let a caller's text be a flag or a subcommand", async () => {
    const config =
      'version = 1\n[harness.pi]\nexecutable = "pi"\nfirstPrompt = ["{value}"]\nmodel.args = ["-m", "{value}"]';
    await using bench = await harnessBench({ config, agents: ["pi"] });
    await expect(bench.prepare({ harness: "pi", model: { default: "--yolo" } })).rejects.toThrow("read as a flag");
    const argsFor = async (initialPrompt: string): Promise<string[]> =>
      (await bench.prepare({ harness: "pi" }, { initialPrompt })).args;
    expect([await argsFor("--yolo"), await argsFor("logout"), await argsFor("Fix it")]).toEqual([[], [], ["Fix it"]]);
  });

  it.each([
    ["[harness.pi]", /version/],
    ['version = 1\n[harness.pi]\nexecutible = "x"', /harness\.pi.*executible/],
    ["version = 1\n[harness.mine]", /mine is no harness.*kimi-code/],
    ['version = 1\n[harness.pi]\nmodel.args = ["--model"]', /harness\.pi\.model: must use/],
    ['version = 1\n[harness.pi]\nscreen.working = "("', /screen\.working: Invalid regular/],
    ["version = 1\n[harness.pi]\nenv.KEY = secret", /^(?!.*secret).*sidecar\.toml, line 3/s],
  ])("are refused with the cause: %j", async (config, message) => {
    await expect(harnessBench({ config })).rejects.toThrow(message);
  });
});
