/** What the SDK needs of a WebSocket. `#websocket` gives the runtime's own. */
export type Socket = {
  send(data: string | Uint8Array<ArrayBuffer>): void;
  /** Sends what is queued first. */
  close(): void;
  /** For a peer that no longer answers. */
  drop(): void;
};

export type SocketHandlers = {
  open(): void;
  text(text: string): void;
  binary(bytes: Uint8Array): void;
  close(code: number, detail: string): void;
};

export type Dial = (url: string, secret: string, handlers: SocketHandlers) => Socket;
