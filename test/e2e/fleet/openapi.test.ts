import { expect, it } from "vitest";
import * as z from "zod";
import { Baton } from "../../../src/client/index.ts";
import { okJson, startStack } from "../../support/stack.ts";

type Answer = { $ref?: string; content?: { "application/json"?: { schema: object } } };
type Document = {
  paths: Record<string, Record<string, { responses: Record<string, Answer> }>>;
  components: { schemas: Record<string, object>; responses: { Error: Answer } };
};

/** Checks an answer against the document alone. Gives the operation's name, or throws. */
function check({ paths, components }: Document, method: string, path: string, status: number, body: unknown): string {
  const matches = (template: string): boolean => new RegExp(`^${template.replace(/{\w+}/g, "[^/]+")}$`).test(path);
  const template = Object.keys(paths).find((candidate) => matches(candidate) && paths[candidate]?.[method]);
  const answer = status >= 400 ? components.responses.Error : paths[template ?? ""]?.[method]?.responses[status];
  const schema = answer?.content?.["application/json"]?.schema;
  if (!schema) throw new Error(`${method} ${path} has no documented JSON answer with status ${status}.`);
  const standalone = JSON.stringify({ ...schema, $defs: components.schemas }).replaceAll(
    "#/components/schemas/",
    "#/$defs/",
  );
  const { error } = z.fromJSONSchema(JSON.parse(standalone)).safeParse(body);
  if (error) throw new Error(`${method} ${template}: ${z.prettifyError(error)}`);
  return `${method} ${template}`;
}

it("describes the answers that the gateway really gives", async () => {
  await using stack = await startStack();
  const { url, apiKey } = stack.gateway;
  const document = await okJson<Document>(stack.gateway.fetch("/v1/openapi.json", { token: null }));
  const answers: Parameters<typeof check>[] = [];
  const recording: typeof fetch = async (target, init) => {
    const response = await fetch(target, init);
    const path = new URL(String(target)).pathname;
    answers.push([document, String(init?.method).toLowerCase(), path, response.status, await response.clone().json()]);
    return response;
  };
  const baton = new Baton({ url, apiKey, fetch: recording });
  const { fleet } = baton;
  const sandbox = baton.sandbox(stack.sidecar.sandboxId);

  const session = await sandbox.start({ harness: "cli-base" });
  const claim = await session.claim();
  await claim.prompt("true");
  await claim.isValid();
  await session.status();
  await session.agent();
  await claim.release();
  await claim.stop();
  await session.terminate();
  const terminal = await sandbox.createTerminal();
  await terminal.input("true\r");
  await terminal.resize({ cols: 90, rows: 30 });
  await Promise.all([terminal.info(), terminal.output(), terminal.screen(), sandbox.listTerminals()]);
  await (await terminal.share({ access: "watch" })).revoke();
  await terminal.delete();
  await sandbox.runtime.json("POST", "/files/write", { json: { path: "a.txt", content: "a" } });
  await sandbox.runtime.json("POST", "/files/read", { json: { path: "a.txt" } });
  await sandbox.runtime.json("POST", "/terminals/commands", { json: { command: "true" } });
  await sandbox.runtime.json("POST", "/process/spawn", { json: { executable: "true" } });
  for (const path of ["/capabilities", "/health", "/metrics/json", "/files/tree", "/process"])
    await sandbox.runtime.json("GET", path);
  await Promise.all([
    sandbox.info(),
    sandbox.mintToken({ scope: "project" }),
    sandbox.admin.events.page(),
    sandbox.admin.listGrants(),
  ]);
  await Promise.all([sandbox.admin.setEnv({}), sandbox.admin.setPaused(false), sandbox.admin.revoke({ all: true })]);
  await Promise.all([
    fleet.sessions(),
    fleet.backends(),
    fleet.events.page(),
    fleet.revoke({ all: true }),
    baton.listSandboxes(),
  ]);
  await fleet.revokeKey((await fleet.createKey("k")).id);
  await fleet.revokeJoinToken((await fleet.createJoinToken({ name: "j" })).id);
  await Promise.all([fleet.createAccount("a"), fleet.listAccounts(), fleet.listKeys(), fleet.listJoinTokens()]);
  await Promise.all([sandbox.admin.rotateSidecarToken(), sandbox.admin.drain()]);
  const spare = baton.sandbox((await baton.createSandbox({ metadata: { nested: [{ deep: 1 }] } })).id);
  await spare.delete();
  await expect(spare.info()).rejects.toMatchObject({ code: "NOT_FOUND" });

  expect(new Set(answers.map((answer) => check(...answer))).size).toBeGreaterThan(45);
  expect(() => check(document, "get", "/v1/keys", 200, { keys: [], extra: 1 })).toThrow("extra");
  expect(() => check(document, "get", "/v1/keys", 200, { keys: [{}] })).toThrow("id");
});
