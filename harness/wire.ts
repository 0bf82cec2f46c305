/** Reads requests and writes streamed replies in three providers' formats. */

export type Api = "openai-completions" | "openai-responses" | "anthropic-messages";

export interface Call {
  readonly id: string;
  readonly name: string;
  readonly json: string;
}

/** One message, whatever the format. */
export interface Turn {
  readonly role: string;
  readonly text: string;
  readonly calls: ReadonlyArray<Call>;
  /** The call that it is the result of. */
  readonly answers?: string | undefined;
  readonly images: number;
}

export interface Answer {
  readonly text: string;
  /** Only `openai-completions` carries it, and the tokens `written` to the cache. */
  readonly thinking?: string | undefined;
  readonly calls: ReadonlyArray<Call>;
  readonly isCut: boolean;
  readonly usage:
    | { readonly prompt: number; readonly cached: number; readonly written?: number; readonly output: number }
    | undefined;
}

interface Part {
  readonly type?: string;
  readonly text?: string;
  readonly id?: string;
  readonly name?: string;
  readonly input?: unknown;
  readonly tool_use_id?: string;
  readonly content?: Content;
}
type Content = string | ReadonlyArray<Part> | null | undefined;

interface Item {
  readonly type?: string;
  readonly role?: string;
  readonly content?: Content;
  readonly reasoning_content?: string;
  readonly output?: Content;
  readonly call_id?: string;
  readonly name?: string;
  readonly arguments?: string;
  readonly tool_call_id?: string;
  readonly tool_calls?: ReadonlyArray<{
    readonly id: string;
    readonly function: { readonly name: string; readonly arguments: string };
  }>;
}

export interface Body {
  readonly model: string;
  readonly system?: Content;
  readonly messages?: ReadonlyArray<Item>;
  readonly input?: ReadonlyArray<Item>;
  readonly tools?: ReadonlyArray<{ readonly name?: string; readonly function?: { readonly name: string } }>;
  readonly max_tokens?: number;
  readonly max_completion_tokens?: number;
  readonly max_output_tokens?: number;
}

const partsOf = (content: Content): ReadonlyArray<Part> =>
  typeof content === "string" ? [{ text: content }] : (content ?? []);

const turn = (role: string, content: Content, calls: ReadonlyArray<Call> = [], answers?: string): Turn => ({
  role,
  text: partsOf(content)
    .flatMap((part) => part.text ?? [])
    .join("\n"),
  images: partsOf(content).filter((part) => part.type?.includes("image")).length,
  calls,
  answers,
});

type Frame = Readonly<Record<string, unknown>>;

interface Wire {
  readonly turns: (body: Body) => ReadonlyArray<Turn>;
  readonly frames: (answer: Answer) => ReadonlyArray<Frame | "[DONE]">;
}

const completions: Wire = {
  turns: ({ messages = [] }) =>
    messages.map((item) =>
      turn(
        item.role ?? "",
        item.reasoning_content ? [{ text: item.reasoning_content }, ...partsOf(item.content)] : item.content,
        item.tool_calls?.map(({ id, function: fn }) => ({ id, name: fn.name, json: fn.arguments })),
        item.tool_call_id,
      ),
    ),
  frames: ({ text, thinking, calls, isCut, usage }) => [
    { choices: [{ index: 0, delta: { role: "assistant", reasoning_content: thinking, content: text } }] },
    ...calls.map(({ id, name, json }, index) => ({
      choices: [
        { index: 0, delta: { tool_calls: [{ index, id, type: "function", function: { name, arguments: json } }] } },
      ],
    })),
    {
      choices: [{ index: 0, delta: {}, finish_reason: isCut ? "length" : calls.length > 0 ? "tool_calls" : "stop" }],
      usage: usage && {
        prompt_tokens: usage.prompt,
        completion_tokens: usage.output,
        prompt_tokens_details: { cached_tokens: usage.cached, cache_write_tokens: usage.written },
      },
    },
    "[DONE]",
  ],
};

