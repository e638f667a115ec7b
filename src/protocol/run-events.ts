import type { Run } from "./interactive.ts";
import type { InteractionRequest } from "./run-interactions.ts";
import type { RunEnd, RunError, RunReport, ToolState } from "./run-link.ts";
import type { RunResult } from "./runs.ts";

export type Part = { id: string; sessionID: string; messageID: string } & (
  | { type: "text" | "reasoning"; text: string }
  | { type: "tool"; tool: string; callID: string; state: ToolState }
);

/** The data of each event, beside `executionId` and `sessionId`. */
export type RunEventData = {
  "execution.started": { runControlRef: Run };
  status: { status: "started" | "processing" | RunEnd["status"] };
  "message.part.updated": { delta?: string; part: Part };
  interaction: { request: InteractionRequest };
  "interaction.cancel": { id: string; reason?: string };
  result: RunResult;
  error: RunError;
  done: { status: RunEnd["status"]; success: boolean; message?: string };
};

export type NamedEvent = { [Type in keyof RunEventData]: { type: Type; data: RunEventData[Type] } }[keyof RunEventData];

/** An event as it is stored. Ids and envelopes are added when it is read, so its text is kept once. */
export type LoggedEvent = NamedEvent | Extract<RunReport, { type: "text" | "reasoning" | "tool" }>;

export type RunPage = {
  /** The run's place in its session, from which the ids of its message and parts are made. */
  runNumber: number;
  /** Their ids count up to `cursor`. */
  events: LoggedEvent[];
  cursor: number;
  /** Nothing follows, now or later. */
  ended: boolean;
};

export const messageId = (runNumber: number, role: "user" | "assistant"): string => `msg-${runNumber}-${role}`;

/**
 * Each piece of text is a part of its own. A client that appends `delta` and one that replaces parts by id then both
 * get the whole text, and no event repeats an earlier one.
 */
export function namedEvent(event: LoggedEvent, id: number, runNumber: number, sessionID: string): NamedEvent {
  if ("data" in event) return event;
  const type = "message.part.updated";
  const messageID = messageId(runNumber, "assistant");
  if (event.type === "tool") {
    const { callId: callID, tool, state } = event;
    const partId = `prt-${runNumber}-call-${callID}`;
    return { type, data: { part: { id: partId, sessionID, messageID, type: "tool", tool, callID, state } } };
  }
  const { text } = event;
  return {
    type,
    data: { delta: text, part: { id: `prt-${runNumber}-${id}`, sessionID, messageID, type: event.type, text } },
  };
}

/** What the events add to the run's final text. */
export const textOf = (events: readonly LoggedEvent[]): string =>
  events.map((event) => (event.type === "text" ? event.text : "")).join("");
