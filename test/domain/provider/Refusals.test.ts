import { expect, it } from "vitest";
import { speaksOfSize, statedWindow } from "../../../src/domain/provider/Refusals.ts";

it.each([
  ["prompt is too long: 213462 tokens > 200000 maximum", 200_000],
  ["input length and `max_tokens` exceed context limit: 198000 + 8192 > 200000", 200_000],
  ["This model's maximum context length is 16384 tokens. However, you requested 122946 tokens", 16_384],
  ["Requested token count exceeds the model's maximum context length of 131,072 tokens", 131_072],
  ["Input length (265330) exceeds model's maximum context length (262144).", 262_144],
  ["The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)", 1_048_575],
  ["This model's maximum prompt length is 131072 but the request contains 537812 tokens", 131_072],
  ["Input length (160062 tokens) exceeds the maximum allowed length (59862 tokens).", 59_862],
  ["The input (61709 tokens) is longer than the model's context length (40960 tokens).", 40_960],
  ["request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it", 8192],
  ["prompt token count of 140000 exceeds the limit of 128000", 128_000],
  ["Your request exceeded model token limit: 262144 (requested: 291351)", 262_144],
  ["Prompt contains 40000 tokens, too large for model with 32768 maximum context length", 32_768],
  ["Range of input length should be [1, 30720]", 30_720],
  ["prompt too long; exceeded max context length by 5000 tokens", undefined],
  ["request body exceeds the limit of 10485760 bytes", undefined],
  ["invalid params, context window exceeds limit (2013)", undefined],
  ["Your input exceeds the context window of this model", undefined],
])("reads the window from: %s", (error, window) => {
  expect(statedWindow(error)).toBe(window);
});

it.each([
  ["400 The conversation is too big for this deployment", true],
  ['400: {"message":"input does not fit, please shorten it"}', true],
  ["422 `inputs` tokens + `max_new_tokens` must be <= 4096", true],
  ['400: {"message":"Unsupported field","type":"invalid_request_error"}', false],
  [
    "400 max_tokens is too large: 16384. This model supports at most 4096 completion tokens, whereas you provided 16384.",
    false,
  ],
  ["413 Request too large: rate limit of tokens per minute", false],
  ['400: {"message":"Budget has been exceeded! Current cost: 10.2","type":"invalid_request_error"}', false],
  ['400: {"message":"Server is at capacity","type":"invalid_request_error"}', false],
  ["400 Invalid 'messages[3].tool_calls[0].id': string too long", false],
  ["400 Invalid 'messages[3].content': string too long", true],
  ["400 max_tokens (32000) exceeds the limit for this model", false],
  ["400 Token budget exceeded for this prompt", true],
  ['{"error":{"message":"The conversation is too big for this deployment."}}', true],
  ["context deadline exceeded", false],
  ["400 The request took too long", false],
  ["400 The request exceeded the time limit", false],
  ["The model is at capacity, please retry your request", false],
  ["400 Context capacity reached", true],
  ["504 The upstream server took too long", false],
  ["500 request too large for the moment", false],
])("knows whether this speaks of size: %s", (error, expected) => {
  expect(speaksOfSize(error)).toBe(expected);
});
