import { describe, expect, it } from "vitest";
import { digest } from "../../../src/protocol/digest.ts";
import vectors from "../../fixtures/vectors.json";
import { refusalOf } from "../../support/wire.ts";
import { EVICTIONS, Rig } from "./rig.ts";

describe.each(EVICTIONS)("what is stale or another's, %s", (_, evicting) => {
  it("refuses a superseded holder's stop", async () => {
    const { session, sidecar } = await Rig.started(evicting);
    await session.takeOver(1);
    expect(await refusalOf(session.call("DELETE", "", session.stopRequest()))).toBe("409 STALE_STATE");
    expect(sidecar.count("stop")).toBe(0);
  });

  it("fences a new link against a claim that was released while there was none", async () => {
    const { session, sidecar } = await Rig.started(evicting);
    await expect.poll(() => sidecar.last("fence")).toMatchObject({ generation: 1, open: true });
    sidecar.reachable = false;
    sidecar.cut();
    await session.release();
    await sidecar.dial();
    await expect.poll(() => sidecar.last("fence")).toMatchObject({ generation: 1, open: false });
  });

  it("replays a claim to no other token when neither has a subject", async () => {
    const rig = await Rig.started(evicting);
    const [own, other] = [await rig.token(), await rig.token()];
    const request = rig.session.claimRequest(1);
    const { control } = await rig.session.claim(request, own);
    expect(await refusalOf(rig.session.call("POST", "/control", request, other))).toBe("403 FORBIDDEN");
    expect(await rig.session.claim(request, own)).toMatchObject({ status: "replayed", control });
  });
});

it.each(["is for another run", "was changed after its digest"])(
  "stops a process that comes with a receipt that %s, and gives no ref",
  async (fault) => {
    const { session, sidecar } = await Rig.create();
    sidecar.mode = "hold";
    const request = session.startRequest();
    const answer = refusalOf(session.call("POST", "", request));
    await sidecar.received("start");

    const { digest: _, ...foreign } = vectors.ref.preparationReceipt;
    const fields = fault === "is for another run" ? foreign : { ...foreign, requestDigest: request.run.requestDigest };
    const receipt = { ...fields, digest: digest(foreign) };
    const value = { cols: 80, rows: 24, shell: "/bin/sh", cwd: "/work", receipt };
    sidecar.send({ type: "outcome", attempt: sidecar.last("attempt")?.attempt ?? 0, outcome: { ok: true, value } });
    expect(await answer).toBe("410 EXPIRED");
    await sidecar.received("stop");
  },
);
