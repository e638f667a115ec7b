import type { FileContent, FileTree, WriteRequest, WrittenFile, WrittenFiles } from "../protocol/files.ts";
import type { CallOptions, Http } from "./http.ts";

export type WriteOptions = CallOptions & {
  /** Permission bits, such as `0o755`. A file that is replaced keeps its own by default. */
  mode?: number;
  /** Refuse with `CONFLICT` unless the file now has this hash. */
  expectedHash?: string;
};

export type Download = { size: number; mode: number; body: ReadableStream<Uint8Array> };

/** The files of a sandbox's workspace. A path is relative to the workspace, or absolute and inside it. */
export class Files {
  readonly #http: Http;

  constructor(runtime: Http) {
    this.#http = runtime.under("/files");
  }

  /** A text file, with the hash to give as `expectedHash` when writing it back. */
  read(path: string, { signal }: CallOptions = {}): Promise<FileContent> {
    return this.#http.data("POST", "/read", { json: { path, encoding: "utf8" }, signal, idempotent: true });
  }

  /** Replaces a file atomically, creating its folders. A stream is sent once and never retried. */
  write(
    path: string,
    content: string | Uint8Array<ArrayBuffer> | Blob | ReadableStream<Uint8Array>,
    { mode, expectedHash, signal }: WriteOptions = {},
  ): Promise<WrittenFile> {
    const query = { path, mode: mode?.toString(8).padStart(3, "0"), expectedHash };
    // After a write that did arrive, its repeat would find another hash and report a conflict that never was.
    return this.#http.data("PUT", "/raw", { query, body: content, signal, idempotent: expectedHash === undefined });
  }

  /** No file is replaced unless all can be written and every `expectedHash` holds. */
  async writeAll(files: WriteRequest[], { signal }: CallOptions = {}): Promise<WrittenFiles["files"]> {
    return (await this.#http.data<WrittenFiles>("POST", "/write-batch", { json: { files }, signal })).files;
  }

  /** Any file, as a stream that fails if it is cut short. */
  async download(path: string, { signal }: CallOptions = {}): Promise<Download> {
    const { headers, body } = await this.#http.response("GET", "/raw", { query: { path }, signal });
    return {
      size: Number(headers.get("content-length")),
      mode: Number.parseInt(headers.get("x-baton-file-mode") ?? "644", 8) & 0o777,
      body: body ?? new Blob().stream(),
    };
  }

  tree(path = ".", { depth, signal }: CallOptions & { depth?: number } = {}): Promise<FileTree> {
    return this.#http.data("GET", "/tree", { query: { path, depth }, signal });
  }

  async delete(path: string, { recursive, signal }: CallOptions & { recursive?: boolean } = {}): Promise<void> {
    await this.#http.data("POST", "/delete", { json: { path, recursive }, signal });
  }

  async rename(
    from: string,
    to: string,
    { overwrite, signal }: CallOptions & { overwrite?: boolean } = {},
  ): Promise<void> {
    await this.#http.data("POST", "/rename", { json: { from, to, overwrite }, signal });
  }
}
