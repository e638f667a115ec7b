import { randomId } from "../../client/ids.ts";
import {
  Baton,
  BatonError,
  type MintOptions,
  type Sandbox,
  type Terminal,
  type TerminalInfo,
} from "../../client/index.ts";
import type { CreateTerminalRequest } from "../../protocol/terminals.ts";
import { readToken } from "../../protocol/tokens.ts";
import { UsageError } from "../exit.ts";
import type { McpFlags } from "./index.ts";

const OWN_PREFIX = "mcp";

/** Which terminals the model may use, and under which credential. The gateway enforces the guard; this only mints for it. */
export class Reach {
  readonly #sandbox: Sandbox;
  readonly #guard: boolean;
  /** Set if the server was given one session's token, and so cannot mint. */
  readonly #onlySessionId: string | undefined;
  readonly #lent: readonly string[];
  readonly #typists = new Map<string, Terminal>();

  constructor(sandbox: Sandbox, { token, unguarded, session = [] }: McpFlags) {
    const claims = token ? readToken(token)?.token : undefined;
    if (token && claims?.sessionId === undefined)
      throw new UsageError("`baton mcp` needs an API key or one session's token.");
    if (token && !claims?.guard && !unguarded)
      throw new UsageError("This token is not guarded. Use a guarded one, or add --unguarded.");
    this.#sandbox = sandbox;
    this.#guard = !unguarded;
    this.#onlySessionId = claims?.sessionId;
    this.#lent = session;
  }

  async start(request: Omit<CreateTerminalRequest, "shell">): Promise<string> {
    // The gateway names a terminal after the token that creates it.
    const creator = this.#as({ sessionId: randomId(OWN_PREFIX) });
    return (await creator.createTerminal(request)).id;
  }

  async list(): Promise<TerminalInfo[]> {
    return (await this.#sandbox.listTerminals()).filter(({ sessionId }) => this.#reaches(sessionId));
  }

  /** For reading, resizing and closing. Never for input. */
  terminal(sessionId: string): Terminal {
    if (this.#reaches(sessionId)) return this.#sandbox.terminal(sessionId);
    throw new BatonError("NOT_FOUND", "That is not one of this server's terminals. Use `list`, or `start` a new one.");
  }

  typist(sessionId: string): Terminal {
    const { id } = this.terminal(sessionId);
    const typist = this.#typists.get(id) ?? this.#as({ sessionId: id, guard: this.#guard }).terminal(id);
    this.#typists.set(id, typist);
    return typist;
  }

  #reaches(sessionId: string): boolean {
    if (this.#onlySessionId !== undefined) return sessionId === this.#onlySessionId;
    return sessionId.startsWith(`${OWN_PREFIX}-`) || this.#lent.includes(sessionId);
  }

  #as(scope: MintOptions): Sandbox {
    const sandbox = this.#sandbox;
    if (this.#onlySessionId !== undefined) return sandbox;
    const token = (): ReturnType<Sandbox["mintToken"]> =>
      sandbox.mintToken({ ...scope, access: "terminal", subject: OWN_PREFIX });
    return new Baton({ url: sandbox.gateway.url, token }).sandbox(sandbox.id);
  }
}
