import type * as acp from "@agentclientprotocol/sdk";
import type { Grant, Subject } from "../../protocol/run-interactions.ts";
import type { ToolState } from "../../protocol/run-link.ts";
import type { Execution } from "./execution.ts";
import type { Fitter } from "./fit.ts";

const NAME_MAX_CHARS = 256;
const TITLE_MAX_CHARS = 4096;
const TOOL_STATUS = { pending: "pending", in_progress: "running", completed: "completed", failed: "error" } as const;

type Call = Omit<acp.ToolCallUpdate, "toolCallId"> & { reported?: string };

function contentText(content: acp.ContentBlock): string {
  if (content.type === "text") return content.text;
  if (content.type === "resource_link") return content.uri;
  return content.type === "resource" && "text" in content.resource ? content.resource.text : `[${content.type}]`;
}

function outputOf({ content, rawOutput }: Call): string {
  const texts = content?.flatMap((item) => (item.type === "content" ? contentText(item.content) : [])) ?? [];
  if (texts.length > 0 || rawOutput === undefined || rawOutput === null) return texts.join("\n");
  return typeof rawOutput === "string" ? rawOutput : JSON.stringify(rawOutput);
}

const toolName = (fit: Fitter, { name, kind }: Call): string => fit.text(name || kind || "other", NAME_MAX_CHARS);

/** An edit may come with nothing but its diff, and whoever approves it has to see that. */
function inputOf({ rawInput, content }: Call): unknown {
  const isEmpty = typeof rawInput === "object" ? Object.keys(rawInput ?? {}).length === 0 : rawInput === undefined;
  if (!isEmpty) return rawInput;
  const diffs = content?.flatMap(({ type, _meta, ...diff }) => (type === "diff" ? diff : [])) ?? [];
  return diffs.length > 0 ? { diffs } : undefined;
}

function subjectOf(fit: Fitter, call: Call): Subject {
  const { command } = Object(call.rawInput);
  if (call.kind === "execute" && typeof command === "string") return { type: "command", command: fit.text(command) };
  return { type: "tool", toolName: toolName(fit, call), input: fit.input(inputOf(call)) };
}

/** ACP has one kind for "this session" and "for good", which only the option's name tells apart. */
function grantOf({ kind, name, optionId }: acp.PermissionOption): Grant | undefined {
  if (kind === "allow_always") return /session/i.test(`${name} ${optionId}`) ? "allow_session" : "allow_always";
  if (kind === "allow_once") return kind;
  return kind === "reject_once" ? "deny" : undefined;
}

/** Turns what an agent says during one prompt into the run's reports. */
export class AcpTurn {
  readonly #execution: Execution;
  /** The calls that have not finished. ACP sends only what changed. */
  readonly #calls = new Map<string, Call>();
  readonly #finished = new Set<string>();

  constructor(execution: Execution) {
    this.#execution = execution;
  }

  update(update: acp.SessionUpdate): void {
    switch (update.sessionUpdate) {
      case "agent_message_chunk":
        this.#execution.say("text", contentText(update.content));
        break;
      case "agent_thought_chunk":
        this.#execution.say("reasoning", contentText(update.content));
        break;
      case "tool_call":
        this.#execution.endSpeech();
        this.#finished.delete(update.toolCallId);
        this.#report(update.toolCallId, this.#merge(update));
        break;
      case "tool_call_update":
        // An agent may add to a call after its end, which must not make it pending again.
        if (!this.#finished.has(update.toolCallId)) this.#report(update.toolCallId, this.#merge(update));
        break;
    }
  }

  async permission(request: acp.RequestPermissionRequest, signal: AbortSignal): Promise<acp.RequestPermissionOutcome> {
    const { fit } = this.#execution;
    const call = this.#merge(request.toolCall);
    const offered = new Map<Grant, acp.PermissionOption>();
    for (const option of request.options) {
      const grant = grantOf(option);
      if (grant && !offered.has(grant)) offered.set(grant, option);
    }
    const options = [...offered].map(([value, { name }]) => ({ value, label: fit.text(name, NAME_MAX_CHARS) }));
    if (!offered.has("deny")) options.push({ value: "deny", label: "Deny" });
    const title = fit.text(call.title || toolName(fit, call));
    const grant = await this.#execution.ask({ title, subject: subjectOf(fit, call), options }, signal);
    const chosen = grant && offered.get(grant);
    return chosen ? { outcome: "selected", optionId: chosen.optionId } : { outcome: "cancelled" };
  }

  #merge({ toolCallId, ...change }: acp.ToolCallUpdate): Call {
    const given = Object.entries(change).filter(([, value]) => value !== undefined && value !== null);
    const call = Object.assign(this.#calls.get(toolCallId) ?? {}, Object.fromEntries(given));
    this.#calls.set(toolCallId, call);
    return call;
  }

  /** Agents repeat a call's whole input and output as they grow. Only a change of status, or a first input, is told. */
  #report(callId: string, call: Call): void {
    const status = TOOL_STATUS[call.status ?? "pending"];
    const input = inputOf(call);
    const reported = `${status} ${input !== undefined}`;
    if (reported === call.reported) return;
    call.reported = reported;
    const { fit } = this.#execution;
    const state: ToolState = {
      status,
      input: fit.input(input),
      title: call.title ? fit.text(call.title, TITLE_MAX_CHARS) : undefined,
    };
    if (status === "completed" || status === "error") {
      state[status === "error" ? "error" : "output"] = fit.text(outputOf(call));
      this.#calls.delete(callId);
      this.#finished.add(callId);
    }
    this.#execution.report({
      type: "tool",
      callId: fit.text(callId || "-", NAME_MAX_CHARS),
      tool: toolName(fit, call),
      state,
    });
  }
}