const responses: Wire = {
  turns: ({ input = [] }) =>
    input.map((item) => {
      if (item.type === "function_call")
        return turn("assistant", "", [{ id: item.call_id ?? "", name: item.name ?? "", json: item.arguments ?? "" }]);
      return item.type === "function_call_output"
        ? turn("tool", item.output, [], item.call_id)
        : turn(item.role ?? "", item.content);
    }),
  frames: ({ text, calls, isCut, usage }) => {
    const items = [
      ...(text
        ? [
            {
              type: "message",
              id: "msg_1",
              role: "assistant",
              status: "completed",
              content: [{ type: "output_text", text }],
            },
          ]
        : []),
      ...calls.map(({ id, name, json }) => ({
        type: "function_call",
        id: `fc_${id}`,
        call_id: id,
        name,
        arguments: json,
        status: "completed",
      })),
    ];
    const response = {
      id: "resp_1",
      status: isCut ? "incomplete" : "completed",
      output: items,
      ...(isCut && { incomplete_details: { reason: "max_output_tokens" } }),
      usage: usage && {
        input_tokens: usage.prompt,
        output_tokens: usage.output,
        total_tokens: usage.prompt + usage.output,
        input_tokens_details: { cached_tokens: usage.cached },
      },
    };
    return [
      { type: "response.created", response: { id: response.id } },
      ...items.flatMap((item, index) =>
        ["added", "done"].map((step) => ({ type: `response.output_item.${step}`, output_index: index, item })),
      ),
      { type: `response.${response.status}`, response },
    ];
  },
};

const anthropic: Wire = {
  turns: ({ system, messages = [] }) => [
    turn("system", system),
    ...messages.flatMap(({ role = "", content }) => {
      const parts = partsOf(content);
      const results = parts.filter(({ type }) => type === "tool_result");
      const calls = parts
        .filter(({ type }) => type === "tool_use")
        .map(({ id = "", name = "", input }) => ({ id, name, json: JSON.stringify(input) }));
      return [
        ...results.map((part) => turn("tool", part.content, [], part.tool_use_id)),
        ...(results.length < parts.length ? [turn(role, parts, calls)] : []),
      ];
    }),
  ],
  frames: ({ text, calls, isCut, usage }) => {
    const blocks = [
      ...(text
        ? [
            [
              { type: "text", text: "" },
              { type: "text_delta", text },
            ],
          ]
        : []),
      ...calls.map(({ id, name, json }) => [
        { type: "tool_use", id, name, input: {} },
        { type: "input_json_delta", partial_json: json },
      ]),
    ];
    const counts = usage
      ? {
          input_tokens: usage.prompt - usage.cached,
          cache_read_input_tokens: usage.cached,
          output_tokens: usage.output,
        }
      : {};
    return [
      { type: "message_start", message: { id: "msg_1", role: "assistant", content: [], usage: counts } },
      ...blocks.flatMap(([block, delta], index) => [
        { type: "content_block_start", index, content_block: block },
        { type: "content_block_delta", index, delta },
        { type: "content_block_stop", index },
      ]),
      {
        type: "message_delta",
        delta: { stop_reason: isCut ? "max_tokens" : calls.length > 0 ? "tool_use" : "end_turn" },
        usage: counts,
      },
      { type: "message_stop" },
    ];
  },
};

const WIRES: Readonly<Record<Api, Wire>> = {
  "openai-completions": completions,
  "openai-responses": responses,
  "anthropic-messages": anthropic,
};

export const turnsOf = (api: Api, body: Body): ReadonlyArray<Turn> => WIRES[api].turns(body);

/** The reply as server-sent events. */
export const eventsOf = (api: Api, answer: Answer): ReadonlyArray<string> =>
  WIRES[api].frames(answer).map((frame) => {
    if (frame === "[DONE]") return "data: [DONE]\n\n";
    return `${typeof frame["type"] === "string" ? `event: ${frame["type"]}\n` : ""}data: ${JSON.stringify(frame)}\n\n`;
  });
