import type { HeadlessRun, Ref } from "../../../src/client/index.ts";
import type { Act } from "../../sim/history.ts";
import type { Site } from "./site.ts";
import type { Typist } from "./typist.ts";

/** One headless run, whose command appends its id to the site's list and prints it. */
export type RunRecord = { id: string; refused: boolean; handle?: HeadlessRun; cancelled?: boolean };

/** One session id that clients fight over, with all that they did to it. */
export type Stage = {
  site: Site;
  sessionId: string;
  /** The newest process that anyone was told of. */
  ref?: Ref;
  acts: Act[];
  typists: Typist[];
  runs: RunRecord[];
  /** What a client saw to be wrong at the time. */
  faults: string[];
};

let lastId = 0;
export const newId = (kind: string): string => `${kind}${++lastId}`;
