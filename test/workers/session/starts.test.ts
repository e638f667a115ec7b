import { describe, expect, it } from "vitest";
import { refusalOf } from "../../support/wire.ts";
import { EVICTIONS, Rig } from "./rig.ts";

describe.each(EVICTIONS)("starts, %s", (_, evicting) => {
  it("launches one process for 50 copies of one start", async () => {
    const { session, sidecar } = await Rig.create(evicting, "review/ü 1%2F");
    const answers = await Promise.all(Array.from({ length: 50 }, () => session.start()));
    expect(sidecar.count("start")).toBe(1);
    for (const answer of answers) expect(answer).toEqual(answers[0]);
    expect(answers[0]).toMatchObject({
      control: { generation: 1 },
      streamUrl: "/terminals/review%2F%C3%BC%201%252F/ws",
    });
  });

  it("gives the same ref and the launch claim for ever", async () => {
    const { session, sidecar } = await Rig.create(evicting);
    const first = await session.start();
    const second = await session.takeOver(1);
    expect(await session.start()).toEqual(first);
    await session.stop(session.stopRequest(second));
    await session.start(session.startRequest({}, "exec-2"));
    expect(await session.start()).toMatchObject({
      state: "exited",
      reason: "stopped",
      ref: first.ref,
      control: first.control,
    });
    expect(sidecar.count("start")).toBe(2);
  });

  it("refuses another run while the process lives, and makes a new incarnation after it", async () => {
    const { session, sidecar } = await Rig.started(evicting);
    const { ref, control } = session;
    const [oldPrompt, oldStop, next] = [
      session.promptRequest("ls"),
      session.stopRequest(),
      session.startRequest({}, "exec-2"),
    ];
    expect(await refusalOf(session.call("POST", "", next))).toBe("409 CONFLICT");
    sidecar.exit({ reason: "exited", exitCode: 3 });
    await expect.poll(() => session.status()).toMatchObject({ state: "exited", exitCode: 3 });
    expect(await refusalOf(session.call("POST", "/control", session.claimRequest(1)))).toBe("409 INVALID_STATE");

    expect((await session.start(next)).control.generation).toBe(control.generation + 1);
    expect(await session.status(`?incarnationId=${ref.incarnationId}`)).toMatchObject({ state: "exited", ref });
    expect(await refusalOf(session.call("GET", `?incarnationId=${crypto.randomUUID()}`))).toBe("404 NOT_FOUND");
    expect(await refusalOf(session.call("POST", "/prompt", oldPrompt))).toBe("409 STALE_STATE");
    expect(await refusalOf(session.call("DELETE", "", oldStop))).toBe("409 STALE_STATE");
    expect(await refusalOf(session.call("DELETE", "/lifecycle", { ref }))).toBe("409 STALE_STATE");
    expect(sidecar.actions.map(({ kind }) => kind)).toEqual(["start", "start"]);
  });

  it("leaves no trace of a start that the sidecar refused", async () => {
    const rig = await Rig.create(evicting);
    const { session, sidecar } = rig;
    sidecar.refusal = { ok: false, error: { code: "UNSUPPORTED", message: "No such agent." } };
    expect(await refusalOf(session.call("POST", "", session.startRequest()))).toBe("501 UNSUPPORTED");
    expect(await refusalOf(session.call("GET", ""))).toBe("404 NOT_FOUND");
    expect(await (await rig.call("GET", "/terminals")).json()).toEqual({ success: true, data: [] });
    sidecar.refusal = undefined;
    expect((await session.start()).control.generation).toBe(1);
  });

  it("reports a process as lost once its sidecar is another boot, and never launches it again", async () => {
    const rig = await Rig.started(evicting);
    await rig.sidecar.die();
    await rig.step();
    await rig.boot();
    await expect.poll(() => rig.session.status()).toMatchObject({ state: "exited", reason: "lost" });
    expect(await rig.session.start()).toMatchObject({ state: "exited", reason: "lost" });
    expect(rig.sidecar.actions).toEqual([]);
  });
});

it("asks the sidecar for a recording when the start does", async () => {
  const { session, sidecar } = await Rig.create();
  expect((await session.call("POST", "?record=true", session.startRequest())).status).toBe(200);
  expect(sidecar.actions).toMatchObject([{ kind: "start", record: true }]);
});

describe("a start that is cut off", () => {
  it("is not sent again when the object crashes before the outcome", async () => {
    const rig = await Rig.create();
    const { session, sidecar } = rig;
    sidecar.mode = "hold";
    const first = session.call("POST", "", session.startRequest());
    await sidecar.received("start");
    await rig.crash();
    sidecar.answer();
    await first;
    expect((await session.start()).state).toBe("running");
    expect(sidecar.count("start")).toBe(1);
  });

  it("is gone for good, and blocks nothing, when the sidecar dies with it", async () => {
    const rig = await Rig.create();
    const { session, sidecar } = rig;
    sidecar.mode = "hold";
    const first = session.call("POST", "", session.startRequest());
    await sidecar.received("start");
    await sidecar.die();
    await rig.boot();
    expect(await refusalOf(first)).toBe("410 EXPIRED");
    expect(await refusalOf(session.call("POST", "", session.startRequest()))).toBe("410 EXPIRED");
    expect(rig.sidecar.actions).toEqual([]);
    expect((await session.start(session.startRequest({}, "exec-2"))).state).toBe("running");
  });
});
