export { buildAll as setup } from "../../scripts/bundles.ts";
