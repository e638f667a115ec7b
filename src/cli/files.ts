import { pipeline } from "node:stream/promises";
import type { Command } from "commander";
import type { FileTree } from "../protocol/files.ts";
import { note, plain, print, table } from "./output.ts";
import { connectSandbox, examples, type SandboxFlags, sandboxCommand } from "./target.ts";

export function registerFiles(program: Command): void {
  const group = program
    .command("files")
    .description("copy and manage the files of a sandbox's workspace")
    .addHelpText("after", examples("baton files put ./src", "baton files get dist/app.tgz .", "baton files ls -r src"));

  sandboxCommand(group, "ls [folder]")
    .description("list a folder")
    .option("-r, --recursive", "and all below it")
    .action(async (path: string | undefined, flags: SandboxFlags & { recursive?: boolean }) => {
      const tree = await (await connectSandbox(flags)).files.tree(path, { depth: flags.recursive ? undefined : 1 });
      print(flags, tree, listing);
      if (tree.stats.truncated) note("baton: the list was cut short. List a smaller folder.");
      if (tree.stats.unreadable > 0) note(`baton: ${tree.stats.unreadable} entries could not be read.`);
    });

  sandboxCommand(group, "cat <file>")
    .description("print a file")
    .action(async (path: string, flags: SandboxFlags) => {
      const { files } = await connectSandbox(flags);
      if (flags.json) print(flags, await files.read(path), String);
      else await pipeline((await files.download(path)).body, process.stdout, { end: false });
    });

  sandboxCommand(group, "put <local> [remote]")
    .description("upload a file or folder; - is standard input")
    .action((local: string, remote: string | undefined, flags: SandboxFlags) => copy("put", local, remote, flags));

  sandboxCommand(group, "get <remote> [local]")
    .description("download a file or folder")
    .action((remote: string, local: string | undefined, flags: SandboxFlags) => copy("get", remote, local, flags));

  sandboxCommand(group, "mv <from> <to>")
    .description("move a file or folder")
    .option("-f, --force", "replace what is there")
    .action(async (from: string, to: string, flags: SandboxFlags & { force?: boolean }) => {
      await (await connectSandbox(flags)).files.rename(from, to, { overwrite: flags.force });
      print(flags, { from, to }, () => "");
    });

  sandboxCommand(group, "rm <path>")
    .description("delete a file or an empty folder")
    .option("-r, --recursive", "a folder with all that is in it")
    .action(async (path: string, flags: SandboxFlags & { recursive?: boolean }) => {
      await (await connectSandbox(flags)).files.delete(path, { recursive: flags.recursive });
      print(flags, { deleted: path }, () => "");
    });
}

async function copy(
  direction: "put" | "get",
  from: string,
  to: string | undefined,
  flags: SandboxFlags,
): Promise<void> {
  const [transfer, sandbox] = await Promise.all([import("./transfer.ts"), connectSandbox(flags)]);
  const copied = await transfer[direction](sandbox.files, from, to ?? ".");
  for (const path of copied.skipped) note(`baton: skipped ${plain(path)}: a link, a special file or an empty folder.`);
  print(
    flags,
    copied,
    ({ destination, files, bytes }) =>
      `${plain(destination)}: ${files} ${files === 1 ? "file" : "files"}, ${bytes < 1e6 ? `${bytes} bytes` : transfer.megabytes(bytes)}`,
  );
}

function listing({ directories, files }: FileTree): string {
  const rows: (Partial<FileTree["files"][number]> & { path: string })[] = [
    ...directories.map((path) => ({ path: `${path}/` })),
    ...files,
  ];
  return table(
    rows.sort((a, b) => (a.path < b.path ? -1 : 1)),
    {
      MODE: ({ mode, special }) => special ?? mode?.toString(8),
      BYTES: ({ size }) => size,
      MODIFIED: ({ mtime }) => mtime,
      PATH: ({ path }) => path,
    },
  );
}
