import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import { constants, type Stats } from "node:fs";
import { type FileHandle, open } from "node:fs/promises";
import { dirname } from "node:path";
import { BatonError } from "../../../protocol/errors.ts";
import { FILE_JSON_MAX_BYTES, type FileContent } from "../../../protocol/files.ts";
import { CHUNK_MAX_BYTES } from "../../../protocol/tunnel-frames.ts";
import { Folder } from "./workspace.ts";

type OpenFile = { handle: FileHandle; stats: Stats };

export const notAFile = (stats: Stats): BatonError =>
  new BatonError("VALIDATION_ERROR", `That path is ${stats.isDirectory() ? "a folder" : "not a regular file"}.`);

async function openFile(path: string): Promise<OpenFile> {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const handle = await open(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  const stats = await handle.stat();
  if (stats.isFile()) return { handle, stats };
  await handle.close();
  throw notAFile(stats);
}

async function openReal(real: string): Promise<OpenFile> {
  await using folder = await Folder.open(dirname(real));
  return await openFile(folder.at(real));
}

export async function hashOf(path: string): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of (await openFile(path)).handle.createReadStream()) hash.update(chunk);
  return hash.digest("hex");
}

/** With no encoding asked for, a file that is not UTF-8 comes as base64, so that no byte is lost. */
export async function readContent(real: string, asked: FileContent["encoding"] | undefined): Promise<FileContent> {
  const { handle } = await openReal(real);
  const chunks: Buffer[] = [];
  for await (const chunk of handle.createReadStream({ end: FILE_JSON_MAX_BYTES })) chunks.push(chunk);
  const bytes = Buffer.concat(chunks);
  if (bytes.length > FILE_JSON_MAX_BYTES) {
    throw new BatonError("PAYLOAD_TOO_LARGE", `That file exceeds ${FILE_JSON_MAX_BYTES} bytes. Use GET /files/raw.`);
  }
  const encoding = asked !== "base64" && isUtf8(bytes) ? "utf8" : "base64";
  if (asked && asked !== encoding)
    throw new BatonError("VALIDATION_ERROR", "encoding: that file is not UTF-8. Ask for base64.");
  return {
    content: bytes.toString(encoding),
    encoding,
    hash: createHash("sha256").update(bytes).digest("hex"),
    size: bytes.length,
  };
}

/** The one range that a `Range` header asks for. Any other header is ignored, as HTTP allows. */
function rangeOf(header: string | null, size: number): { start: number; end: number } | undefined {
  const [, first, last] = /^bytes=(\d*)-(\d*)$/.exec(header ?? "") ?? [];
  if (first) return { start: Number(first), end: last ? Math.min(Number(last) + 1, size) : size };
  return last ? { start: Math.max(0, size - Number(last)), end: size } : undefined;
}

export async function download(real: string, request: Request): Promise<Response> {
  const { handle, stats } = await openReal(real);
  const range = rangeOf(request.headers.get("range"), stats.size);
  const { start, end } = range ?? { start: 0, end: stats.size };
  if (range && start >= end) {
    await handle.close();
    return new Response(null, { status: 416, headers: { "content-range": `bytes */${stats.size}` } });
  }
  const headers = {
    "content-type": "application/octet-stream",
    "content-length": String(end - start),
    "accept-ranges": "bytes",
    "last-modified": stats.mtime.toUTCString(),
    "x-baton-file-mode": (stats.mode & 0o777).toString(8).padStart(3, "0"),
    ...(range && { "content-range": `bytes ${start}-${end - 1}/${stats.size}` }),
  };
  const empty = request.method === "HEAD" || start === end;
  if (empty) await handle.close();
  return new Response(empty ? null : bytesOf(handle, start, end), { status: range ? 206 : 200, headers });
}

function bytesOf(handle: FileHandle, start: number, end: number): ReadableStream<Uint8Array> {
  let position = start;
  return new ReadableStream<Uint8Array>(
    {
      async pull(controller) {
        try {
          const buffer = Buffer.allocUnsafe(Math.min(CHUNK_MAX_BYTES, end - position));
          const { bytesRead } = await handle.read(buffer, 0, buffer.length, position);
          if (bytesRead === 0) throw new Error("The file shrank while it was being read.");
          position += bytesRead;
          controller.enqueue(buffer.subarray(0, bytesRead));
          if (position < end) return;
          controller.close();
        } catch (error) {
          controller.error(error);
        }
        await handle.close();
      },
      cancel: () => handle.close(),
    },
    { highWaterMark: 0 },
  );
}
