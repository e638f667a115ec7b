import * as z from "zod";
import { Count, Environment, Identifier, Text, Time } from "./fields.ts";
import { Backend } from "./sandbox-link.ts";
import { newId } from "./secret-format.ts";

export const LocationHint = z.enum(["wnam", "enam", "sam", "weur", "eeur", "apac", "oc", "afr", "me"]);
export type LocationHint = z.infer<typeof LocationHint>;

/** A sandbox's id ends in its hint, so that its sessions are placed beside it with no look-up. */
export const newSandboxId = (hint?: LocationHint): string => newId("sbx") + (hint ? `-${hint}` : "");

export const locationHintOf = (sandboxId: string): LocationHint | undefined =>
  LocationHint.options.find((hint) => sandboxId.endsWith(`-${hint}`));

export const runtimePath = (sandboxId: string): string => `/v1/sandboxes/${encodeURIComponent(sandboxId)}/runtime`;
export const sidecarProxyPath = (sandboxId: string): string => `/v1/sidecar-proxy/${encodeURIComponent(sandboxId)}`;

const METADATA_MAX_CHARS = 16_384;
const Metadata = z.record(z.string(), z.json()).refine((value) => JSON.stringify(value).length <= METADATA_MAX_CHARS, {
  error: `must be at most ${METADATA_MAX_CHARS} characters as JSON`,
});

const ENVIRONMENT_MAX_CHARS = 65_536;
const StoredEnvironment = Environment.refine((env) => JSON.stringify(env).length <= ENVIRONMENT_MAX_CHARS, {
  error: `must be at most ${ENVIRONMENT_MAX_CHARS} characters as JSON`,
});

/** Other provisioning fields are ignored: Baton does not create machines. */
export const CreateSandboxRequest = z.object({
  name: Text.optional(),
  metadata: Metadata.optional(),
  idempotencyKey: Identifier.optional(),
  env: StoredEnvironment.optional(),
  locationHint: LocationHint.optional(),
  egressPolicy: z
    .never({ error: "cannot be enforced by the gateway. Restrict the machine's network, and leave this out." })
    .optional(),
});
export type CreateSandboxRequest = z.infer<typeof CreateSandboxRequest>;

export const SandboxStatus = z.enum(["pending", "running", "stopped"]);
export type SandboxStatus = z.infer<typeof SandboxStatus>;

export const SandboxInfo = z.object({
  id: Identifier,
  name: Text.optional(),
  metadata: Metadata.optional(),
  createdAt: Time,
  status: SandboxStatus,
  capabilities: z.array(z.string()),
  filesystemIncarnationId: z.uuid().optional(),
  filesystemIncarnationProvenance: z.enum(["fresh", "restored", "unknown"]),
  filesystemIncarnationReadiness: z.enum(["ready", "transitioning"]),
  sidecarVersion: Identifier.optional(),
  offlineSince: Time.optional(),
  /** It enrolled itself with a join token, and is removed if it stays offline. */
  joined: z.boolean(),
  paused: z.boolean(),
  draining: z.boolean(),
});
export type SandboxInfo = z.infer<typeof SandboxInfo>;

export const Connection = z.object({ runtimeUrl: z.url(), authToken: z.string(), authTokenExpiresAt: Time });
export const ConnectedSandbox = SandboxInfo.extend({ connection: Connection });
export type ConnectedSandbox = z.infer<typeof ConnectedSandbox>;

export const CreatedSandbox = ConnectedSandbox.extend({
  createReceipt: z.object({ outcome: z.enum(["created", "idempotent_replay"]), idempotencyKeyApplied: z.boolean() }),
  /** Left out of a replay once the token was rotated. */
  sidecarToken: z.string().optional(),
});
export type CreatedSandbox = z.infer<typeof CreatedSandbox>;

export const PageLimit = z.coerce.number().int().min(1).max(1000).default(100);

export const SandboxQuery = z.object({
  status: Identifier.optional(),
  limit: PageLimit,
  offset: z.coerce.number().int().min(0).default(0),
});
export type SandboxQuery = z.infer<typeof SandboxQuery>;

export const SandboxList = z.object({ sandboxes: z.array(SandboxInfo), total: Count });
export type SandboxList = z.infer<typeof SandboxList>;

export const PauseRequest = z.strictObject({ paused: z.boolean() });

export const EnvironmentRequest = z.strictObject({ env: StoredEnvironment, sessionId: Identifier.optional() });
export type EnvironmentRequest = z.infer<typeof EnvironmentRequest>;
export const EnvironmentAnswer = z.object({ names: z.array(z.string()) });
export type EnvironmentAnswer = z.infer<typeof EnvironmentAnswer>;

export const BackendList = z.object({ backends: z.array(Backend), timestamp: Time });
export type BackendList = z.infer<typeof BackendList>;

export const Scope = z.enum(["session-runtime", "read-only", "session", "project"]);
export type Scope = z.infer<typeof Scope>;

const TokenAccess = z.enum(["read-only", "terminal"]);

export const TokenRequest = z
  .object({
    scope: Scope,
    sessionId: Identifier.optional(),
    runtimeSessionId: Identifier.optional(),
    ttlMinutes: z.number().optional(),
    access: TokenAccess.optional(),
    subject: Identifier.optional(),
    guard: z.boolean().optional(),
  })
  .refine(({ scope, sessionId }) => sessionId !== undefined || !scope.startsWith("session"), {
    path: ["sessionId"],
    error: "is required for this scope",
  })
  .refine(({ scope, runtimeSessionId }) => runtimeSessionId !== undefined || scope !== "session", {
    path: ["runtimeSessionId"],
    error: "is required for this scope",
  })
  .refine(({ scope, access }) => access !== "terminal" || scope === "session-runtime", {
    path: ["access"],
    error: 'can be "terminal" only with the scope "session-runtime"',
  });
export type TokenRequest = z.infer<typeof TokenRequest>;

export const MintedToken = z.object({
  token: z.string(),
  tokenId: z.string(),
  /** In Unix seconds. */
  expiresAt: Count,
  runtimeUrl: z.url(),
  sidecarProxyUrl: z.url(),
  scope: Scope,
  access: TokenAccess.optional(),
});
export type MintedToken = z.infer<typeof MintedToken>;
