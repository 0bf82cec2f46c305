// Errors in the words of real providers, with some rewordings, for a request of about 60k tokens.
import { isContextOverflow } from "@earendil-works/pi-ai";
import { describe, expect, it } from "vitest";
import { lastReply } from "../../../src/domain/policy/Observation.ts";
import { hintOf } from "../../../src/domain/provider/Failure.ts";
import { imageLimit, statedWindow } from "../../../src/domain/provider/Refusals.ts";
import { memorySession } from "../../../src/testing.ts";
import { situationOf } from "../../support/fixtures.ts";

const hintFor = (errorMessage, cacheRead = 0, { text, content, rawStopReason, lastResponse } = {}) => {
  const session = memorySession();
  session.user("Start.");
  session.assistant({ text: "Started.", usage: { input: 60_000 - cacheRead, cacheRead, output: 3 } });
  session.user("Go on.");
  session.assistant({ text, stopReason: "error", errorMessage });
  const { snapshot, used } = situationOf(session);
  const { reply } = lastReply(snapshot);
  return hintOf(
    { ...reply, content: content ?? reply.content, rawStopReason },
    { ...snapshot, lastResponse },
    used,
    isContextOverflow(reply),
  );
};

/** Google's client quotes the server's indented JSON inside its own. */
const gemini = (...quotas) => {
  const violations = quotas.map(([quotaId, quotaValue]) => ({
    quotaId,
    quotaDimensions: { model: "pro" },
    quotaValue,
  }));
  const error = { code: 429, message: "You exceeded your current quota.", details: [{ violations }] };
  return JSON.stringify({ error: { message: JSON.stringify({ error }, null, 2) } });
};
const GEMINI_MINUTE = "GenerateContentInputTokensPerModelPerMinute-FreeTier";
const GEMINI_DAY = "GenerateContentInputTokensPerModelPerDay-FreeTier";

describe("a limit on tokens a minute", () => {
  it.each([
    [
      "429 Request too large for gpt-5 in organization org-123456 on tokens per min (TPM): Limit 30000, Requested 61055.",
      30_000,
    ],
    [
      "413 Request too large for model `qwen3-32b` service tier `on_demand` on tokens per minute (TPM): Limit 6000, Requested 60412, please reduce your message size",
      6000,
    ],
    ["429 This request would exceed the rate limit for your organization of 20,000 input tokens per minute.", 20_000],
    [
      "429 Rate limit of 40000 per 60s exceeded for UserByModelByMinuteTokens. Please wait 0 seconds before retrying.",
      40_000,
    ],
    ["429 Your plan allows 32k tokens/minute, and this call needs 61k.", 32_000],
    ["429 Request of 61000 tokens exceeds your per-minute token limit of 25000.", 25_000],
    ["429 TPM cap is 45,000; the prompt alone has 60,100 tokens.", 45_000],
    ["429 Requested 61000 tokens per minute, but the limit is 30000.", 30_000],
    ["429 You may send at most 50000 tokens each minute.", 50_000],
    [gemini([GEMINI_MINUTE, "32000"]), 32_000],
    [gemini(["GenerateRequestsPerDayPerProjectPerModel", "1500"], [GEMINI_MINUTE, "32000"]), 32_000],
  ])("needs a smaller request: %s", (error, limit) => {
    expect([hintFor(error), statedWindow(error)]).toEqual(["size", limit]);
  });

  it.each([
    "429 Rate limit reached for gpt-4o on tokens per min (TPM): Limit 30000, Used 29937, Requested 385. Please try again in 644ms.",
    "429 This request would exceed the rate limit for your organization of 450,000 input tokens per minute.",
    "429 This request would exceed your organization's rate limit of 8,000 output tokens per minute.",
    "429 Rate limit reached on output tokens per minute: Limit 8000, Requested 8192.",
    "429 Rate limit reached on requests per min (RPM): Limit 5000, Used 5000, Requested 1.",
    "429 Rate limit reached on tokens per day (TPD): Limit 50000, Used 49000, Requested 60000.",
    "429 Too many tokens, please wait before trying again.",
    gemini([GEMINI_MINUTE, "250000"]),
    gemini([GEMINI_DAY, "50000"]),
    gemini(["GenerateRequestsPerDayPerProjectPerModel", "1500"], [GEMINI_MINUTE, "250000"]),
  ])("is no reason to compact: %s", (error) => {
    expect(hintFor(error)).not.toBe("size");
  });

  it("passes by waiting at a provider that has just served more than the limit from its cache", () => {
    const error = "429 This request would exceed your organization's rate limit of 30,000 input tokens per minute.";
    expect([hintFor(error, 55_000), hintFor(error, 20_000)]).toEqual(["busy", "size"]);
  });
});

