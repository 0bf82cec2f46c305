import { asFile, work } from "../../harness/content.ts";
import { EntryType } from "../../src/domain/Names.ts";
import { memorySession } from "../../src/testing.ts";

export const quickRetry = { retry: { maxRetries: 1, baseDelayMs: 5 } };
export const midConversation = { compat: { supportsMidConvoSystemMessages: true } };

export const entriesOf = (pi, kind) =>
  pi.entries().flatMap((entry) => (entry.customType === EntryType[kind] ? [entry.data] : []));

export const occurrences = (text, part) => text.split(part).length - 1;

/** Holds a scripted reply until the test releases it. */
export const gate = (reply) => {
  const { promise, resolve } = Promise.withResolvers();
  return { script: (...args) => promise.then(() => reply(...args)), release: resolve };
};

/** Runs `prompt`, queues `messages` while its first reply is held by a `gate`, and then releases that. */
export const runWithQueued = async (pi, release, prompt, type, messages) => {
  const run = pi.prompt(prompt);
  await pi.until(() => pi.provider.exchanges.length > 0);
  await Promise.all(messages.map((message) => pi.send(type, { message })));
  release();
  await run;
};

/** An extension of someone else's, as `agentFiles`. */
export const otherExtension = (body, name = "other") => ({
  [`extensions/${name}.ts`]: `export default (pi) => { ${body} };`,
});

export const say = async (pi, command) => (await pi.prompt(`/compaction ${command}`), pi.notices().at(-1));
export const nextRequest = async (pi) => (await pi.prompt("Go on."), pi.provider.by("agent").at(-1).text);
export const hears = (pi, text) => pi.until(() => pi.notices().some((notice) => notice.includes(text)));

/** A session of about 50,000 tokens whose first message is `opening`. No checkpoint quotes its first result. */
export const opensWith = (opening) => {
  const session = memorySession();
  session.user(opening);
  session.tool("read", { path: "notes.txt" }, "Noted, and nothing else.");
  session.assistant("Yes.");
  return asFile(work(session, 50_000));
};

/** RPC has no `/tree`, so another extension offers it as `/go <id>`, or with a summary `/go <id> summary`. */
export const tree = otherExtension(
  `pi.registerCommand("go", { handler: (args, ctx) => ctx.navigateTree(args.split(" ")[0], { summarize: args.includes(" ") }) });`,
);
