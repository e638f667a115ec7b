import * as z from "zod";
import { Failure } from "./errors.ts";
import { Count, Environment, Identifier, LeaseSeconds, Size, SystemText } from "./fields.ts";
import { AgentState, Control, Exit } from "./interactive.ts";
import { DAY_MS, INPUT_MAX_CHARS } from "./limits.ts";

export * from "./terminal-socket.ts";

/** Takes the claim. It is on the ledger, so sending it again after a drop never takes the claim a second time. */
export const Take = z.object({
  operationId: Identifier,
  holderId: Identifier,
  leaseSeconds: LeaseSeconds.optional(),
  /** Without it the claim is taken from whoever has it. */
  expectedGeneration: Count.optional(),
});
export type Take = z.infer<typeof Take>;

/** One typist across any number of sockets: a random id, and the last `seq` that it knows was taken. */
export const Writer = z.object({ id: z.int().min(1), typed: Count });
export type Writer = z.infer<typeof Writer>;

export const InitFrame = Size.extend({
  type: z.literal("init"),
  connectionId: z.string().optional(),
  sessionId: z.string().optional(),
  command: SystemText.optional(),
  cwd: SystemText.optional(),
  env: Environment.optional(),
  incarnationId: z.uuid().optional(),
  control: Control.optional(),
  // The rest is baton.v1.
  /** Watch only. Beside `control`, watch if that claim is no longer valid. */
  observe: z.boolean().optional(),
  take: Take.optional(),
  /** Leave a running terminal at its size. `cols` and `rows` are then only for a spawn. */
  keepSize: z.boolean().optional(),
  /** Rejoin this process and never spawn another. Without an offset the screen is repainted. */
  resume: z.object({ incarnationId: z.uuid(), offset: Count.optional() }).optional(),
  writer: Writer.optional(),
  detachTimeoutMs: z
    .int()
    .min(0)
    .max(30 * DAY_MS)
    .optional(),
}).refine((init) => (init.incarnationId === undefined) === (init.control === undefined), {
  error: "incarnationId and control come together or not at all",
});
export type InitFrame = z.infer<typeof InitFrame>;

export const InputData = z.string().max(INPUT_MAX_CHARS);

export const ClientFrame = z.discriminatedUnion("type", [
  InitFrame,
  /** A writer numbers its input 1, 2, 3…; only the next number is typed. Empty data uses a number up. */
  z.object({
    type: z.literal("input"),
    data: InputData,
    seq: z
      .int()
      .min(1)
      .max(2 ** 32 - 1)
      .optional(),
  }),
  Size.extend({ type: z.literal("resize") }),
  /** Under baton.v1 this also extends the holder's lease by its original length. */
  z.object({ type: z.literal("renew") }),
  z.object({ type: z.literal("close") }),
  // The rest is baton.v1.
  z.object({ type: z.literal("ack"), bytes: Count }),
  Take.extend({ type: z.literal("take") }),
  z.object({ type: z.literal("release") }),
  z.object({ type: z.literal("token"), token: z.string() }),
]);
export type ClientFrame = z.infer<typeof ClientFrame>;

export const Role = z.enum(["writer", "observer"]);
export type Role = z.infer<typeof Role>;

export const Holder = z.object({ holderId: Identifier, subject: Identifier.optional() });
export type Holder = z.infer<typeof Holder>;

export const ServerFrame = z.discriminatedUnion("type", [
  z.object({
    type: z.literal("ready"),
    connectionId: Identifier,
    sessionId: Identifier,
    restored: z.boolean(),
    detachTimeoutMs: Count,
    // baton.v1 only.
    incarnationId: z.uuid().optional(),
    kind: z.enum(["plain", "interactive"]).optional(),
    role: Role.optional(),
    control: Control.optional(),
    leaseMs: Count.optional(),
  }),
  /** `reason` is baton.v1 only. */
  Exit.partial().extend({ type: z.literal("exit") }),
  z.object({ type: z.literal("renewed"), sessionId: Identifier, control: Control.optional() }),
  Failure.extend({ type: z.literal("error") }),
  // The rest is baton.v1.
  /** The next `repaintBytes` of binary redraw a screen of this size; the output after them starts at `offset`. */
  Size.extend({ type: z.literal("sync"), offset: Count, repaintBytes: Count }),
  Size.extend({ type: z.literal("size") }),
  /** This socket gained the claim (with `control` and `leaseMs`) or lost it (with `reason`). */
  z.object({
    type: z.literal("role"),
    role: Role,
    control: Control.optional(),
    leaseMs: Count.optional(),
    reason: z.enum(["superseded", "released", "expired", "revoked"]).optional(),
  }),
  z.object({
    type: z.literal("presence"),
    generation: Count,
    holder: Holder.optional(),
    viewerCount: Count,
    /** The first few of them. */
    viewers: z.array(z.object({ role: Role, subject: Identifier.optional() })),
  }),
  z.object({ type: z.literal("sidecar"), online: z.boolean() }),
  AgentState.extend({ type: z.literal("agent") }),
  /**
   * Input up to `seq` was taken. One with `resend` follows each attach, relink and gain of the claim: the writer holds
   * its input until then, and then sends again whatever came after `seq`.
   */
  z.object({ type: z.literal("typed"), seq: Count, resend: z.boolean().optional() }),
  z.object({ type: z.literal("refreshed"), expiresAt: Count }),
  z.object({ type: z.literal("pong") }),
]);
export type ServerFrame = z.infer<typeof ServerFrame>;
