import { execFileSync } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { Baton, type Files } from "../../src/client/index.ts";
import { MIB } from "../../src/protocol/limits.ts";
import { baton, cleanEnv, okJson, type Stack, startStack, tempDir } from "../support/stack.ts";

let stack: Stack;
let files: Files;
beforeAll(async () => {
  stack = await startStack();
  files = new Baton({ url: stack.gateway.url, apiKey: stack.gateway.apiKey }).sandbox(stack.sidecar.sandboxId).files;
});
afterAll(() => stack[Symbol.asyncDispose]());

const at = (path: string): string => join(stack.sidecar.workspace, path);
const sha256 = (bytes: Uint8Array | string): string => createHash("sha256").update(bytes).digest("hex");
const post = (route: string, json: object): Promise<Response> => stack.sidecar.fetch(`/files/${route}`, { json });
const statusOf = async (route: string, json: object): Promise<number> => (await post(route, json)).status;

describe("JSON reads and writes", () => {
  it("keep a BOM, CRLF and any script, under any name", async () => {
    const file = { path: "a b/日本 %2F?#.txt", content: "\ufeffé─😀\r\nx\0" };
    const written = { hash: sha256(file.content), size: Buffer.byteLength(file.content) };
    expect(await okJson(post("write", file))).toEqual({ success: true, data: written });
    expect(readFileSync(at(file.path), "utf8")).toBe(file.content);
    expect(await files.read(at(file.path))).toEqual({ content: file.content, encoding: "utf8", ...written });
    expect((await files.download(file.path)).size).toBe(written.size);
  });

  it("take 5 MiB of any bytes, and no more", async () => {
    const content = randomBytes(5 * MIB).toString("base64");
    await okJson(post("write", { path: "five", content, encoding: "base64" }));
    const { data } = await okJson<{ data: { content: string; encoding: string } }>(post("read", { path: "five" }));
    expect([data.encoding, data.content === content]).toEqual(["base64", true]);
    expect(await statusOf("read", { path: "five", encoding: "utf8" })).toBe(400);
    expect(await statusOf("write", { path: "five", content: "x".repeat(5 * MIB + 1) })).toBe(413);
    expect(await statusOf("write", { path: "five", content: "not base64!", encoding: "base64" })).toBe(400);
    expect(statSync(at("five")).size).toBe(5 * MIB);
  });

  it("let one of many writers that expect the same hash win", async () => {
    const { hash } = await files.write("race", "first");
    const statuses = await Promise.all(
      Array.from({ length: 20 }, (_, i) => statusOf("write", { path: "race", content: `${i}`, expectedHash: hash })),
    );
    expect(statuses.toSorted()).toEqual([200, ...Array(19).fill(409)]);
    expect(readFileSync(at("race"), "utf8")).toBe(`${statuses.indexOf(200)}`);
  });

  it("write none of a batch if one file conflicts", async () => {
    const batch = [
      { path: "batch/a", content: "a" },
      { path: "batch/b", content: "b" },
    ];
    const conflicting = (): Promise<unknown> =>
      files.writeAll([...batch, { path: "batch/c", content: "", expectedHash: sha256("x") }]);
    await expect(conflicting()).rejects.toMatchObject({ code: "CONFLICT" });
    expect(existsSync(at("batch"))).toBe(false);
    await files.write("batch/c", "y");
    await expect(conflicting()).rejects.toMatchObject({ code: "CONFLICT" });
    expect(readdirSync(at("batch"))).toEqual(["c"]);
    expect(await files.writeAll(batch)).toEqual({
      "batch/a": { hash: sha256("a"), size: 1 },
      "batch/b": { hash: sha256("b"), size: 1 },
    });
  });

  it("keep a replaced file's mode, and write through a link", async () => {
    await files.write("script", "1", { mode: 0o751 });
    symlinkSync("script", at("alias"));
    await files.write("alias", "2");
    expect([statSync(at("script")).mode & 0o777, readFileSync(at("script"), "utf8")]).toEqual([0o751, "2"]);
  });

  it("name what is wrong with a path", async () => {
    execFileSync("mkfifo", [at("pipe")]);
    symlinkSync("loop", at("loop"));
    mkdirSync(at("folder"));
    for (const path of ["pipe", "loop", "folder", "pipe/below", "x".repeat(300), "", "a\0b"]) {
      expect([path, await statusOf("read", { path }), await statusOf("write", { path, content: "" })]).toEqual([
        path,
        400,
        400,
      ]);
    }
    expect(await statusOf("read", { path: "absent" })).toBe(404);
    expect(await statusOf("write", { path: ".", content: "" })).toBe(400);
    expect(await statusOf("read", { path: "." })).toBe(400);
  });
});

