import type { Caller } from "../../protocol/caller.ts";
import { agentState } from "./agent.ts";
import { type ControlCommand, claim, release, validate } from "./claims.ts";
import type { Core } from "./core.ts";
import { decideApproval, guardCommand, listApprovals } from "./guard/guard.ts";
import { clearDraft, prompt, start, status } from "./interactive.ts";
import { closeTerminal, createTerminal, resizeTerminal, typeInTerminal } from "./plain.ts";
import { RUN_CALLS } from "./runs/calls.ts";
import { send } from "./send.ts";
import { lifecycleStop, stop } from "./stops.ts";
import { summarise } from "./summary.ts";

/** What the Worker may ask of a Session. The caller has been admitted when one of these begins. */
export const CALLS = {
  start,
  status: (core: Core, _: Caller, incarnationId: string | undefined) => status(core, incarnationId),
  claim,
  release,
  validate: (core: Core, _: Caller, command: ControlCommand) => validate(core, command),
  prompt,
  send,
  clearDraft,
  agentState,
  stop,
  lifecycleStop,
  terminal: (core: Core) => summarise(core.state, core.roster.seated.length, Date.now())?.terminal,
  createTerminal,
  typeInTerminal,
  resizeTerminal,
  closeTerminal,
  guardCommand,
  listApprovals,
  decideApproval,
  ...RUN_CALLS,
} satisfies Record<string, (core: Core, caller: Caller, argument: never) => unknown>;

export type SessionCalls = {
  [Name in keyof typeof CALLS]: {
    argument: Parameters<(typeof CALLS)[Name]>[2];
    answer: Awaited<ReturnType<(typeof CALLS)[Name]>>;
  };
};
