import type { Readable } from "node:stream";
import type { PipedChild } from "../contracts.ts";

/** How long after an exit the pipes may stay open, held by something that the process left running. */
const PIPE_GRACE_MS = 250;

const closed = (pipe: Readable): Promise<void> =>
  pipe.closed ? Promise.resolve() : new Promise((resolve) => pipe.once("close", resolve));

/** Resolves once the output of a child that has exited was read. */
export function outputRead({ stdout, stderr }: PipedChild): Promise<void> {
  return new Promise((resolve) => {
    // On a busy machine the timer can fire before the pipes were polled, so one more turn of the loop follows it.
    const grace = setTimeout(() => setImmediate(resolve), PIPE_GRACE_MS);
    void Promise.all([closed(stdout), closed(stderr)]).then(() => resolve(clearTimeout(grace)));
  });
}
