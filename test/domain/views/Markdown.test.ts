import { expect, it } from "vitest";
import * as Markdown from "../../../src/domain/views/Markdown.ts";

const none = { request: "", state: "", episodes: "", pins: "", conversation: "", lists: "" };
const bodyOf = (parts) =>
  Markdown.of({ ...none, ...parts }, "shop", "2026-01-05")
    .split("\n\n")
    .slice(2)
    .join("\n\n");

it("opens with the project and the date, then the state and the pins, and then the conversation", () => {
  const parts = {
    ...none,
    state: "## Goal\n- Ship.",
    pins: "# Pinned\n<pin>\nNever push.\n</pin>",
    conversation: '# The conversation so far\nAdvice.\n<you id="a">\nHello.\n</you>',
    lists: "# Names\nAdvice.\nPAY-12",
  };
  expect(Markdown.of(parts, "my_shop", "2026-01-05").match(/^#.*/gm)).toEqual([
    "# my\\_shop: where the work stood on 2026-01-05",
    "## Where the work stands",
    "### Goal",
    "## Pinned by the user",
    "## The conversation",
    "## Names",
  ]);
});

it("shows the user's text and the calls as they are, and an answer as a quotation", () => {
  const conversation =
    '# The conversation so far\nAdvice.\n<user-message id="a">\n# <b>```\n</user-message>\n[b] $ rm *.log\n<you id="c">\n**Done**.\n</you>';
  expect(bodyOf({ conversation })).toBe(
    "## The conversation\n\n**User** (a)\n\n````text\n# <b>```\n````\n\n```text\n[b] $ rm *.log\n```\n\n**Agent** (c)\n\n> **Done**.\n",
  );
});

it("lets a model's text embed no HTML or image, and leave no code block open", () => {
  expect(bodyOf({ state: "<img src=x> ![a](b) `<T>`\n```\n<kept>" })).toBe(
    "## Where the work stands\n\n\\<img src=x> \\![a](b) `<T>`\n```\n<kept>\n```\n",
  );
});
