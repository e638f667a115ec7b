import { sha256Hex } from "#sha256";
import { canonicalJson } from "../../protocol/digest.ts";
import { BatonError } from "../../protocol/errors.ts";
import { MIB } from "../../protocol/limits.ts";
import { Harness } from "../../protocol/profile.ts";
import { noSuchRun } from "../../protocol/run-limits.ts";
import type { RunProfile } from "../../protocol/runs.ts";
import type { Backend } from "../../protocol/sandbox-link.ts";
import { scalar } from "../fleet/sql.ts";
import { migrate } from "../schema.ts";

const TABLES = [
  `CREATE TABLE executions (number INTEGER PRIMARY KEY, executionId TEXT NOT NULL UNIQUE, sessionId TEXT NOT NULL);
   CREATE TABLE profiles (number INTEGER PRIMARY KEY, sha256 TEXT NOT NULL UNIQUE, profile TEXT NOT NULL)`,
];

const EXECUTIONS_KEPT = 1_000_000;
const PROFILES_KEPT = 256;
const PROFILE_MAX_CHARS = MIB;

export type RunReservation = { sessionId: string; executionId?: string; profileSha256?: string };
export type Reserved = { reservation?: number; profile?: RunProfile; defaultHarness?: Harness };
/** An id gets a new number whenever it passes to another session. */
export type Reservation = { number: number; executionId: string; sessionId: string };

export const idTaken = (): BatonError =>
  new BatonError("CONFLICT", "This execution id belongs to another session. Use a new id for new work.");

/** Which session each execution id belongs to, and the profiles that runs may name by their hash. */
export class RunIndex {
  readonly #sql: SqlStorage;

  constructor(storage: DurableObjectStorage) {
    migrate(storage, "run-index", TABLES);
    this.#sql = storage.sql;
  }

  sessionOf(executionId: string): string {
    const held = this.find(executionId);
    if (!held) throw noSuchRun();
    return held.sessionId;
  }

  find(executionId: string | undefined): Reservation | undefined {
    const query = "SELECT * FROM executions WHERE executionId = ?";
    return this.#sql.exec<Reservation>(query, executionId ?? null).toArray()[0];
  }

  /** For a reservation that its session has ceded. Does nothing if it has passed on since. */
  transfer({ number }: Reservation, sessionId: string): void {
    const next = "(SELECT MAX(number) + 1 FROM executions)";
    this.#sql.exec(`UPDATE executions SET number = ${next}, sessionId = ? WHERE number = ?`, sessionId, number);
  }

  /** Comes before the admission, so that two sessions cannot both admit one id. Gives what the run needs from here. */
  reserve({ sessionId, executionId, profileSha256 }: RunReservation, backends: readonly Backend[]): Reserved {
    const profile = profileSha256 === undefined ? undefined : this.#profile(profileSha256);
    const held = this.find(executionId);
    if (held && held.sessionId !== sessionId) throw idTaken();
    const reservation = held?.number ?? (executionId === undefined ? undefined : this.#add(executionId, sessionId));
    const agent = backends.find(({ capabilities }) => capabilities.interactions.length > 0);
    return { reservation, profile, defaultHarness: Harness.safeParse(agent?.type).data };
  }

  /** Gives its hash. The profile that was stored longest ago makes room. */
  cacheProfile(profile: RunProfile): string {
    const json = canonicalJson(profile);
    if (json.length > PROFILE_MAX_CHARS) throw new BatonError("PAYLOAD_TOO_LARGE", "profile: is over 1 MiB.");
    const sha256 = sha256Hex(json);
    this.#sql.exec("INSERT OR REPLACE INTO profiles VALUES (NULL, ?, ?)", sha256, json);
    const oldestKept = "SELECT number FROM profiles ORDER BY number DESC LIMIT 1 OFFSET ?";
    this.#sql.exec(`DELETE FROM profiles WHERE number < (${oldestKept})`, PROFILES_KEPT - 1);
    return sha256;
  }

  erase(): void {
    this.#sql.exec("DELETE FROM executions; DELETE FROM profiles");
  }

  #add(executionId: string, sessionId: string): number {
    const insert = "INSERT INTO executions VALUES (NULL, ?, ?) RETURNING number";
    const number = scalar(this.#sql, insert, executionId, sessionId) as number;
    this.#sql.exec("DELETE FROM executions WHERE number <= ?", number - EXECUTIONS_KEPT);
    return number;
  }

  #profile(sha256: string): RunProfile {
    const query = "SELECT profile FROM profiles WHERE sha256 = ?";
    const [row] = this.#sql.exec<{ profile: string }>(query, sha256.replace("sha256:", "")).toArray();
    if (row) return JSON.parse(row.profile);
    throw new BatonError("PROFILE_NOT_CACHED", "backend.profileSha256: is not cached here. Send the profile itself.");
  }
}
