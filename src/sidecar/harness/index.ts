export type * from "./contracts.ts";
export { Harnesses } from "./harnesses.ts";
export { loginShell } from "./shell.ts";
