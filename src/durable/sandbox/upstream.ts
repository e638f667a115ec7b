import { log } from "../../protocol/log.ts";
import { retryDelayMs } from "../alarm.ts";
import { callAccount } from "../env.ts";
import type { SandboxNews } from "../fleet/contracts.ts";
import { describe } from "./record.ts";
import type { SandboxState } from "./state.ts";

const SENT_KEY = "upstream";
const BATCH_EVENTS = 500;
/** A summary can hold several long texts, and a call has a size limit. */
const BATCH_SUMMARIES = 100;
/** A busy sandbox tells its Account no more often than this. A quiet one does so at once. */
const BATCH_GAP_MS = 50;

/** These are many, and of interest only to someone who looks at the one sandbox. */
const LOCAL_TYPES = /^(viewer\.|input\.|prompt\.|token\.minted|refused)/;

type Sent = { revision: number; change: number; eventId: number };

/** Passes the Sandbox's state, summaries and lifecycle events on to its Account, from wherever it last got to. */
export class Upstream {
  readonly #state: SandboxState;
  #sent: Sent;
  #sending: Promise<void> | undefined;
  #sentAtMs = 0;
  #failures = 0;

  constructor(state: SandboxState) {
    this.#state = state;
    this.#sent = state.ctx.storage.kv.get<Sent>(SENT_KEY) ?? { revision: 0, change: 0, eventId: 0 };
  }

  /** Resolves once the Account has everything, or could not be reached. It never rejects. */
  flush(): Promise<void> {
    this.#state.alarm.ringBy(Date.now() + retryDelayMs(this.#failures));
    this.#sending ??= this.#sendAll();
    return this.#sending;
  }

  async onAlarm(): Promise<void> {
    if (this.#behind()) await this.flush();
  }

  async #sendAll(): Promise<void> {
    const { env, ctx, record } = this.#state;
    try {
      // The handler that called may have more to record.
      await undefined;
      while (this.#behind()) {
        const pauseMs = this.#sentAtMs + BATCH_GAP_MS - Date.now();
        if (pauseMs > 0) await scheduler.wait(pauseMs);
        const { news, sent } = this.#next();
        if (news) {
          await callAccount(env, record.address.accountId, (account) => account.receive(news));
          this.#sentAtMs = Date.now();
          ctx.storage.kv.put(SENT_KEY, sent);
        }
        this.#sent = sent;
      }
      this.#failures = 0;
    } catch (error) {
      this.#failures++;
      log("warn", "The account was not told, and will be retried", { ...record.address, error: String(error) });
    } finally {
      this.#sending = undefined;
    }
  }

  #behind(): boolean {
    const { record, sessions, events } = this.#state;
    const { revision, change, eventId } = this.#sent;
    return revision < record.revision || change < sessions.lastChange || eventId < events.lastId;
  }

  /** There is no `news` if nothing in the next batch concerns the Account. */
  #next(): { news?: SandboxNews; sent: Sent } {
    const { record, sessions, events } = this.#state;
    const { summaries, change } = sessions.changedAfter(this.#sent.change, BATCH_SUMMARIES);
    const page = events.page({ since: this.#sent.eventId, limit: BATCH_EVENTS });
    const news: SandboxNews = {
      sandboxId: record.address.sandboxId,
      revision: record.revision,
      info: record.deleted ? undefined : describe(record),
      backends: record.backends,
      sessions: summaries,
      events: page.events.filter(({ type }) => !LOCAL_TYPES.test(type)),
    };
    const sent = { revision: record.revision, change, eventId: page.cursor };
    return sent.revision > this.#sent.revision || summaries.length + news.events.length > 0 ? { news, sent } : { sent };
  }
}
