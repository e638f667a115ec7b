import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import * as z from "zod";
import { BatonError } from "../protocol/errors.ts";
import { parseJson } from "../protocol/parse.ts";
import { messageOf } from "./log.ts";
import { replaceFile } from "./replace-file.ts";

const Saved = z.object({
  version: z.literal(1),
  filesystemIncarnationId: z.uuid(),
  /** Saved before the gateway is asked, so that a crash while enrolling does not make a second sandbox. */
  enrolmentId: z.uuid().optional(),
  /** A token from the gateway, and the SHA-256 of the operator's token that it has replaced, if there was one. */
  credential: z.object({ token: z.string(), replaces: z.string().optional() }).optional(),
});
type Saved = z.infer<typeof Saved>;

/** What the sidecar keeps from one run to the next. */
export class State {
  readonly provenance: "fresh" | "restored";
  readonly #path: string;
  #saved: Saved;
  #writing: Promise<unknown> = Promise.resolve();

  private constructor(path: string, saved: Saved | undefined) {
    this.#path = path;
    this.#saved = saved ?? { version: 1, filesystemIncarnationId: randomUUID() };
    this.provenance = saved ? "restored" : "fresh";
  }

  static async load(stateDir: string): Promise<State> {
    const path = join(stateDir, "sidecar.json");
    if (!existsSync(path)) {
      const state = new State(path, undefined);
      await state.update({});
      return state;
    }
    try {
      return new State(path, parseJson(Saved, await readFile(path, "utf8"), "the file"));
    } catch (error) {
      const advice = "It is damaged or from a newer Baton: upgrade, or delete it to start afresh.";
      throw new BatonError("INVALID_STATE", `${path} cannot be read (${messageOf(error)}). ${advice}`);
    }
  }

  get saved(): Readonly<Saved> {
    return this.#saved;
  }

  /** Resolves once the change would survive a power cut. */
  update(changes: Partial<Saved>): Promise<void> {
    const write = this.#writing.then(async () => {
      const saved = { ...this.#saved, ...changes };
      await replaceFile(this.#path, `${JSON.stringify(saved, null, 2)}\n`, 0o600);
      this.#saved = saved;
    });
    this.#writing = write.catch(() => {});
    return write;
  }
}