it.each([
  ["400 Too many images in request. Max is 10.", "number"],
  ["400 At most 4 image(s) may be provided in one prompt. (parameter=image)", "number"],
  ["400 This model supports up to 3 images", "number"],
  ["400 too much media: 0 document pages + 104 images > 100", "number"],
  ["400 Exceeded maximum number of images (50) allowed in the request.", "number"],
  ['400 {"error":{"message":"Too many images: 21 > 20","code":"invalid_request_body"}}', "number"],
  ["400 The context may hold no more than 8 images.", "number"],
  ["400 Only one image is supported.", "number"],
  ["400 messages.58.content.2.image.source.base64: image exceeds 5 MB maximum: 6500712 bytes > 5242880 bytes", "size"],
  [
    "400 messages.7.content.2.image.source.base64.data: At least one of the image dimensions exceed max allowed size: 8000 pixels",
    "size",
  ],
  [
    '400 {"error":{"message":"At least one of the image dimensions exceed max allowed size for many-image requests: 2000 pixels","code":"invalid_request_body"}}',
    "number",
  ],
  ["413 Image payload is too large (limit 4 MB).", "size"],
  ["400 Image width must be at most 4096 px.", "size"],
])("blames the images and not the window for: %s", (error, limit) => {
  expect([hintFor(error), imageLimit(error)]).toEqual(["format", limit]);
});

it.each([
  ["400 The prompt is too long: 140000 tokens of text and 3 images > 128000 maximum", "size"],
  ["400 Input with 3 images exceeds the context window of this model", "size"],
  ["400 The conversation is too big. Shorten it immediately.", "size"],
  ["400 Request body too large. Send fewer messages or images.", "size"],
  ["429 Rate limit reached on input images per min: Limit 50", "busy"],
  ["400 Could not process image", "mute"],
  ["400 Unexpected role 'user' after role 'tool'", "format"],
  [
    '400 messages: roles must alternate between "user" and "assistant", but found multiple "user" roles in a row',
    "format",
  ],
  ["422 Template error: syntax error: Conversation roles must alternate user/assistant/user/assistant/...", "format"],
  [
    "400 deepseek-reasoner does not support successive user or assistant messages (messages[1] and messages[2] in your input).",
    "format",
  ],
  [
    "400 After the (optional) system message(s), user or tool message(s) should alternate with assistant message(s).",
    "format",
  ],
  ['400 {"message":"Provider returned error","type":"invalid_request_message_order"}', "format"],
  ["400 A user message cannot directly follow a tool message.", "format"],
  ["401 Incorrect API key provided.", "final"],
  ["429 You exceeded your current quota, please check your plan and billing details.", "final"],
  ['529 {"type":"overloaded_error","message":"Overloaded"}', "final"],
  ["429 Usage credits are required for long context requests.", "plan"],
  ["429 Rate limit: your tier does not allow prompts over 200k tokens.", "plan"],
  ["429 Your plan does not include this kind of request.", "mute"],
  ["429 Rate limit exceeded.", "busy"],
  ["429 Resource exhausted. Please try again later.", "busy"],
  ["429 Service tier capacity exceeded for this model.", "busy"],
  ["429 status code (no body)", "busy"],
  ["429 Extra usage is required for the 1M context.", "mute"],
  ["429 High concurrency usage of this API, please reduce concurrency", "busy"],
  ["400 The response was filtered due to the prompt triggering Azure OpenAI's content management policy.", "final"],
  ["400 Invalid prompt: your prompt was flagged as potentially violating our usage policy.", "final"],
  ["400 Input data may contain inappropriate content.", "final"],
  ["400 Content Exists Risk", "final"],
  ["400 The input exceeds what our content policy allows.", "final"],
  ["413 The request is too large under this gateway's policy.", "size"],
  ["413 Request blocked: the body exceeds the maximum allowed by the gateway policy.", "size"],
  ["500 Internal server error", "mute"],
  ["403 Your role does not allow this model.", "mute"],
])("reads %s as %s", (error, hint) => {
  expect(hintFor(error)).toBe(hint);
});

const waitAMinute = { lastResponse: { status: 503, headers: { "retry-after": "60" } } };

it.each([
  ["I cannot go on with this.", { rawStopReason: "refusal" }, "final"],
  ["Provider stopped with: SPII", { rawStopReason: "SPII" }, "final"],
  ["terminated", { text: "The first half" }, "final"],
  ["terminated", {}, "mute"],
  ["context deadline exceeded", { text: "The first half" }, "final"],
  ["Message size overflow in the proxy", { text: "The first half" }, "final"],
  ["The signature could not be written", { text: "The first half" }, "final"],
  ["Stopped at the context length of 65536", { text: "The first half" }, "size"],
  ["The input exceeds the context window.", { text: "The first half" }, "size"],
  ["503 Not now.", waitAMinute, "busy"],
  ["503 Long context requests are turned off.", waitAMinute, "plan"],
])("reads %s with %j as %s", (error, reply, hint) => {
  expect(hintFor(error, 0, reply)).toBe(hint);
});

it("takes a block that was opened for a reply that broke off, unless the provider ended it", () => {
  const content = [{ type: "thinking", thinking: "" }];
  expect(hintFor("terminated", 0, { content })).toBe("final");
  expect(hintFor("An unknown error occurred", 0, { content, rawStopReason: "OTHER" })).toBe("mute");
});
