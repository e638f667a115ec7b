import * as z from "zod";
import { Count, SystemText, Time } from "./fields.ts";
import { MIB } from "./limits.ts";

export const FILE_JSON_MAX_BYTES = 5 * MIB;
/** Room for a full file in which every byte takes a six-character escape. */
export const WRITE_BODY_MAX_BYTES = 32 * MIB;
export const UPLOAD_MAX_BYTES = 100_000_000;
export const TREE_MAX_ENTRIES = 100_000;

const Path = SystemText.min(1);
const Encoding = z.enum(["utf8", "base64"]);
const Mode = z.int().min(0).max(0o777);
const OctalMode = z
  .string()
  .regex(/^0?[0-7]{3}$/, { error: "must be three octal digits" })
  .transform((digits) => Number.parseInt(digits, 8));
const Hash = z.string().regex(/^[0-9a-f]{64}$/, { error: "must be a SHA-256 in lower-case hex" });

export const WriteRequest = z.object({
  path: Path,
  content: z.string(),
  encoding: Encoding.optional(),
  mode: z.union([Mode, OctalMode], { error: 'must be octal digits such as "644", or their number' }).optional(),
  expectedHash: Hash.optional(),
});
export type WriteRequest = z.input<typeof WriteRequest>;

export const WrittenFile = z.object({ hash: Hash, size: Count });
export type WrittenFile = z.infer<typeof WrittenFile>;

export const WriteBatchRequest = z.object({ files: z.array(WriteRequest).min(1).max(256) });
export const WrittenFiles = z.object({ files: z.record(z.string(), WrittenFile) });
export type WrittenFiles = z.infer<typeof WrittenFiles>;

export const ReadRequest = z.object({ path: Path, encoding: Encoding.optional() });
export const FileContent = WrittenFile.extend({ content: z.string(), encoding: Encoding });
export type FileContent = z.infer<typeof FileContent>;

export const DeleteRequest = z.object({ path: Path, recursive: z.boolean().optional() });
export const RenameRequest = z.object({ from: Path, to: Path, overwrite: z.boolean().optional() });
export const ChangedPath = z.object({ path: z.string() });

export const TreeQuery = z.object({ path: SystemText.default("."), depth: z.coerce.number().int().min(1).optional() });

/** Paths are relative to `root`. A symbolic link is listed as a file, and not followed. */
export const FileTree = z.object({
  root: z.string(),
  directories: z.array(z.string()),
  files: z.array(
    z.object({ path: z.string(), size: Count, mtime: Time, mode: Mode, special: z.enum(["link", "other"]).optional() }),
  ),
  stats: z.object({
    totalFiles: Count,
    totalDirectories: Count,
    totalSize: Count,
    unreadable: Count,
    truncated: z.boolean(),
  }),
});
export type FileTree = z.infer<typeof FileTree>;

export const DownloadQuery = z.object({ path: Path });
export const UploadQuery = z.object({ path: Path, mode: OctalMode.optional(), expectedHash: Hash.optional() });
