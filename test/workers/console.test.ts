import { exports } from "cloudflare:workers";
import { expect, it } from "vitest";

const get = (path: string): Promise<Response> => exports.default.fetch(`https://gateway.test${path}`);

it("serves the page without a credential, under a policy that allows no inline script or other origin", async () => {
  const page = await get("/");
  expect(page.status).toBe(200);
  expect(page.headers.get("cache-control")).toBe("no-cache");
  const policy = page.headers.get("content-security-policy");
  expect(policy).toContain("default-src 'none'");
  expect(policy).toContain("frame-ancestors 'none'");
  expect(policy).not.toMatch(/script-src[^;]*'unsafe-(inline|eval)'|https?:|\*/);
});

it("serves every file that the page names, to be cached for good", async () => {
  const html = await (await get("/")).text();
  const types = new Set<string | null>();
  for (const [, path] of html.matchAll(/(?:src|href)="(\/assets\/[^"]+)"/g)) {
    const file = await get(path as string);
    expect(file.headers.get("cache-control")).toContain("immutable");
    expect(await file.text()).not.toBe("");
    types.add(file.headers.get("content-type"));
  }
  expect([...types].sort()).toEqual(["text/css; charset=utf-8", "text/javascript; charset=utf-8"]);
});

it("answers 404 for the file of another build", async () => {
  expect((await get("/assets/main-00000000.js")).status).toBe(404);
});
