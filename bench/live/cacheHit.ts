/** Whether a real server serves the cache-sharing summary request from its prompt cache. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "../../harness/content.ts";
import { connect } from "../../harness/rpc.ts";
import { sandbox } from "../../harness/sandbox.ts";
import { replyIn } from "../../src/domain/session/Messages.ts";
import { prompt } from "../../src/domain/session/Usage.ts";
import type { Written } from "./witness.ts";

export interface CacheHit {
  /** The size of the agent's last request, and how much of the summary request the server had cached. */
  readonly agent: number;
  readonly cached: number;
}

/** The replies are kept short, since only the server's count matters here. */
export const cacheHit = async (baseUrl: string, giveUpMs: number): Promise<CacheHit> => {
  await using box = await sandbox({
    extensions: [join(import.meta.dirname, "witness.ts")],
    baseUrl,
    window: 32_768,
    model: { maxTokens: 40, input: ["text"], cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 } },
    config: { summarizer: "one-pass", resume: "never", retry: { maxRetries: 0 } },
  });
  const pi = await connect(box, [], giveUpMs);
  for (const round of [0, 1]) await pi.prompt(`${text("prose", 1200, round)}\nJust reply OK.`);
  const agent = prompt(pi.entries().map(replyIn).findLast(Boolean)?.usage);
  await pi.prompt("/compaction now");
  await pi.until(() => pi.entries().some(({ type }) => type === "custom"));
  const [first = ""] = readFileSync(join(box.cwd, "written.jsonl"), "utf8").split("\n");
  const { purpose, cached = 0 } = JSON.parse(first) as Written;
  return { agent, cached: purpose === "shared" ? cached : 0 };
};
