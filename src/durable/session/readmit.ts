import type { Caller } from "../../protocol/caller.ts";
import { failAfterEffect } from "../../protocol/cut-off.ts";
import type { Core } from "./core.ts";

/** `core.admit`, for a request that may already have had its effect. */
export function readmit(core: Core, caller: Caller): void {
  try {
    core.admit(caller);
  } catch (error) {
    failAfterEffect(error);
  }
}
