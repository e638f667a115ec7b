import { BatonError } from "../../protocol/errors.ts";

/** The newest generation seen, and whether its holder may still write. */
export type Fence = { generation: number; open: boolean };

/** A fence never moves back, and a generation that was closed stays closed. */
export function advance(fence: Fence, next: Fence): Fence {
  if (next.generation > fence.generation) return next;
  return next.generation === fence.generation && fence.open && !next.open ? next : fence;
}

export const admits = (fence: Fence, generation: number): boolean =>
  generation > fence.generation || (generation === fence.generation && fence.open);

export const staleError = (generation: number): BatonError =>
  new BatonError("STALE_STATE", `The claim of generation ${generation} has ended. Claim control again before writing.`);
