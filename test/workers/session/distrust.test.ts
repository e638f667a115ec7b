import { describe, expect, it } from "vitest";
import { digest } from "../../../src/protocol/digest.ts";
import vectors from "../../fixtures/vectors.json";
import { refusalOf } from "../../support/wire.ts";
import { EVICTIONS, Rig } from "./rig.ts";

describe.each(EVICTIONS)("a session, %s", (_, evicting) => {
  it("fences a new link against a claim that was released while there was none", async () => {
    const { session, sidecar } = await Rig.started(evicting);
    await expect.poll(() => sidecar.last("fence")).toMatchObject({ generation: 1, open: true });
    sidecar.reachable = false;
    sidecar.cut();
    await session.release();
    await sidecar.dial();
    await expect.poll(() => sidecar.last("fence")).toMatchObject({ generation: 1, open: false });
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
