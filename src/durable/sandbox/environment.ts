import { createHmac } from "node:crypto";
import { GeneralEncrypt, generalDecrypt } from "jose";
import { sha256Hex } from "#sha256";
import { BatonError } from "../../protocol/errors.ts";
import type { Environment } from "../../protocol/fields.ts";
import type { Secrets } from "../../protocol/settings.ts";
import { migrate } from "../schema.ts";

const TABLES = ["CREATE TABLE environments (sessionId TEXT PRIMARY KEY, keys TEXT NOT NULL, sealed TEXT NOT NULL)"];

/** No session has the empty id. */
const WHOLE_SANDBOX = "";

const wrappingKey = (secret: string): Uint8Array => createHmac("sha256", secret).update("environment.v1").digest();

/**
 * The write-only variables. Either of the gateway's secrets opens them, and they are sealed again when read after one
 * has changed, so that rotating a secret loses nothing.
 */
export class Environments {
  readonly #sql: SqlStorage;
  readonly #sealingKeys: Uint8Array[];
  readonly #openingKeys: Uint8Array[];
  readonly #fingerprint: string;

  constructor(storage: DurableObjectStorage, secrets: Secrets) {
    migrate(storage, "environments", TABLES);
    this.#sql = storage.sql;
    this.#sealingKeys = [secrets.BATON_SIGNING_KEY, secrets.BATON_ROOT_KEY].map(wrappingKey);
    const previous = secrets.BATON_PREVIOUS_SIGNING_KEY;
    this.#openingKeys = previous ? [...this.#sealingKeys, wrappingKey(previous)] : this.#sealingKeys;
    this.#fingerprint = sha256Hex(this.#sealingKeys.join(";"));
  }

  async seal(env: Environment): Promise<string> {
    const message = new GeneralEncrypt(new TextEncoder().encode(JSON.stringify(env)));
    for (const key of this.#sealingKeys) message.addRecipient(key).setUnprotectedHeader({ alg: "A256KW" });
    return JSON.stringify(await message.setProtectedHeader({ enc: "A256GCM" }).encrypt());
  }

  put(sessionId: string | undefined, sealed: string, onConflict: "REPLACE" | "IGNORE"): void {
    const row = [sessionId ?? WHOLE_SANDBOX, this.#fingerprint, sealed];
    this.#sql.exec(`INSERT OR ${onConflict} INTO environments VALUES (?, ?, ?)`, ...row);
  }

  async forLaunch(sessionId: string): Promise<Environment> {
    return { ...(await this.#open(WHOLE_SANDBOX)), ...(await this.#open(sessionId)) };
  }

  erase(): void {
    this.#sql.exec("DELETE FROM environments");
  }

  async #open(sessionId: string): Promise<Environment> {
    const query = "SELECT keys, sealed FROM environments WHERE sessionId = ?";
    const [row] = this.#sql.exec<{ keys: string; sealed: string }>(query, sessionId);
    if (!row) return {};
    for (const key of this.#openingKeys) {
      const opened = await generalDecrypt(JSON.parse(row.sealed), key).catch(() => undefined);
      if (!opened) continue;
      const env: Environment = JSON.parse(new TextDecoder().decode(opened.plaintext));
      if (row.keys !== this.#fingerprint) {
        const update = "UPDATE environments SET keys = ?, sealed = ? WHERE sessionId = ? AND sealed = ?";
        this.#sql.exec(update, this.#fingerprint, await this.seal(env), sessionId, row.sealed);
      }
      return env;
    }
    throw new BatonError(
      "INVALID_STATE",
      "The stored environment cannot be read, because both of the gateway's secrets changed. Set it again.",
    );
  }
}
