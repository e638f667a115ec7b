import { env } from "cloudflare:workers";
import { describe, expect, it } from "vitest";
import { sha256Hex } from "#sha256";
import { sandboxStub, sessionStub } from "../../../src/durable/env.ts";
import { ROOT_ID } from "../../../src/protocol/credentials.ts";
import { StartRequest } from "../../../src/protocol/interactive.ts";
import { upgradeHeaders } from "../../../src/protocol/objects.ts";
import { unwrap } from "../../../src/protocol/result.ts";
import vectors from "../../fixtures/vectors.json";
import { refusalOf } from "../../support/wire.ts";
import { messageOf, TestSandbox } from "../fleet/support.ts";
import { Rig } from "./rig.ts";

/** The vectors' sandbox. Its id is not of the form that a sidecar token can name, so it links past the Worker. */
class VectorSandbox extends TestSandbox {
  override dial(bootId = "", _token?: string, path?: string): Promise<Response> {
    const address = { ...this.address, sessionId: vectors.ref.run.sessionId };
    if (path)
      return sessionStub(env, address).fetch("http://session/", {
        headers: upgradeHeaders({ kind: "link", address, bootId }),
      });
    return this.stub.fetch("http://sandbox/", {
      headers: upgradeHeaders({ kind: "link", tokenHash: sha256Hex(this.sidecarToken), bootId }),
    });
  }
}

it("takes the vectors' requests as they stand", async () => {
  const address = { accountId: ROOT_ID, sandboxId: vectors.ref.run.environmentId };
  const stub = sandboxStub(env, address);
  await stub.adopt({ address, by: {}, createdAt: new Date().toISOString(), joined: false }, []);
  const created = { id: address.sandboxId, sidecarToken: unwrap(await stub.firstToken()) };
  const sandbox = new VectorSandbox({ id: ROOT_ID, apiKey: env.BATON_ROOT_KEY }, created);
  const rig = new Rig(sandbox, false, vectors.ref.run.sessionId);
  await rig.boot();
  const { session } = rig;
  for (const start of vectors.starts) {
    expect((await session.start(StartRequest.parse(start))).ref.run).toEqual(start.run);
    await session.stop();
  }
  // Their shapes and digests pass. Their ref is of an incarnation that this gateway never made.
  expect(await refusalOf(session.call("POST", "/control", vectors.claim))).toBe("409 STALE_STATE");
  expect(await refusalOf(session.call("POST", "/prompt", vectors.prompt))).toBe("409 STALE_STATE");
  expect(await refusalOf(session.call("DELETE", "", vectors.stop))).toBe("409 STALE_STATE");
});

describe("bad requests", () => {
  it("names the field at fault, and changes nothing", async () => {
    const { session, sidecar } = await Rig.started();
    const [start, prompt, claim] = [
      session.startRequest({}, "exec-2"),
      session.promptRequest("ls"),
      session.claimRequest(1),
    ];
    const elsewhere = { ...session.ref, run: { ...session.ref.run, sessionId: "other" } };
    const cases: [path: string, body: unknown, named: string][] = [
      ["", { ...start, cols: 100 }, "run.requestDigest"],
      ["", { ...start, run: { ...start.run, runId: "mine" } }, "run.runId"],
      ["", { ...start, run: { ...start.run, environmentId: "sbx_other" } }, "run.environmentId"],
      ["", { ...start, profile: { harness: "codex" } }, "requestedProfileDigest"],
      ["", session.startRequest({ profile: { harness: "cli-base", colour: "red" } as never }), "colour"],
      ["", session.startRequest({ cols: 4097 }), "cols"],
      [
        "",
        session.startRequest({ profile: { harness: "cli-base", metadata: JSON.parse('{"__proto__":1}') } }),
        "__proto__",
      ],
      ["/prompt", { ...prompt, prompt: "rm" }, "requestDigest"],
      ["/prompt", { ...prompt, prompt: "\ud800" }, "well-formed"],
      ["/prompt", session.promptRequest("x".repeat(16_385)), "prompt"],
      ["/prompt", { ...prompt, extra: 1 }, "extra"],
      ["/control", { ...claim, holderId: "third" }, "requestDigest"],
      ["/control", session.claimRequest(1, " padded"), "holderId"],
      ["/control?leaseSeconds=0", claim, "leaseSeconds"],
      ["/control/release", { ref: elsewhere, control: session.control }, "ref.run.sessionId"],
    ];
    for (const [path, body, named] of cases) {
      expect(await refusalOf(session.call("POST", path, body)), named).toBe("400 VALIDATION_ERROR");
      expect(await messageOf(session.call("POST", path, body))).toContain(named);
    }
    expect((await session.validate()).status).toBe(200);
    expect(sidecar.actions).toHaveLength(1);
  });

  it("keeps the plain terminal's routes away from an interactive session", async () => {
    const rig = await Rig.started();
    const path = `/terminals/${rig.session.sessionId}`;
    const answers = [
      rig.call("POST", `${path}/input`, { data: "x" }),
      rig.call("PATCH", path, { cols: 10, rows: 10 }),
      rig.call("DELETE", path),
      rig.call("POST", "/terminals", {}, await rig.token()),
    ];
    for (const answer of answers) expect(await refusalOf(answer)).toBe("409 INVALID_STATE");
    expect(rig.sidecar.actions).toHaveLength(1);
  });
});

it.each([
  ["text that is not JSON", "{"],
  ["an unknown message", '{"type":"gift"}'],
  ["a second hello", '{"type":"hello","attempts":[]}'],
  ["a short binary frame", new Uint8Array([1, 0])],
  ["an oversize output frame", Uint8Array.from({ length: 70_000 }, (_, index) => (index === 0 ? 1 : 0))],
])("drops only the link of a sidecar that sends %s", async (_, message) => {
  const { session, sidecar } = await Rig.started();
  const link = await sidecar.dial();
  const closed = new Promise((resolve) => link.addEventListener("close", resolve));
  link.send(message);
  await closed;
  await sidecar.dial();
  expect((await session.prompt(session.promptRequest("ls"))).status).toBe("accepted");
});
