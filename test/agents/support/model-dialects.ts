// The least of four model APIs that the agents need: read a request, and stream a text or one shell call back.

// biome-ignore lint/suspicious/noExplicitAny: these are other people's request bodies, read loosely
export type Json = any;

export interface Conversation {
  model: string;
  /** Each text that the user's side sent, in order. Agents add their own among them. */
  userTexts: string[];
  /** The result of the tool call that the last user text led to. */
  toolResult: string | undefined;
  toolNames: string[];
}

export type Reply = { text: string } | { command: string; tool: string; escalate: boolean };
export type SseEvent = { event?: string; data: Json };

export interface Dialect {
  path: RegExp;
  read(body: Json, url: string): Conversation;
  stream(reply: Reply, id: string): SseEvent[];
  /** For the side requests that agents make without streaming. */
  whole(text: string, id: string): Json;
}

type Item = { user: string } | { result: Json };

const parts = (content: Json): Json[] => (typeof content === "string" ? [{ text: content }] : (content ?? []));
const userItems = (content: Json): Item[] => parts(content).flatMap(({ text }) => (text ? [{ user: text }] : []));
const named = (data: Json): SseEvent => ({ event: data.type, data });

function conversation(model: string, items: Item[], toolNames: string[]): Conversation {
  const last = items.findLast((item) => !("user" in item && item.user.startsWith("<system-reminder>")));
  return {
    model,
    userTexts: items.flatMap((item) => ("user" in item ? [item.user] : [])),
    toolResult: last && "result" in last ? JSON.stringify(last.result) : undefined,
    toolNames,
  };
}

const anthropicMessage = (id: string, content: Json[]): Json => ({
  id,
  type: "message",
  role: "assistant",
  model: "stand-in",
  content,
  stop_reason: content.length ? "end_turn" : null,
  usage: { input_tokens: 11, output_tokens: 7 },
});

const anthropic: Dialect = {
  path: /\/messages(\?|$)/,
  read: ({ model, messages, tools = [] }) =>
    conversation(
      model,
      messages
        .filter(({ role }: Json) => role === "user")
        .flatMap(({ content }: Json) => parts(content))
        .flatMap((part: Json) => (part.type === "tool_result" ? [{ result: part.content }] : userItems([part]))),
      tools.map(({ name }: Json) => name),
    ),
  stream(reply, id) {
    const [block, delta, stop_reason] =
      "text" in reply
        ? [{ type: "text", text: "" }, { type: "text_delta", text: reply.text }, "end_turn"]
        : [
            { type: "tool_use", id: `toolu_${id}`, name: reply.tool, input: {} },
            { type: "input_json_delta", partial_json: JSON.stringify({ command: reply.command }) },
            "tool_use",
          ];
    return [
      { type: "message_start", message: anthropicMessage(id, []) },
      { type: "content_block_start", index: 0, content_block: block },
      { type: "content_block_delta", index: 0, delta },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason }, usage: { output_tokens: 7 } },
      { type: "message_stop" },
    ].map(named);
  },
  whole: (text, id) => anthropicMessage(id, [{ type: "text", text }]),
};

const responseMessage = (text: string, id: string): Json => ({
  type: "message",
  id,
  role: "assistant",
  content: [{ type: "output_text", text }],
});

const responses: Dialect = {
  path: /\/responses$/,
  read: ({ model, input, tools = [] }) =>
    conversation(
      model,
      input.flatMap((item: Json) => {
        if (item.type === "function_call_output") return [{ result: item.output }];
        return item.role === "user" ? userItems(item.content) : [];
      }),
      tools.map(({ name, type }: Json) => name ?? type),
    ),
  stream(reply, id) {
    const usage = { input_tokens: 11, output_tokens: 7, total_tokens: 18 };
    const escalated = { sandbox_permissions: "require_escalated", justification: "May I run it?" };
    const output =
      "text" in reply
        ? [
            { type: "response.output_item.added", item: responseMessage("", id) },
            { type: "response.output_text.delta", item_id: id, delta: reply.text },
            { type: "response.output_item.done", item: responseMessage(reply.text, id) },
          ]
        : [
            {
              type: "response.output_item.done",
              item: {
                type: "function_call",
                call_id: id,
                name: reply.tool,
                arguments: JSON.stringify({ cmd: reply.command, ...(reply.escalate && escalated) }),
              },
            },
          ];
    return [
      { type: "response.created", response: { id } },
      ...output,
      { type: "response.completed", response: { id, usage } },
    ].map(named);
  },
  whole: (text, id) => ({ id, output: [responseMessage(text, id)] }),
};

const chat: Dialect = {
  path: /\/chat\/completions$/,
  read: ({ model, messages, tools = [] }) =>
    conversation(
      model,
      messages.flatMap(({ role, content }: Json) => {
        if (role === "tool") return [{ result: content }];
        return role === "user" ? userItems(content) : [];
      }),
      tools.map((tool: Json) => tool.function.name),
    ),
  stream(reply, id) {
    const call = (name: string, command: string): Json => ({
      tool_calls: [{ index: 0, id, type: "function", function: { name, arguments: JSON.stringify({ command }) } }],
    });
    const delta = "text" in reply ? { content: reply.text } : call(reply.tool, reply.command);
    const usage = { prompt_tokens: 11, completion_tokens: 7, total_tokens: 18 };
    const finish_reason = "text" in reply ? "stop" : "tool_calls";
    return [
      { data: { id, choices: [{ index: 0, delta: { role: "assistant", ...delta } }] } },
      { data: { id, choices: [{ index: 0, delta: {}, finish_reason }], usage } },
      { data: "[DONE]" },
    ];
  },
  whole: (content, id) => ({ id, choices: [{ message: { role: "assistant", content }, finish_reason: "stop" }] }),
};

const candidate = (part: Json): Json => ({
  candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }],
  usageMetadata: { promptTokenCount: 11, candidatesTokenCount: 7, totalTokenCount: 18 },
});

const gemini: Dialect = {
  path: /:(streamG|g)enerateContent/,
  read: ({ contents, tools = [] }, url) =>
    conversation(
      /models\/([^:]+)/.exec(url)?.[1] ?? "",
      contents
        .filter(({ role }: Json) => role === "user")
        .flatMap((content: Json) => content.parts)
        .flatMap((part: Json) => (part.functionResponse ? [{ result: part.functionResponse }] : userItems([part]))),
      tools.flatMap((tool: Json) => tool.functionDeclarations ?? []).map(({ name }: Json) => name),
    ),
  stream: (reply) => [
    {
      data: candidate(
        "text" in reply ? reply : { functionCall: { name: reply.tool, args: { command: reply.command } } },
      ),
    },
  ],
  whole: (text) => candidate({ text }),
};

export const DIALECTS = [anthropic, responses, chat, gemini];
