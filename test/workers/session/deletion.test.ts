import { expect, it } from "vitest";
import { refusalOf } from "../../support/wire.ts";
import { ok } from "../fleet/support.ts";
import { Rig } from "./rig.ts";

it("refuses a start that was waiting for its link when the sandbox was deleted, and the link too", async () => {
  const { session, sidecar, sandbox } = await Rig.started();
  await session.stop();
  sidecar.reachable = false;
  sidecar.cut();
  const waiting = refusalOf(session.call("POST", "", session.startRequest({}, "exec-2")));
  await session.status();

  await ok(sandbox.call("DELETE", ""));
  await expect(sidecar.dial()).rejects.toThrow();
  expect(await waiting).toBe("404 NOT_FOUND");
  expect(await refusalOf(session.call("POST", "", session.startRequest({}, "exec-3")))).toBe("404 NOT_FOUND");
  expect(sidecar.count("start")).toBe(1);
});
