import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { type Conversation, DIALECTS, type Json, type Reply } from "./model-dialects.ts";

const SHELL_TOOLS = ["Bash", "bash", "exec_command", "run_shell_command"];

export interface ModelRequest extends Conversation {
  body: Json;
  headers: IncomingMessage["headers"];
}

/**
 * A model on loopback, scripted by the user's last text:
 * - a line `RUN <command>` calls the agent's shell tool in a way that needs permission, then answers `Ran it.`;
 * - the word `UNASKED` before it makes that a plain call, where the model could ask for more rights;
 * - the word `HOLD` keeps the answer back until `release()`;
 * - a line `SAY <word>` is answered `Answer: <word>`, and anything else `Answer: ok`.
 */
export class ModelStandIn {
  url = "";
  /** The conversation's own requests. Those for titles and the like offer no tools, and are left out. */
  readonly requests: ModelRequest[] = [];
  readonly #server = createServer((request, response) => {
    this.#serve(request, response).catch((error: Error) => response.writeHead(400).end(error.stack));
  });
  #held: (() => void)[] = [];
  #served = 0;

  static async start(): Promise<ModelStandIn> {
    const model = new ModelStandIn();
    await once(model.#server.listen(0, "127.0.0.1"), "listening");
    model.url = `http://127.0.0.1:${(model.#server.address() as AddressInfo).port}`;
    return model;
  }

  get holding(): boolean {
    return this.#held.length > 0;
  }

  /** The user's texts that hold `marker`, in the conversation as the model last saw it. */
  turnsWith(marker: string): string[] {
    return this.requests.at(-1)?.userTexts.filter((text) => text.includes(marker)) ?? [];
  }

  release(): void {
    for (const resume of this.#held.splice(0)) resume();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.release();
    this.#server.close().closeAllConnections();
    await once(this.#server, "close");
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const url = request.url ?? "";
    const dialect = DIALECTS.find(({ path }) => path.test(url));
    if (!dialect || request.method !== "POST") return void response.writeHead(404).end();
    const body: Json = await json(request);
    const conversation = dialect.read(body, url);
    const id = `msg_${++this.#served}`;
    if (!body.stream && !url.includes(":stream")) {
      response.writeHead(200, { "content-type": "application/json" });
      return void response.end(JSON.stringify(dialect.whole("{}", id)));
    }
    const isTurn = conversation.toolNames.length > 0;
    if (isTurn) this.requests.push({ ...conversation, body, headers: request.headers });
    const reply = isTurn ? await this.#reply(conversation) : { text: "Untitled" };
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const { event, data } of dialect.stream(reply, id)) {
      response.write(`${event ? `event: ${event}\n` : ""}data: ${data === "[DONE]" ? data : JSON.stringify(data)}\n\n`);
    }
    response.end();
  }

  async #reply({ userTexts, toolResult, toolNames }: Conversation): Promise<Reply> {
    if (toolResult !== undefined) return { text: "Ran it." };
    const text = userTexts.findLast((text) => !text.startsWith("<system-reminder>")) ?? "";
    if (/\bHOLD\b/.test(text)) await new Promise<void>((resume) => this.#held.push(resume));
    const command = /\bRUN (.+)/.exec(text)?.[1];
    const tool = SHELL_TOOLS.find((name) => toolNames.includes(name));
    if (command && tool) return { command, tool, escalate: !/\bUNASKED\b/.test(text) };
    return { text: `Answer: ${/\bSAY (\S+)/.exec(text)?.[1] ?? "ok"}` };
  }
}
