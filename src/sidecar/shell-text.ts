/** A command as a shell can read it. From a file saved on Windows, the BOM and each CR would become part of a word. */
export const shellText = (command: string): string => command.replace(/^\uFEFF/, "").replaceAll("\r\n", "\n");
