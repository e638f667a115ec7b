import { expect, it } from "vitest";
import { sha256Hex } from "#sha256";
import { upgradeHeaders } from "../../../src/protocol/objects.ts";
import { outcome } from "../fleet/support.ts";
import { Rig } from "./rig.ts";

// The boot can change between these two checks. Through the Worker, either would hide the loss of the other.

it("has the Sandbox refuse another boot's session link", async () => {
  const { sandbox, session } = await Rig.started();
  const credential = { tokenHash: sha256Hex(sandbox.sidecarToken), bootId: "another" };
  const admission = await sandbox.stub.admitSessionLink(credential, session.sessionId);
  expect(admission).toMatchObject({ error: { code: "CONFLICT" } });
});

it("has the Session refuse another boot's link, and keep its own", async () => {
  const { sandbox, session, stub } = await Rig.started();
  const address = { ...sandbox.address, sessionId: session.sessionId };
  const headers = upgradeHeaders({ kind: "link", address, bootId: "another" });
  expect(await outcome(stub.fetch("http://session/", { headers }))).toBe("409 CONFLICT");
  expect(await session.prompt(session.promptRequest("ls"))).toMatchObject({ status: "accepted" });
});
