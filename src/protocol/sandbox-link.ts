import * as z from "zod";
import { Identifier, Text } from "./fields.ts";

// A sidecar dials with `Authorization: Bearer <sidecar token>` and these two headers. A refusal is an HTTP error:
// 401 (the token is no good), 404 (the sandbox is deleted), 409 (another sidecar still answers, or a session link came
// before the sandbox link: try again), 410 (this boot was superseded) or 426 (upgrade the sidecar).
export const LINK_VERSION = 1;
export const LINK_VERSION_HEADER = "x-baton-link-version";
export const BOOT_ID_HEADER = "x-baton-boot-id";

export const SANDBOX_LINK_PATH = "/v1/links/sandbox";
export const sessionLinkPath = (sessionId: string): string => `/v1/links/sessions/${encodeURIComponent(sessionId)}`;

/** POST with `Authorization: Bearer <join token>`. The same `enrolmentId` gives the same sandbox. */
export const JOIN_PATH = "/v1/links/join";
export const JoinRequest = z.object({ enrolmentId: z.uuid(), name: Text.optional() });
export const JoinAnswer = z.object({ sandboxId: Identifier, sidecarToken: z.string() });

export const Backend = z.object({
  type: Identifier,
  name: Text,
  description: Text,
  capabilities: z.object({ interactions: z.array(Identifier).max(16) }),
});
export type Backend = z.infer<typeof Backend>;

// These are the text messages of a sandbox link. Its binary messages are the HTTP tunnel.

export const SandboxUp = z.discriminatedUnion("type", [
  z.object({
    type: z.literal("hello"),
    sidecarVersion: Identifier,
    filesystemIncarnationId: z.uuid(),
    filesystemIncarnationProvenance: z.enum(["fresh", "restored", "unknown"]),
    draining: z.boolean(),
  }),
  /** After `hello`, once the sidecar has looked for agents. */
  z.object({ type: z.literal("backends"), backends: z.array(Backend).max(64) }),
  z.object({ type: z.literal("alive") }),
  z.object({ type: z.literal("draining") }),
  z.object({ type: z.literal("token-saved") }),
]);
export type SandboxUp = z.infer<typeof SandboxUp>;

export const SandboxDown = z.discriminatedUnion("type", [
  z.object({ type: z.literal("welcome"), sandboxId: Identifier }),
  /** Open a link to this session, now, even if a redial is waiting. */
  z.object({ type: z.literal("dial"), sessionId: Identifier }),
  /** Answered with `alive`. */
  z.object({ type: z.literal("probe") }),
  z.object({ type: z.literal("drain") }),
  /** Save this token, dial with it from now on, and answer `token-saved`. */
  z.object({ type: z.literal("token"), token: z.string() }),
]);
export type SandboxDown = z.infer<typeof SandboxDown>;
