import { GROUPS } from "./groups.ts";
import { formatRow } from "./report.ts";

// Exiting, unlike dying of the signal, ends the servers that the group started.
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => process.exit(1));

const group = await GROUPS[process.argv[2] as string]?.();
for await (const row of group?.measure() ?? []) console.log(formatRow(row));
process.exit(0);
