export { buildConsole as setup } from "../../scripts/bundles.ts";
