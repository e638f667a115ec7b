import { Hono } from "hono";
import type * as z from "zod";
import { limitedBody, readJson } from "../../../protocol/body.ts";
import { BatonError, type ErrorCode } from "../../../protocol/errors.ts";
import {
  DeleteRequest,
  DownloadQuery,
  FILE_JSON_MAX_BYTES,
  ReadRequest,
  RenameRequest,
  TreeQuery,
  UPLOAD_MAX_BYTES,
  UploadQuery,
  WRITE_BODY_MAX_BYTES,
  WriteBatchRequest,
  WriteRequest,
} from "../../../protocol/files.ts";
import type { SidecarContext } from "../../contracts.ts";
import { errnoOf } from "../../paths.ts";
import { readQuery, wrapped } from "../requests.ts";
import { download, readContent } from "./read.ts";
import { listTree, move, remove } from "./tree.ts";
import { Workspace } from "./workspace.ts";
import { type FileWrite, FileWriter } from "./write.ts";

const SYSTEM_ERRORS: Record<string, [ErrorCode, string]> = {
  ENOENT: ["NOT_FOUND", "There is no such file or folder."],
  ENOTDIR: ["VALIDATION_ERROR", "The path treats a file as a folder."],
  EISDIR: ["VALIDATION_ERROR", "That path is a folder."],
  ENXIO: ["VALIDATION_ERROR", "That path is not a regular file."],
  ELOOP: ["VALIDATION_ERROR", "The path's symbolic links form a loop."],
  ENAMETOOLONG: ["VALIDATION_ERROR", "The path, or a name in it, is too long."],
  EINVAL: ["VALIDATION_ERROR", "The filesystem refuses that name, or a move of a folder into itself."],
  EXDEV: ["VALIDATION_ERROR", "The two paths are on different filesystems. Copy the file instead."],
  ENOTEMPTY: ["CONFLICT", "That folder is not empty. To delete it, set recursive."],
  EBUSY: ["CONFLICT", "That path is a mount point, so it cannot be replaced or removed."],
  EACCES: ["FORBIDDEN", "The sidecar's user has no permission for that path."],
  EPERM: ["FORBIDDEN", "The sidecar's user has no permission for that path."],
  EROFS: ["FORBIDDEN", "That filesystem is read-only."],
  ENOSPC: ["QUOTA_EXCEEDED", "The sandbox's disk is full."],
  EDQUOT: ["QUOTA_EXCEEDED", "The sandbox's disk quota is used up."],
};

type FileHandler = (request: Request, workspace: Workspace) => Promise<Response>;

export function fileRoutes(context: Pick<SidecarContext, "workspace" | "hiddenDirs">): Hono {
  const writer = new FileWriter();
  const app = new Hono();

  const on = (method: string, path: string, handle: FileHandler): void =>
    void app.on(method, path, async ({ req }) => {
      try {
        return await handle(req.raw, await Workspace.open(context.workspace, context.hiddenDirs));
      } catch (error) {
        const known = SYSTEM_ERRORS[errnoOf(error) ?? ""];
        throw known ? new BatonError(...known) : error;
      }
    });

  on("POST", "/write", async (request, workspace) => {
    const file = await readJson(request, WriteRequest, WRITE_BODY_MAX_BYTES);
    const [written] = await writer.write([await toWrite(workspace, file)]);
    return wrapped(written);
  });

  on("POST", "/write-batch", async (request, workspace) => {
    const { files } = await readJson(request, WriteBatchRequest, WRITE_BODY_MAX_BYTES);
    const writes = await Promise.all(files.map((file) => toWrite(workspace, file)));
    const clash = writes.findIndex(({ real }, index) =>
      writes.some((other, at) => at !== index && `${other.real}/`.startsWith(`${real}/`)),
    );
    if (clash >= 0) {
      throw new BatonError(
        "VALIDATION_ERROR",
        `files.${clash}.path: is named again in the batch, as a file or a folder.`,
      );
    }
    const written = await writer.write(writes);
    return wrapped({ files: Object.fromEntries(files.map(({ path }, index) => [path, written[index]])) });
  });

  on("POST", "/read", async (request, workspace) => {
    const { path, encoding } = await readJson(request, ReadRequest);
    return wrapped(await readContent(await workspace.target(path), encoding));
  });

  on("POST", "/delete", async (request, workspace) => {
    const { path, recursive = false } = await readJson(request, DeleteRequest);
    const real = await workspace.entry(path);
    await remove(real, recursive);
    return wrapped({ path: real });
  });

  on("POST", "/rename", async (request, workspace) => {
    const { from, to, overwrite = false } = await readJson(request, RenameRequest);
    const real = await workspace.entry(to);
    await move(await workspace.entry(from), real, overwrite);
    return wrapped({ path: real });
  });

  on("GET", "/tree", async (request, workspace) => {
    const { path, depth = Number.POSITIVE_INFINITY } = readQuery(request, TreeQuery);
    return wrapped(await listTree(workspace, await workspace.target(path), depth, request.signal));
  });

  on("GET", "/raw", async (request, workspace) =>
    download(await workspace.target(readQuery(request, DownloadQuery).path), request),
  );

  on("PUT", "/raw", async (request, workspace) => {
    const { path, mode, expectedHash } = readQuery(request, UploadQuery);
    const chunks = limitedBody(request, UPLOAD_MAX_BYTES);
    const [written] = await writer.write([{ real: await workspace.target(path), chunks, mode, expectedHash }]);
    return wrapped(written);
  });

  return app;
}

async function toWrite(workspace: Workspace, file: z.output<typeof WriteRequest>): Promise<FileWrite> {
  const { path, content, encoding = "utf8", mode, expectedHash } = file;
  // Node's decoder skips what is not base64, which would write a wrong file without a word.
  if (encoding === "base64" && /[^A-Za-z0-9+/_\s-]/.test(content.trimEnd().replace(/={1,2}$/, ""))) {
    throw new BatonError("VALIDATION_ERROR", "content: is not base64.");
  }
  const bytes = Buffer.from(content, encoding);
  if (bytes.length > FILE_JSON_MAX_BYTES) {
    throw new BatonError("PAYLOAD_TOO_LARGE", `content: exceeds ${FILE_JSON_MAX_BYTES} bytes. Use PUT /files/raw.`);
  }
  return { real: await workspace.target(path), chunks: [bytes], mode, expectedHash };
}
