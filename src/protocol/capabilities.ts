import * as z from "zod";

const flags = <Name extends string>(...names: Name[]): z.ZodObject<Record<Name, z.ZodBoolean>> =>
  z.object(Object.fromEntries(names.map((name) => [name, z.boolean()])) as Record<Name, z.ZodBoolean>);

export const Capabilities = z.object({
  schema: z.literal(1),
  agentInterface: z.string(),
  sidecarVersion: z.string(),
  image: z.string(),
  dispatch: flags("runControlRef", "executionIdOnAdmission"),
  cancel: flags("canonicalRunCancellation", "digestBound", "idempotent"),
  runs: flags("executionScopedStatus", "eventReplay"),
  interactions: flags("responseDedupe"),
  interactiveAgent: flags("start", "status", "attach", "control", "reattach", "sendPrompt", "input", "resize", "stop"),
});
export type Capabilities = z.infer<typeof Capabilities>;

/** What works on this sidecar now. */
export type CapabilityFacts = {
  sidecarVersion: string;
  image: string;
  /** It can open a PTY. */
  interactive: boolean;
  /** It can carry out a headless run. */
  headless: boolean;
};

// Clients take a group only if its flags agree.
const all = <Name extends string>(group: { shape: Record<Name, unknown> }, value: boolean): Record<Name, boolean> =>
  Object.fromEntries(Object.keys(group.shape).map((name) => [name, value])) as Record<Name, boolean>;

export function capabilities({ sidecarVersion, image, interactive, headless }: CapabilityFacts): Capabilities {
  const { dispatch, cancel, runs, interactions, interactiveAgent } = Capabilities.shape;
  return {
    schema: 1,
    agentInterface: "1.6.0",
    sidecarVersion,
    image,
    dispatch: all(dispatch, headless),
    cancel: all(cancel, headless),
    runs: all(runs, headless),
    interactions: all(interactions, headless),
    interactiveAgent: all(interactiveAgent, interactive),
  };
}

export const Health = z.object({ status: z.literal("ok") });

export const Metrics = z.object({
  process: z.object({
    memoryBytes: z.object({ rss: z.number(), heapTotal: z.number(), heapUsed: z.number() }),
    cpuSeconds: z.object({ user: z.number(), system: z.number() }),
  }),
});
export type Metrics = z.infer<typeof Metrics>;