describe("the workspace", () => {
  it("cannot be left by any route", async () => {
    await using outside = await tempDir();
    writeFileSync(join(outside.path, "secret"), "secret");
    symlinkSync(outside.path, at("out"));
    symlinkSync(join(outside.path, "new"), at("dangling"));
    await files.write("inside", "");
    for (const path of [
      "../home/.bashrc",
      join(outside.path, "secret"),
      "out/secret",
      "out/new/deep",
      "out/secret/below",
      `${stack.sidecar.workspace}-twin/x`,
    ]) {
      const answers = await Promise.all([
        ...["read", "delete"].map((route) => post(route, { path })),
        post("write", { path, content: "x" }),
        post("rename", { from: path, to: "stolen" }),
        post("rename", { from: "inside", to: path }),
        ...["raw", "tree"].map((route) => stack.sidecar.fetch(`/files/${route}?${new URLSearchParams({ path })}`)),
      ]);
      expect([path, ...answers.map(({ status }) => status)]).toEqual([path, ...Array(7).fill(403)]);
    }
    expect(await statusOf("write", { path: "dangling", content: "x" })).toBe(403);
    expect(await statusOf("delete", { path: ".", recursive: true })).toBe(403);
    await files.delete("out", { recursive: true });
    expect(readdirSync(outside.path)).toEqual(["secret"]);
  });

  it("hides a state folder that lies inside it", async () => {
    await using dir = await tempDir();
    const state = join(dir.path, "var", "state");
    await using sidecar = await stack.gateway.startSidecar({ args: ["--workspace", dir.path, "--state", state] });
    symlinkSync(state, join(dir.path, "link"));
    const [kept] = readdirSync(state);
    for (const [route, json] of Object.entries({
      read: { path: `link/${kept}` },
      write: { path: "var/state/new", content: "" },
      delete: { path: "var", recursive: true },
      rename: { from: "var", to: "moved" },
    })) {
      expect([route, (await sidecar.fetch(`/files/${route}`, { json })).status]).toEqual([route, 403]);
    }
    expect(await okJson(sidecar.fetch("/files/tree"))).toMatchObject({
      data: { directories: ["var"], files: [{ path: "link", special: "link" }] },
    });
  });

  it("is listed, moved and deleted with no surprise", async () => {
    await files.writeAll([
      { path: "t/a", content: "aa" },
      { path: "t/d/b", content: "b" },
    ]);
    expect(await files.tree("t")).toMatchObject({
      root: at("t"),
      directories: ["d"],
      files: [{ path: "a", size: 2 }, { path: "d/b" }],
      stats: { totalSize: 3, truncated: false },
    });
    expect((await files.tree("t", { depth: 1 })).files).toHaveLength(1);
    await expect(files.rename("t/a", "t/d/b")).rejects.toMatchObject({ code: "CONFLICT" });
    await files.rename("t/a", "t/d/b", { overwrite: true });
    expect((await files.read("t/d/b")).content).toBe("aa");
    await expect(files.delete("t")).rejects.toMatchObject({ code: "CONFLICT" });
    await files.delete("t", { recursive: true });
    expect(existsSync(at("t"))).toBe(false);
  });
});

describe("raw transfers", () => {
  it("carry a large file both ways, and a range of it", async () => {
    const bytes = randomBytes(30 * MIB);
    expect(await files.write("large", bytes)).toEqual({ hash: sha256(bytes), size: bytes.length });
    const { size, body } = await files.download("large");
    expect([size, sha256(Buffer.from(await new Response(body).arrayBuffer()))]).toEqual([bytes.length, sha256(bytes)]);
    const part = await stack.sidecar.fetch("/files/raw?path=large", { headers: { range: "bytes=10-19" } });
    expect([part.status, Buffer.from(await part.arrayBuffer())]).toEqual([206, bytes.subarray(10, 20)]);
  });

  it("leave the old file and no litter when an upload is abandoned", async () => {
    await files.write("up/file", "old");
    const caller = new AbortController();
    const body = new ReadableStream<Uint8Array>({ start: (controller) => controller.enqueue(new Uint8Array(MIB)) });
    const upload = files.write("up/file", body, { signal: caller.signal });
    await expect.poll(() => readdirSync(at("up"))).toHaveLength(2);
    caller.abort();
    await expect(upload).rejects.toThrow();
    await expect.poll(() => readdirSync(at("up"))).toEqual(["file"]);
    expect(readFileSync(at("up/file"), "utf8")).toBe("old");
  });

  it("refuse a large upload with its reason, before it has all been sent", async () => {
    await expect(files.write("../out", new Uint8Array(20 * MIB))).rejects.toMatchObject({ code: "FORBIDDEN" });
    await expect(files.write("huge", new Uint8Array(100_000_001))).rejects.toMatchObject({ code: "PAYLOAD_TOO_LARGE" });
    expect(existsSync(at("huge"))).toBe(false);
  });
});

it("copies a folder there and back with the CLI", async () => {
  await using dir = await tempDir();
  const env = {
    ...cleanEnv(dir.path),
    BATON_GATEWAY: stack.gateway.url,
    BATON_API_KEY: stack.gateway.apiKey,
    BATON_SANDBOX: stack.sidecar.sandboxId,
  };
  const run = (...args: string[]): Promise<{ code: number | null; stdout: string }> =>
    baton(["files", ...args], { env, cwd: dir.path }).finished();
  const bytes = randomBytes(2 * MIB);
  mkdirSync(join(dir.path, "site/bin"), { recursive: true });
  writeFileSync(join(dir.path, "site/bin/tool"), bytes);
  chmodSync(join(dir.path, "site/bin/tool"), 0o755);
  writeFileSync(join(dir.path, "site/empty"), "");
  writeFileSync(join(dir.path, "site/note"), "héllo\n");

  expect(JSON.parse((await run("put", "--json", "site")).stdout)).toEqual({
    destination: "site",
    files: 3,
    bytes: bytes.length + 7,
    skipped: [],
  });
  expect(await run("cat", "site/note")).toMatchObject({ code: 0, stdout: "héllo\n" });
  expect((await run("ls", "-r", "site")).stdout).toMatch(/755 +2097152 .* bin\/tool/);
  expect(await run("get", "site", "back")).toMatchObject({ code: 0 });
  expect(sha256(readFileSync(join(dir.path, "back/bin/tool")))).toBe(sha256(bytes));
  expect(statSync(join(dir.path, "back/bin/tool")).mode & 0o100).toBe(0o100);
  expect(readdirSync(join(dir.path, "back")).sort()).toEqual(["bin", "empty", "note"]);
  expect(await run("get", "absent")).toMatchObject({ code: 4 });
});
