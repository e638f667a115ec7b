import { callAccount, callSandbox, sandboxStub, sessionStub } from "../../durable/env.ts";
import type { SidecarCredential } from "../../durable/sandbox/link.ts";
import type { SandboxUpgrade } from "../../durable/sandbox/sandbox.ts";
import { BatonError } from "../../protocol/errors.ts";
import { Identifier, isoTime } from "../../protocol/fields.ts";
import { type SandboxAddress, type SessionUpgrade, upgradeHeaders } from "../../protocol/objects.ts";
import { parse } from "../../protocol/parse.ts";
import {
  BOOT_ID_HEADER,
  JOIN_PATH,
  JoinAnswer,
  JoinRequest,
  LINK_VERSION,
  LINK_VERSION_HEADER,
  SANDBOX_LINK_PATH,
} from "../../protocol/sandbox-link.ts";
import { newSandboxId } from "../../protocol/sandboxes.ts";
import { presentedSecret } from "../credentials.ts";
import { type Route, type RouteContext, route } from "../route.ts";

const BootId = Identifier.max(64);

function dialler(context: Pick<RouteContext, "env" | "request">): {
  address: SandboxAddress;
  credential: SidecarCredential;
} {
  const { headers } = context.request;
  const { accountId, sandboxId, hash } = presentedSecret(context, "sidecar");
  const version = Number(headers.get(LINK_VERSION_HEADER));
  if (version !== LINK_VERSION) {
    const older = version > LINK_VERSION ? "gateway" : "sidecar";
    throw new BatonError("UPGRADE_REQUIRED", `This gateway speaks link version ${LINK_VERSION}. Upgrade the ${older}.`);
  }
  const bootId = parse(BootId, headers.get(BOOT_ID_HEADER), BOOT_ID_HEADER);
  return { address: { accountId, sandboxId }, credential: { tokenHash: hash, bootId } };
}

export const linkRoutes: Route[] = [
  route({
    method: "GET",
    path: SANDBOX_LINK_PATH,
    right: "open",
    summary: "A sidecar's link to its sandbox",
    socket: "only",
    handle(context) {
      const { address, credential } = dialler(context);
      const headers = upgradeHeaders({ kind: "link", ...credential } satisfies SandboxUpgrade);
      return sandboxStub(context.env, address).fetch("http://sandbox/", { headers });
    },
  }),
  route({
    method: "GET",
    path: "/v1/links/sessions/:sessionId",
    right: "open",
    summary: "A sidecar's link to one session",
    socket: "only",
    async handle(context) {
      const { env, params } = context;
      const { address: sandboxAddress, credential } = dialler(context);
      const address = { ...sandboxAddress, sessionId: params.sessionId };
      const admit = (): Promise<void> =>
        callSandbox(env, address, (sandbox) => sandbox.admitSessionLink(credential, address.sessionId));
      await admit();
      const headers = upgradeHeaders({ kind: "link", address, bootId: credential.bootId } satisfies SessionUpgrade);
      const response = await sessionStub(env, address).fetch("http://session/", { headers });
      // A cut of the token may have reached the Session just ahead of this link, and so have missed it.
      await admit().catch((error: unknown) => {
        response.webSocket?.accept();
        response.webSocket?.close(1008, "not admitted");
        throw error;
      });
      return response;
    },
  }),
  route({
    method: "POST",
    path: JOIN_PATH,
    right: "open",
    summary: "Enrol a machine, with a join token as the bearer",
    body: JoinRequest,
    answer: JoinAnswer,
    status: 201,
    async handle(context) {
      const { env, body } = context;
      const { accountId, id, hash } = presentedSecret(context, "join");
      const address = { accountId, sandboxId: newSandboxId() };
      const seed = { address, name: body.name, createdAt: isoTime(Date.now()), joined: true, by: { keyId: id } };
      const repeat = { key: `${id}:${body.enrolmentId}`, digest: "" };
      const sandboxId = await callAccount(env, accountId, (account) => account.join(id, hash, seed, repeat));
      const sidecarToken = await callSandbox(env, { accountId, sandboxId }, (sandbox) => sandbox.firstToken());
      if (sidecarToken === undefined) {
        throw new BatonError(
          "CONFLICT",
          "This machine enrolled before, and its token was rotated since. Use the new one.",
        );
      }
      return { sandboxId, sidecarToken };
    },
  }),
];
