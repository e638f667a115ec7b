import { buildAll, buildConsole } from "./bundles.ts";

await (process.argv[2] === "console" ? buildConsole() : buildAll());
