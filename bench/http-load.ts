import { connect, type Socket } from "node:net";
import { elapsedMs } from "./sampling.ts";

export type RequestParts = { token?: string; json?: unknown };

/** A whole request, ready to write. It is made before the clock starts. */
export function encodeRequest(url: string, { token, json }: RequestParts = {}): Buffer {
  const { host, pathname, search } = new URL(url);
  const body = json === undefined ? "" : JSON.stringify(json);
  const head = [
    `${body ? "POST" : "GET"} ${pathname}${search} HTTP/1.1`,
    `host: ${host}`,
    ...(token ? [`authorization: Bearer ${token}`] : []),
    ...(body ? ["content-type: application/json", `content-length: ${Buffer.byteLength(body)}`] : []),
  ];
  return Buffer.from(`${head.join("\r\n")}\r\n\r\n${body}`);
}

/**
 * One keep-alive connection, for small answers. `fetch` costs more than a bare Worker does, so it would slow the floor
 * more than Baton and flatter every ratio.
 */
export class Connection implements Disposable {
  private readonly socket: Socket;
  private received = "";
  private pending: PromiseWithResolvers<string> | undefined;

  constructor(url: string) {
    const { hostname, port } = new URL(url);
    this.socket = connect({ host: hostname, port: Number(port), noDelay: true }).setEncoding("latin1");
    this.socket.on("data", (text: string) => this.receive(text));
    this.socket.on("close", () => this.pending?.reject(new Error(`${url} closed the connection.`)));
  }

  /** Fails unless the answer is a success whose body has the expected text. */
  async send(request: Buffer, expected: string): Promise<void> {
    this.pending = Promise.withResolvers();
    this.socket.write(request);
    const answer = await this.pending.promise;
    if (!answer.startsWith("HTTP/1.1 20") || !answer.includes(expected)) throw new Error(`Unexpected: ${answer}`);
  }

  timeMs(request: Buffer, expected: string): Promise<number> {
    return elapsedMs(() => this.send(request, expected));
  }

  [Symbol.dispose](): void {
    this.socket.destroy();
  }

  private receive(text: string): void {
    this.received += text;
    const bodyStart = this.received.indexOf("\r\n\r\n") + 4;
    if (bodyStart < 4) return;
    const length = /\r\ncontent-length: (\d+)/i.exec(this.received)?.[1];
    const whole = length ? this.received.length >= bodyStart + Number(length) : this.received.endsWith("\r\n0\r\n\r\n");
    if (!whole) return;
    this.pending?.resolve(this.received);
    this.received = "";
  }
}

/** Sends each list in order on a connection of its own, all lists at once. */
export async function requestsPerSecond(url: string, lists: Buffer[][], expected: string): Promise<number> {
  const ms = await elapsedMs(() =>
    Promise.all(
      lists.map(async (requests) => {
        using connection = new Connection(url);
        for (const request of requests) await connection.send(request, expected);
      }),
    ),
  );
  return lists.flat().length / (ms / 1000);
}
