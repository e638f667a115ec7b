import { execFileSync } from "node:child_process";
import { describe, expect, it } from "vitest";
import { digest } from "../../../src/protocol/digest.ts";
import { StartRequest } from "../../../src/protocol/interactive.ts";
import { RECEIPT_MAX_BYTES } from "../../../src/protocol/limits.ts";
import type { Profile } from "../../../src/protocol/profile.ts";
import { Receipt } from "../../../src/protocol/receipt.ts";
import vectors from "../../fixtures/vectors.json" with { type: "json" };
import { dispositions, harnessBench } from "./support.ts";

const lenient = { resources: { failOnError: false } };

describe("the receipt", () => {
  it("has the fields of the published one, and a digest over the rest", async () => {
    await using bench = await harnessBench();
    const start = StartRequest.parse(vectors.starts[0]);
    const { receipt } = await bench.harnesses.prepare({ ...start, cwd: bench.cwd, env: bench.env });
    const { digest: own, ...rest } = Receipt.parse(receipt);
    const { workspace, ...published } = vectors.ref.preparationReceipt;
    expect(own).toBe(digest(rest));
    expect(receipt).toEqual({
      ...published,
      preparationId: expect.any(String),
      harnessVersion: expect.stringMatching(/^\d+\.\d+\.\d+/),
      workspace: expect.objectContaining({ provider: workspace.provider, isolation: workspace.isolation }),
      executionPlanDigest: expect.any(String),
      expiresAtMs: expect.any(Number),
      digest: own,
    });
    expect(receipt.expiresAtMs).toBeGreaterThan(Date.now());
  });

  it("lists the published rows for the published profile", async () => {
    await using bench = await harnessBench({ agents: ["codex"] });
    const start = StartRequest.parse(vectors.starts[1]);
    const { receipt } = await bench.harnesses.prepare({ ...start, cwd: bench.cwd, env: bench.env });
    expect(receipt.axisResults.map(({ axis, path }) => ({ axis, path }))).toEqual(vectors.axisPathsOfSecondStart);
    expect(receipt.axisResults.map(({ disposition, reason }) => [disposition, reason !== undefined])).toEqual([
      ["control", false],
      ...Array(4).fill(["behavior", false]),
      ["unsupported", true],
      ...Array(2).fill(["control", false]),
    ]);
    expect(receipt).toMatchObject({
      harnessVersion: "4.5.6",
      effectiveProfileDigest: start.requestedProfileDigest,
      resolvedModel: { requested: "demo-model", resolved: "demo-model" },
    });
  });

  it("sorts by axis, then by UTF-16 code unit, and escapes pointers", async () => {
    await using bench = await harnessBench();
    const metadata = { "￮": 1, "😀": null, b: { "~/": 1 }, B: 1, "": 1, list: Array(11).fill(0) };
    const launch = await bench.prepare({ metadata, harness: "cli-base", version: "1", name: "n" });
    const list = [0, 1, 10, 2, 3, 4, 5, 6, 7, 8, 9].map((index) => `list/${index}`);
    expect(Object.keys(dispositions(launch))).toEqual([
      ...["/name", "/version", "/harness"],
      ...["", "B", "b/~0~1", ...list, "😀", "￮"].map((key) => `/metadata/${key}`),
    ]);
  });

  it("counts an empty container as control, and gives an empty prompt, model or resources no row", async () => {
    await using bench = await harnessBench();
    const empty = { prompt: {}, model: {}, resources: {}, tags: [], tools: {}, hooks: { stop: [] } };
    expect(dispositions(await bench.prepare({ harness: "cli-base", ...empty }))).toEqual({
      "/tags": "control",
      "/harness": "behavior",
      "/tools": "control",
      "/hooks/stop": "control",
    });
  });

  it.each<[string, Partial<Profile>]>([
    ["/model/default", { model: { default: "secret-value" } }],
    ["/model/maxReasoningTokens", { model: { maxReasoningTokens: 5 } }],
    ["/confidential/tee", { confidential: { tee: "secret-value" } }],
    ["/resources/files/0/path", { resources: { files: [{ path: "a", resource: { kind: "github" } }] } }],
  ])("refuses %s by its path, unless the profile allows it", async (path, part) => {
    await using bench = await harnessBench();
    await expect(bench.prepare({ harness: "cli-base", ...part })).rejects.toMatchObject({
      code: "VALIDATION_ERROR",
      message: expect.stringContaining(path),
    });
    const resources = { ...part.resources, failOnError: false };
    const launch = await bench.prepare({ harness: "cli-base", ...part, resources });
    expect(dispositions(launch)[path]).toBe(path.endsWith("Tokens") ? undefined : "unsupported");
    expect(JSON.stringify(launch.receipt.axisResults)).not.toContain("secret-value");
    expect(launch.receipt.resolvedModel.resolved).toBe("none");
  });

  it("lowers an effort, never raises one, and digests what was used", async () => {
    await using bench = await harnessBench({ agents: ["claude"] });
    const withEffort = (reasoningEffort: "minimal" | "xhigh" | "ultracode"): Profile => ({
      harness: "claude-code",
      model: { reasoningEffort, provider: "anthropic" },
      ...lenient,
    });
    const clamped = await bench.prepare(withEffort("ultracode"));
    expect(dispositions(clamped)["/model/reasoningEffort"]).toBe("overridden");
    expect(clamped.receipt.effectiveProfileDigest).toBe(digest(withEffort("xhigh")));
    expect(clamped.receipt.resolvedModel).toEqual({
      requested: "",
      resolved: "default",
      provider: "anthropic",
      reasoningEffort: { requested: "ultracode", resolved: "xhigh", fidelity: "clamped" },
    });
    const tooLow = await bench.prepare(withEffort("minimal"));
    expect(tooLow.receipt.resolvedModel.reasoningEffort).toEqual({ requested: "minimal", fidelity: "unsupported" });
    expect(tooLow.env).not.toHaveProperty("CLAUDE_CODE_EFFORT_LEVEL");
  });

  it("follows the git head, and no secret", async () => {
    await using bench = await harnessBench({ agents: ["claude"] });
    const git = (...args: string[]): string =>
      execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@example.com", ...args], {
        cwd: bench.cwd,
        encoding: "utf8",
        env: { PATH: process.env.PATH, HOME: bench.home },
      });
    git("init", "--quiet");
    git("commit", "--allow-empty", "--message=First");
    const start = (key: string): ReturnType<typeof bench.prepare> =>
      bench.prepare({ harness: "claude-code" }, { env: { ANTHROPIC_API_KEY: key } });
    const [one, two] = [(await start("one")).receipt, (await start("two")).receipt];
    expect(one.workspace.sourceSnapshotDigest).toBe(digest({ gitHead: git("rev-parse", "HEAD").trim() }));
    expect([two.workspace, two.executionPlanDigest]).toEqual([one.workspace, one.executionPlanDigest]);
  });

  it("stays within its size for the largest profile, and refuses a larger one", async () => {
    await using bench = await harnessBench({ agents: ["claude"] });
    const servers = (count: number): Profile => ({
      harness: "claude-code",
      mcp: Object.fromEntries(Array.from({ length: count }, (_, index) => [String(index).padEnd(25, "x"), 1])),
      ...lenient,
    });
    const { receipt } = await bench.prepare(servers(1998));
    expect(JSON.stringify(receipt).length).toBeLessThan(RECEIPT_MAX_BYTES);
    await expect(bench.prepare(servers(1999))).rejects.toMatchObject({ code: "PAYLOAD_TOO_LARGE" });
  });
});
