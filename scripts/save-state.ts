// `sh scripts/with-tools node scripts/save-state.ts`, once for each release: saves a small gateway's and sidecar's state,
// which every later release must open. Its secrets are made for it, and open nothing else.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { homedir, hostname, tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { Baton } from "../src/client/index.ts";
import type { CreatedKey } from "../src/protocol/credentials.ts";
import type { EventPage } from "../src/protocol/events.ts";
import { readFiles, SAVED_START, SAVED_STATES, SAVED_VARIABLES, type SavedState } from "../test/support/saved-state.ts";
import { okJson, startGateway } from "../test/support/stack.ts";
import { buildAll } from "./bundles.ts";

await buildAll();
await using gateway = await startGateway();
const baton = new Baton({ url: gateway.url, apiKey: gateway.apiKey });
const { id, sidecarToken } = await gateway.createSandbox({ name: "saved", env: SAVED_VARIABLES });
// Sessions store their folder, so it is one that every machine has.
const sidecar = await gateway.startSidecar({ sandbox: { id, sidecarToken }, args: ["--workspace", "/usr"] });
const sandbox = baton.sandbox(id);

const session = await sandbox.start(SAVED_START);
await session.claim();
await session.prompt("true");
await session.stop();
await (await sandbox.runs.dispatch("echo once", { harness: "cli-base", executionId: "first-run" })).result();
await okJson(gateway.fetch(`/v1/sandboxes/${id}/sidecar-token`, { json: {} }));
const newKey = (): Promise<CreatedKey> => okJson(gateway.fetch("/v1/keys", { json: { name: "saved" } }));
const [live, revoked] = [await newKey(), await newKey()];
await okJson(gateway.fetch(`/v1/keys/${revoked.id}`, { method: "DELETE" }));
const deleted = await gateway.createSandbox();
await baton.sandbox(deleted.id).delete();
const { filesystemIncarnationId } = await sandbox.info();
const { cursor } = await okJson<EventPage>(gateway.fetch(`/v1/sandboxes/${id}/events?since=now`));
await sidecar.kill("SIGTERM");
await gateway.kill();

const state: SavedState = {
  // The rest is written anew at each start, or is SQLite's shared memory.
  gateway: readFiles(gateway.stateDir, /^secrets\.json$|^objects\/.*(?<!-shm)$/),
  sidecar: readFiles(sidecar.stateDir, /./),
  sandbox: { id, sidecarToken },
  deletedSandboxId: deleted.id,
  filesystemIncarnationId,
  keys: { live: live.apiKey, revoked: revoked.apiKey },
  session: session.save(),
  eventCursor: cursor,
};

const json = JSON.stringify(state);
const contents = Object.values({ ...state.gateway, ...state.sidecar }).map((file) => Buffer.from(file, "base64"));
const text = [JSON.stringify(state.session), ...contents.map((content) => content.toString("latin1"))].join("\n");
// A short host name is bound to occur inside some random id, so it counts only as a word.
const leak = [`${tmpdir()}/`, `${homedir()}/`, process.cwd()].find((folder) => text.includes(folder));
const host = new RegExp(`[\\s"@/]${hostname()}[\\s":/]`).exec(text)?.[0];
if (leak ?? host) throw new Error(`The state names this machine's ${leak ?? host}, and was not saved.`);
const { version } = JSON.parse(readFileSync("package.json", "utf8"));
const path = join(SAVED_STATES, `${version}.json.gz`);
mkdirSync(SAVED_STATES, { recursive: true });
writeFileSync(path, gzipSync(json, { level: 9 }));
console.log(`Saved ${contents.length} files in ${path}.`);
