import { expect, it } from "vitest";
import { rereading } from "../../bench/rereading.ts";
import { text } from "../../harness/content.ts";
import { PAID_WRITES } from "../../harness/prices.ts";
import { tokensIn } from "../../harness/provider.ts";

const CONTENT = text("code", 8000);
const call = (id, name, args, result = "ok") => ({ id, name, args, result, isError: false });
const read = call("read", "read", { path: "/repo/src/a.ts" }, CONTENT);
const edit = call("edit", "edit", { path: "src/a.ts" });

/** Each step is its calls, the calls whose results its request holds, and the cached part of its 10,000 tokens. */
const estimate = (...steps) => {
  const { see, total } = rereading(PAID_WRITES);
  for (const [calls, held, cached = 10_000] of steps)
    see({ calls }, { turns: held.map(({ id, result }) => ({ answers: id, text: result })), prompt: 10_000, cached });
  return total();
};

it("charges nothing while the content is in context, or when the recording read it again", () => {
  const again = { ...read, id: "again" };
  expect(estimate([[read], []], [[edit], [read]])).toEqual({ files: 0, dollars: 0 });
  expect(estimate([[read], []], [[again], []], [[edit], [again]])).toEqual({ files: 0, dollars: 0 });
});

it("charges one request and the file, then carries it at the cache's price until it is removed", () => {
  const second = { ...edit, id: "second" };
  const size = tokensIn(CONTENT);
  const { files, dollars } = estimate(
    [[read], []],
    [[edit], []],
    [[second], [edit]],
    [[], [edit, second], 0],
    [[], []],
  );
  expect(files).toBe(1);
  expect(dollars * 1e6).toBeCloseTo(10_000 * 0.3 + 40 * 15 + size * 3.75 + size * 0.3 + size * 3.75);
});

it("counts a trimmed result as lost, but not a file that the agent wrote in a call that is still there", () => {
  expect(estimate([[read], []], [[edit], [{ ...read, result: "[trimmed]" }]]).files).toBe(1);
  const write = call("write", "write", { path: "src/a.ts", content: CONTENT });
  expect(estimate([[write], []], [[edit], [{ ...write, result: "" }]]).files).toBe(0);
  expect(estimate([[write], []], [[edit], []]).files).toBe(1);
});

it.each([
  ["node './src/a.ts' --check", 1],
  ["cd src && cat a.ts", 1],
  ["cat test/a.ts data.ts", 0],
])("finds the file in the command %s %i times", (command, files) => {
  expect(estimate([[read], []], [[call("bash", "bash", { command })], []]).files).toBe(files);
});
