import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import type { Profile } from "../../../src/protocol/profile.ts";
import { harnessBench } from "./support.ts";

const withFiles = (...files: [path: string, content: string, executable?: boolean][]): Profile => ({
  harness: "cli-base",
  resources: {
    files: files.map(([path, content, executable = false]) => ({
      path,
      executable,
      resource: { kind: "inline", name: "file", content },
    })),
  },
});

describe("a profile's files", () => {
  it("are written exactly, and only when the launch is applied", async () => {
    await using bench = await harnessBench();
    const launch = await bench.prepare(withFiles(["a/b/ü.txt", "\ufeff日本語\r\n"], ["run.sh", "true", true]));
    expect(readdirSync(bench.cwd)).toEqual([]);
    await launch.apply();
    expect(readFileSync(join(bench.cwd, "a/b/ü.txt"), "utf8")).toBe("\ufeff日本語\r\n");
    expect(["a/b/ü.txt", "run.sh"].map((path) => statSync(join(bench.cwd, path)).mode & 0o100)).toEqual([0, 0o100]);
  });

  it("replace a file without making it more public, and give it back if the spawn fails", async () => {
    await using bench = await harnessBench();
    const path = join(bench.cwd, "notes");
    writeFileSync(path, "mine", { mode: 0o600 });
    const launch = await bench.prepare(withFiles(["notes", "theirs"], ["new/file", ""]));
    await launch.apply();
    expect([readFileSync(path, "utf8"), statSync(path).mode & 0o777]).toEqual(["theirs", 0o600]);
    await launch.undo();
    expect([readFileSync(path, "utf8"), readdirSync(bench.cwd)]).toEqual(["mine", ["notes"]]);
  });

  it("are all taken back when one cannot be written", async () => {
    await using bench = await harnessBench();
    const launch = await bench.prepare(withFiles(["a", "a file"], ["a/b", "under a file"]));
    await expect(launch.apply()).rejects.toMatchObject({ code: "VALIDATION_ERROR" });
    expect(readdirSync(bench.cwd)).toEqual([]);
  });

  it.each(["../x", "{root}/x", "link/x", "dangling", "folder", "new/", "."])("may not go to %s", async (path) => {
    await using bench = await harnessBench();
    symlinkSync(bench.home, join(bench.cwd, "link"));
    symlinkSync(join(bench.home, "missing"), join(bench.cwd, "dangling"));
    mkdirSync(join(bench.cwd, "folder"));
    await expect(bench.prepare(withFiles([path.replace("{root}", bench.root), ""]))).rejects.toThrow(
      "/resources/files/0/path",
    );
  });

  it("may not name one file twice", async () => {
    await using bench = await harnessBench();
    await expect(bench.prepare(withFiles(["a", "1"], ["./a", "2"]))).rejects.toThrow("/resources/files/1/path");
  });

  it("may not go to the state folder, even under the working folder", async () => {
    await using bench = await harnessBench();
    const request = { profile: withFiles(["state/sidecar.toml", ""]), cwd: bench.root, env: bench.env };
    await expect(bench.harnesses.prepareShell(request)).rejects.toThrow("state folder");
  });
});

describe("a launch's own files", () => {
  it("are private, outside the workspace, and removed on release", async () => {
    await using bench = await harnessBench({ agents: ["claude"] });
    const launch = await bench.prepare({ harness: "claude-code", prompt: { systemPrompt: "Be brief." } });
    await launch.apply();
    const [dir = ""] = launch.privateDirs;
    expect([statSync(dir).mode & 0o777, readdirSync(bench.cwd)]).toEqual([0o700, []]);
    await launch.release();
    expect(existsSync(dir)).toBe(false);
  });

  it("never replace an agent's config", async () => {
    await using bench = await harnessBench({ agents: ["gemini"] });
    const launch = await bench.prepare({ harness: "gemini" }, { env: { GEMINI_API_KEY: "key" } });
    const path = join(bench.home, ".gemini/settings.json");
    mkdirSync(join(bench.home, ".gemini"));
    writeFileSync(path, "{}");
    await launch.apply();
    await launch.undo();
    expect(readFileSync(path, "utf8")).toBe("{}");
  });
});
