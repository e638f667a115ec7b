import { join } from "node:path";
import * as z from "zod";
import { BatonError } from "../../../protocol/errors.ts";
import { parseJson } from "../../../protocol/parse.ts";
import { Effort, type Profile } from "../../../protocol/profile.ts";
import type { AxisResult, Receipt } from "../../../protocol/receipt.ts";
import type { Variables } from "../contracts.ts";

export type Mode = "tui" | "acp";
export type Finding = Pick<AxisResult, "disposition" | "mechanism" | "reason">;
export type EffortLevels = Partial<Record<Effort, string>>;

export interface PlannedFile {
  path: string;
  content: string;
  mode: number;
  /** A first-run config, which is written only where there is none. */
  onlyIfMissing?: boolean;
}

export interface PlanContext {
  profile: Profile;
  mode: Mode;
  /** With symbolic links resolved. */
  cwd: string;
  baseEnv: Variables;
  /** For this launch alone, and made only if a file goes there. */
  privateDir: string;
}

/** Collects what a launch will do, and for which part of the profile. What nobody accounts for is unsupported. */
export class Plan {
  readonly profile: Profile;
  readonly mode: Mode;
  readonly cwd: string;
  readonly baseEnv: Variables;
  readonly privateDir: string;
  readonly args: string[] = [];
  readonly env: Variables = {};
  readonly files: PlannedFile[] = [];
  /** The `_meta` of an ACP `session/new`. */
  readonly sessionMeta: Record<string, unknown> = {};
  resolvedModel: string | undefined;
  effort: Receipt["resolvedModel"]["reasoningEffort"];
  readonly #findings = new Map<string, Finding>();

  constructor(context: PlanContext) {
    this.profile = context.profile;
    this.mode = context.mode;
    this.cwd = context.cwd;
    this.baseEnv = context.baseEnv;
    this.privateDir = context.privateDir;
    const requested = this.profile.model?.reasoningEffort;
    if (requested) this.effort = { requested, fidelity: "unsupported" };
  }

  /** Accounts for every leaf at or under `path`. */
  applied(path: string, mechanism: string): void {
    this.#findings.set(path, { disposition: "behavior", mechanism });
  }

  /** The reason goes into the receipt, so it quotes no value. */
  unsupported(path: string, reason: string): void {
    this.#findings.set(path, { disposition: "unsupported", mechanism: "none", reason });
  }

  /** The finding for this path, or for the nearest one above it. */
  finding(path: string): Finding | undefined {
    for (let at = path; at !== ""; at = at.slice(0, at.lastIndexOf("/"))) {
      const finding = this.#findings.get(at);
      if (finding) return finding;
    }
    return undefined;
  }

  /** The harness's word for the highest level that it has and that is not above the one requested. */
  takeEffort(levels: EffortLevels, mechanism: string): string | undefined {
    const path = "/model/reasoningEffort";
    if (!this.effort || this.finding(path)) return undefined;
    const { requested } = this.effort;
    const resolved = Effort.options.slice(0, Effort.options.indexOf(requested) + 1).findLast((level) => levels[level]);
    if (!resolved) {
      this.unsupported(path, "The harness has no level this low, and effort is never raised.");
      return undefined;
    }
    this.effort = { requested, resolved, fidelity: resolved === requested ? "exact" : "clamped" };
    const reason = "Lowered to the nearest level that the harness has.";
    if (resolved === requested) this.applied(path, mechanism);
    else this.#findings.set(path, { disposition: "overridden", mechanism, reason });
    return levels[resolved];
  }

  /** Long or secret text goes in a file: arguments are limited in size, and other users can list them. */
  privateFile(name: string, content: string): string {
    const path = join(this.privateDir, name);
    this.files.push({ path, content, mode: 0o600 });
    return path;
  }

  /** A variable that holds settings, to which the profile's are added. */
  jsonVariable(name: string): Record<string, unknown> {
    return parseJson(z.record(z.string(), z.unknown()), this.baseEnv[name] || "{}", `The variable ${name}`);
  }

  refuse(fault: string): never {
    throw new BatonError("VALIDATION_ERROR", `profile: ${fault}.`);
  }

  seed(path: string, content: string): void {
    this.files.push({ path, content, mode: 0o600, onlyIfMissing: true });
  }
}
