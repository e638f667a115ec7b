import { BatonError } from "../../../protocol/errors.ts";
import { KIB, RECEIPT_MAX_BYTES, TEXT_MAX_CHARS } from "../../../protocol/limits.ts";
import type { Profile } from "../../../protocol/profile.ts";

// Beside its path a row takes under 220 bytes, so these keep a receipt within its limit.
const LEAVES_MAX = 2000;
const PATHS_MAX_BYTES = RECEIPT_MAX_BYTES / 8;

/** Each axis and its root, in the receipt's order. */
const AXES = {
  name: "/name",
  description: "/description",
  version: "/version",
  tags: "/tags",
  systemPrompt: "/prompt/systemPrompt",
  appendSystemPrompt: "/prompt/appendSystemPrompt",
  instructions: "/prompt/instructions",
  modelDefault: "/model/default",
  modelSmall: "/model/small",
  modelProvider: "/model/provider",
  modelReasoningEffort: "/model/reasoningEffort",
  modelMetadata: "/model/metadata",
  harness: "/harness",
  permissions: "/permissions",
  tools: "/tools",
  mcp: "/mcp",
  connections: "/connections",
  subagents: "/subagents",
  files: "/resources/files",
  resourceTools: "/resources/tools",
  skills: "/resources/skills",
  resourceAgents: "/resources/agents",
  commands: "/resources/commands",
  resourceInstructions: "/resources/instructions",
  resourceFailOnError: "/resources/failOnError",
  hooks: "/hooks",
  modes: "/modes",
  confidential: "/confidential",
  metadata: "/metadata",
  extensions: "/extensions",
} as const;

export interface Leaf {
  axis: string;
  /** A JSON Pointer. */
  path: string;
  isEmptyContainer: boolean;
}

export const pointer = (root: string, ...keys: (string | number)[]): string =>
  keys.reduce<string>((path, key) => `${path}/${String(key).replaceAll("~", "~0").replaceAll("/", "~1")}`, root);

const valueAt = (profile: Profile, root: string): unknown =>
  root
    .split("/")
    .slice(1)
    .reduce<unknown>((value, key) => (value as Record<string, unknown> | undefined)?.[key], profile);

function* walk(axis: string, path: string, value: unknown): Generator<Leaf> {
  if (value === undefined) return;
  const children = typeof value === "object" && value !== null ? Object.entries(value) : undefined;
  if (!children?.length) yield { axis, path, isEmptyContainer: children !== undefined };
  else for (const [key, child] of children) yield* walk(axis, pointer(path, key), child);
}

/** The profile's leaves, in the receipt's order. */
export function profileLeaves(profile: Profile): Leaf[] {
  let count = 0;
  let pathBytes = 0;
  return Object.entries(AXES).flatMap(([axis, root]) => {
    const leaves: Leaf[] = [];
    for (const leaf of walk(axis, root, valueAt(profile, root))) {
      count += 1;
      pathBytes += Buffer.byteLength(JSON.stringify(leaf.path));
      if (count > LEAVES_MAX || pathBytes > PATHS_MAX_BYTES || leaf.path.length > TEXT_MAX_CHARS) {
        throw new BatonError(
          "PAYLOAD_TOO_LARGE",
          `profile: is too large for a receipt at ${root}. It may hold ${LEAVES_MAX} values, whose paths take ${PATHS_MAX_BYTES / KIB} KiB in all and ${TEXT_MAX_CHARS} characters each.`,
        );
      }
      leaves.push(leaf);
    }
    return leaves.sort((a, b) => (a.path < b.path ? -1 : 1));
  });
}
