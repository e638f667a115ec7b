import { BatonError } from "../protocol/error-table.ts";
import { SECOND_MS } from "../protocol/limits.ts";
import { NoTokenError } from "./errors.ts";

/** Fetches a new token, usually from your own backend. It may answer with what `mintToken` gave. */
export type TokenProvider = () => Promise<string | { token: string }> | string | { token: string };

/** Shorter than the shortest token's life, so that no clock need be trusted. */
const REUSE_MS = 45 * SECOND_MS;

function checked(secret: unknown): string {
  // fetch would quote a malformed header, secret and all, in its own error.
  if (typeof secret === "string" && /^[!-~]+$/.test(secret.trim())) return secret.trim();
  throw new BatonError("UNAUTHORIZED", "The API key or token is missing, or holds a character that none can.");
}

/** An API key, a token or a source of tokens. Private fields keep it out of anything that prints a handle. */
export class Credential {
  readonly isApiKey: boolean;
  readonly #source: string | TokenProvider;
  #cached?: { token: Promise<string>; atMs: number };

  constructor(source: string | TokenProvider | undefined, isApiKey = false) {
    this.#source = typeof source === "function" ? source : checked(source);
    this.isApiKey = isApiKey;
  }

  get renewable(): boolean {
    return typeof this.#source === "function";
  }

  get(): string | Promise<string> {
    const source = this.#source;
    if (typeof source === "string") return source;
    if (!this.#cached || Date.now() - this.#cached.atMs > REUSE_MS) {
      this.#cached = { token: this.#fetch(source), atMs: Date.now() };
    }
    return this.#cached.token;
  }

  /** Makes the next `get` ask the provider. */
  forget(): void {
    this.#cached = undefined;
  }

  async #fetch(provider: TokenProvider): Promise<string> {
    try {
      const answer = await (async () => provider())();
      return checked(typeof answer === "string" ? answer : answer?.token);
    } catch (error) {
      this.forget();
      throw error instanceof BatonError ? error : new NoTokenError(error);
    }
  }
}
