import type { Caller } from "../../../protocol/caller.ts";
import type { SessionAddress } from "../../../protocol/objects.ts";
import type { Profile } from "../../../protocol/profile.ts";
import { Feeds } from "../../fleet/feeds.ts";
import { RunLog } from "./log.ts";
import { Questions } from "./questions.ts";
import { RunStore } from "./store.ts";

/** With `owner`, the run is cancelled when this reader leaves. */
export type RunQuery = { executionId: string; since: number; owner?: boolean };
export type RunUpgrade = { kind: "feed"; address: SessionAddress; caller: Caller; query: RunQuery };

/** How a run is carried out. A turn that names none takes the session's last. */
export type Backend = { profile: Profile; asks: boolean; cwd?: string };

/** `offered` is that of the run being admitted. A profile can be large, so these are no part of the session's state. */
const BACKEND_KEYS = { last: "runs:backend:1", offered: "runs:offered:1" } as const;
const CEDED_PREFIX = "runs:ceded:1:";

/** The parts behind a session's headless runs. A session that has none creates no table for them. */
export class Runs {
  readonly feeds: Feeds<RunQuery>;
  readonly #storage: DurableObjectStorage;
  #store: RunStore | undefined;
  #log: RunLog | undefined;
  #questions: Questions | undefined;

  constructor(ctx: DurableObjectState) {
    this.#storage = ctx.storage;
    this.feeds = new Feeds(ctx, {
      page: (query) => this.log.page(this.store.readable(query.executionId), query.since),
    });
  }

  get store(): RunStore {
    this.#store ??= new RunStore(this.#storage);
    return this.#store;
  }

  get log(): RunLog {
    this.#log ??= new RunLog(this.#storage);
    return this.#log;
  }

  get questions(): Questions {
    this.#questions ??= new Questions(this.#storage);
    return this.#questions;
  }

  cede(reservation: number): void {
    this.#storage.kv.put(CEDED_PREFIX + reservation, true);
  }

  wasCeded(reservation: number | undefined): boolean {
    return this.#storage.kv.get(CEDED_PREFIX + reservation) !== undefined;
  }

  backend(which: keyof typeof BACKEND_KEYS): Backend | undefined {
    const json = this.#storage.kv.get<Uint8Array>(BACKEND_KEYS[which]);
    return json && JSON.parse(new TextDecoder().decode(json));
  }

  setBackend(which: keyof typeof BACKEND_KEYS, backend: Backend | undefined): void {
    // As UTF-8. Stored as it is, one character beyond Latin-1 doubles a text, and takes a large profile past 2 MB.
    if (backend) this.#storage.kv.put(BACKEND_KEYS[which], new TextEncoder().encode(JSON.stringify(backend)));
    else this.#storage.kv.delete(BACKEND_KEYS[which]);
  }
}
