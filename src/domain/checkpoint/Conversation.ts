/**
 * Gathers what was said on a branch, in order: what the user put in, other extensions' messages, the agent's answers,
 * and the skills and the to-do list that it works from. Only who spoke and when decides what is gathered, never what
 * the words mean. Nothing is clipped here, so that secrets can still be recognised.
 */
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { NAME } from "../Names.ts";
import { type HistoryMessage, said, splitAt } from "../session/Branch.ts";
import { pointsAtRecall } from "../session/Edits.ts";
import { callsOf, isCompaction, textOf } from "../session/Messages.ts";
import * as Stored from "../session/Stored.ts";
import { type Details, handoffIn, type Utterance, wordsIn } from "../session/Stored.ts";
import { isSkill, mayAskOrPlan, mayLoadSkill, outcomeOf } from "../tools/KnownTools.ts";
import * as Todos from "../tools/Todos.ts";
import * as ToolUse from "../tools/ToolUse.ts";
import * as Drops from "../visibility/Drops.ts";
import * as Runs from "./Runs.ts";

export interface Item extends Utterance {
  /** The index of the item's message among the lines. It is negative for an item from before a handoff. */
  readonly at: number;
  /** The work at hand probably depends on this item, so it gets room before older items do. */
  readonly isCurrent?: boolean;
  /** One of the last few answers. It may be a draft that the user approved before a question came between. */
  readonly isRecent?: boolean;
  /** An early compaction has promised to keep it whole. */
  readonly isPromised?: boolean;
}

export interface Conversation {
  /**
   * The messages of the newest run, whether or not they leave the context. If another extension began that run, the
   * user's last request comes first.
   */
  readonly request: ReadonlyArray<Item>;
  readonly status: Runs.Status;
  /** What leaves the context, oldest first. That may include the messages of `request`. */
  readonly items: ReadonlyArray<Item>;
}

type Branch = ReadonlyArray<SessionEntry>;

/**
 * A skill stays quoted, a `!` command current and an answer recent, until the agent has given this many answers after it.
 */
const RECENT_ANSWERS = { skill: 5, shell: 2, answer: 3 } as const;
/** Shorter text beside a call mostly announces the call, so it is kept only while it is recent. */
const MIN_ASIDE_CHARS = 400;
/** The shortest text that is quoted only once. For a shorter one, the note in its place would save little. */
export const MIN_PASSAGE_CHARS = 400;
/** The most items of each type that are gathered. No checkpoint has room for more. */
const MOST = { answer: 150, extension: 30, skill: 6 } as const;

/** How an earlier request is marked if the agent did not finish it. */
const UNANSWERED: Partial<Record<Runs.Status, string>> = {
  "stopped before it was finished": "interrupted",
  "failed before it was finished": "failed",
};

export const isUsersInput = ({ type }: Utterance): boolean => type === "user" || type === "shell";

/** What one message says. The results of tools are read apart from this. */
const utterancesIn = (line: HistoryMessage): ReadonlyArray<Utterance> => {
  const { id, message } = line;
  switch (message.role) {
    case "user": {
      const { text, images, skill, steps } = said(line) ?? {};
      if (text === undefined) return [];
      const typed: Utterance = { type: "user", id, text, ...(images && { images }) };
      return skill && steps ? [typed, { type: "skill", id, text: steps, source: skill }] : [typed];
    }
    case "bashExecution": {
      const status = message.cancelled ? "aborted" : message.exitCode ? `exit ${message.exitCode}` : undefined;
      return [{ type: "shell", id, text: textOf(message), ...(status && { status }) }];
    }
    case "custom": {
      const [source, text] = [String(message.customType), textOf(message)];
      if (source.startsWith(NAME) || !text.trim()) return [];
      return [{ type: "extension", id, text, source, ...(!message.display && { isHidden: true }) }];
    }
    case "assistant": {
      const text = callsOf(message).length === 0 ? textOf(message).trim() : "";
      return text ? [{ type: "answer", id, text }] : [];
    }
    default:
      return [];
  }
};

/** The user's answers to question tools, the skills that the agent read, and its to-do list, which began as `list`. */
const fromTools = (lines: ReadonlyArray<HistoryMessage>, list: Item | undefined): ReadonlyArray<Item> => {
  const items: Array<Item> = [];
  let todos = list;
  for (const use of ToolUse.allIn(lines, (tool, args) => mayAskOrPlan(tool) || mayLoadSkill(args))) {
    const { id, at, caller, output } = use;
    const meaning = outcomeOf(use);
    if (meaning.kind === "question") {
      // What the agent wrote beside its question, such as a plan, is what the user answered.
      const text = caller && items.every((item) => item.id !== caller.id) ? textOf(caller.message).trim() : "";
      if (caller && text) items.push({ type: "answer", id: caller.id, at, text });
      for (const answer of meaning.answers) items.push({ type: "user", id, at, ...answer });
    } else if (meaning.kind === "read" && output) {
      for (const source of meaning.paths.filter(isSkill)) items.push({ type: "skill", id, at, text: output, source });
    } else if (meaning.kind === "todos") {
      const changed = Todos.after(todos?.todos ?? [], meaning);
      const text = changed.map((todo) => `- [${todo.status}] ${todo.text}`).join("\n");
      // A call that only looks at the list leaves it where it was last touched.
      if (text !== todos?.text || meaning.how !== "reported") todos = { type: "todos", id, at, text, todos: changed };
    }
  }
  return todos?.todos?.some(Todos.isOpen) ? [...items, todos] : items;
};

/**
 * The last text that the agent wrote beside a call before each of its answers and each message of the user's. The
 * message may refer to that text, as in "Shall I send the draft above?".
 */
const asidesIn = (lines: ReadonlyArray<HistoryMessage>): ReadonlyArray<Item> => {
  const asides: Array<Item> = [];
  let last: Item | undefined;
  lines.forEach(({ id, message }, at) => {
    if (callsOf(message).length > 0) {
      const text = textOf(message).trim();
      if (text) last = { type: "answer", id, at, text };
    } else if (last && (message.role === "assistant" || message.role === "user")) {
      asides.push(last);
      last = undefined;
    }
  });
  return asides;
};

/** What was said before a handoff. Releases that stored no conversation kept the user's words alone. */
export const handedOver = (branch: Branch): ReadonlyArray<Item> =>
  Stored.allIn(branch, handoffIn)
    .flatMap(
      ({ conversation, words }): ReadonlyArray<Utterance> =>
        conversation ?? words.map((each) => ({ type: "user", ...each })),
    )
    .map((utterance, index, all) => ({ ...utterance, at: index - all.length - 1 }));

/** The ids of the messages that a handoff copied into the session, where its stored conversation holds them too. */
const copiesOn = (branch: Branch): ReadonlySet<string> =>
  new Set(
    Stored.allIn(branch, handoffIn).some(({ conversation }) => conversation)
      ? branch.slice(0, branch.findIndex(isCompaction) + 1).map(({ id }) => id)
      : [],
  );

/** The messages of `lines` and of the sessions and branches before them, oldest first. No tool's result is read. */
export const messagesIn = (branch: Branch, lines: ReadonlyArray<HistoryMessage>): ReadonlyArray<Item> => {
  const skipped = Runs.attachedIn(branch).union(copiesOn(branch));
  const onOtherBranches = new Map(Stored.allIn(branch, wordsIn).map((words) => [words.id, words.said]));
  const dropped = Drops.on(branch);
  const items = handedOver(branch).flatMap((item): Item | ReadonlyArray<Item> => {
    const { type, id, at, question } = item;
    if (!dropped.has(id)) return item;
    return type === "user" && question === undefined ? { type, id, at, text: Drops.pointerTo(id) } : [];
  });
  lines.forEach((line, at) => {
    if (line.message.role === "toolResult" || skipped.has(line.id)) return;
    for (const utterance of utterancesIn(line)) items.push({ ...utterance, at });
    if (dropped.has(line.id)) return;
    for (const text of onOtherBranches.get(line.id) ?? [])
      items.push({ type: "user", id: line.id, at, text, status: "on a branch that was left" });
  });
  return items;
};

/**
 * The messages for which a checkpoint has one quotation together with one of `ids`: a long input that was sent again,
 * and a handed-over message and its copy. `lines` are the messages that have left the context.
 */
export const twinsOf = (
  branch: Branch,
  lines: ReadonlyArray<HistoryMessage>,
  ids: ReadonlySet<string>,
): ReadonlyArray<string> => {
  const items = messagesIn(branch, lines);
  const isSame = (a: Utterance, b: Utterance): boolean => a.type === b.type && a.text === b.text;
  const copies = copiesOn(branch);
  const pairs = lines
    .filter(({ id }) => copies.has(id))
    .flatMap(utterancesIn)
    .map((copy) => [copy.id, items.findLast((item) => item.at < 0 && isSame(item, copy))?.id ?? copy.id]);
  const all = ids.union(new Set(pairs.filter((pair) => pair.some((id) => ids.has(id))).flat()));
  const long = items.filter(
    (item) =>
      isUsersInput(item) && !item.images && item.question === undefined && item.text.length >= MIN_PASSAGE_CHARS,
  );
  const repeats = long.filter(({ id }) => all.has(id)).flatMap((item) => long.filter((other) => isSame(item, other)));
  return [...all.union(new Set(repeats.map(({ id }) => id))).difference(ids)];
};

/** Everything that was said in `lines` and before them, oldest first. */
export const allIn = (branch: Branch, lines: ReadonlyArray<HistoryMessage>): ReadonlyArray<Item> => {
  const messages = messagesIn(branch, lines);
  const list = messages.find(({ type }) => type === "todos");
  return [...messages.filter((item) => item !== list), ...fromTools(lines, list)].toSorted((a, b) => a.at - b.at);
};

/**
 * Marks the items that are current, and leaves out those that no checkpoint would show. `answersKept` is the number of
 * answers that stay in the context, and `requestAt` is the index of the latest request. The `asides` join the answers,
 * but make nothing older.
 */
const sifted = (
  items: ReadonlyArray<Item>,
  asides: ReadonlySet<Item>,
  answersKept: number,
  requestAt: number,
): ReadonlyArray<Item> => {
  const seen = { answer: 0, extension: 0, skill: 0 };
  const sources = new Set<string>();
  const repliedTo = items.findLast(({ type, at }) => type === "answer" && at < requestAt);
  return [...asides, ...items]
    .toSorted((a, b) => a.at - b.at)
    .toReversed()
    .flatMap((item): Item | ReadonlyArray<Item> => {
      const age = answersKept + seen.answer;
      const isNewest = !sources.has(`${item.type} ${item.source}`);
      sources.add(`${item.type} ${item.source}`);
      switch (item.type) {
        case "user":
          return item;
        case "todos":
          return { ...item, isCurrent: true };
        case "shell":
          return { ...item, isCurrent: age < RECENT_ANSWERS.shell };
        case "skill":
          return isNewest && age < RECENT_ANSWERS.skill && seen.skill++ < MOST.skill
            ? { ...item, isCurrent: true }
            : [];
        case "extension":
          return isNewest || (!item.isHidden && seen.extension++ < MOST.extension)
            ? { ...item, isCurrent: isNewest }
            : [];
        case "answer": {
          if (seen.answer >= MOST.answer) return [];
          if (!asides.has(item)) {
            seen.answer++;
            return { ...item, isCurrent: item === repliedTo, isRecent: age < RECENT_ANSWERS.answer };
          }
          // An aside is as old as the answer that follows it, which has been counted already.
          const isRecent = age <= RECENT_ANSWERS.answer;
          return isRecent || item.text.length >= MIN_ASIDE_CHARS ? { ...item, isRecent } : [];
        }
      }
    })
    .toReversed();
};

/**
 * The ids of the entries that an early compaction promised to keep whole. An input that was shortened to fit a request
 * is excluded, because the model never saw it whole.
 */
const promisedBy = (whole: Details["whole"], branch: Branch): ReadonlySet<string> => {
  if (!whole) return new Set();
  const from = branch.findIndex(({ id }) => id === whole.from);
  const ids = new Set([...whole.ids, ...(from < 0 ? [] : branch.slice(from).map(({ id }) => id))]);
  for (const entry of branch) if (entry.type === "context_edit" && pointsAtRecall(entry)) ids.delete(entry.targetId);
  return ids;
};

/**
 * The conversation when the first `end` of `lines` leave the context. The latest request is the last one before the
 * entry `asOf`, if that is given.
 */
export const of = (
  branch: Branch,
  lines: ReadonlyArray<HistoryMessage>,
  end: number,
  whole?: Details["whole"],
  asOf?: string,
): Conversation => {
  const positions = new Map<string, number>();
  const [asked] = asOf === undefined ? [lines] : splitAt(branch, lines, asOf);
  asked.forEach(({ id, message: { role } }, at) => (role === "user" || role === "custom") && positions.set(id, at));
  const runs = Runs.of(branch);
  const latest = runs.findLast(({ requests }) => requests.some((id) => positions.has(id)));
  const promised = promisedBy(whole, branch);
  const unanswered = new Map(
    runs.filter((run) => run !== latest).map(({ requests, status }) => [requests.at(-1), UNANSWERED[status]]),
  );
  const marked = (item: Item): Item => {
    const status = item.type === "user" && unanswered.get(item.id);
    return { ...item, ...(status && { status }), isPromised: isUsersInput(item) && promised.has(item.id) };
  };

  const all = allIn(branch, lines.slice(0, end));
  const requestOf = (run: Runs.Run | undefined): ReadonlyArray<Item> => {
    const own = (run?.requests ?? []).flatMap((id) => {
      const at = positions.get(id) ?? lines.length;
      const [first] = lines[at] ? utterancesIn(lines[at]) : [];
      return first ? { ...first, at } : [];
    });
    // Until the user writes after a handoff, their request is the one in the conversation that was handed over.
    return copiesOn(branch).has(own[0]?.id ?? "")
      ? all.filter(({ type, at, question }) => type === "user" && at < 0 && question === undefined).slice(-own.length)
      : own;
  };
  const request = requestOf(latest);
  const isTyped = (id: string): boolean => lines[positions.get(id) ?? -1]?.message.role === "user";
  const lastTyped = runs.findLast(({ requests }) => requests.some(isTyped));
  const before = lastTyped === latest ? [] : requestOf(lastTyped).filter(isUsersInput);
  const gathered = new Set(all.map(({ id }) => id));
  const asides = new Set(asidesIn(lines).filter(({ id, at }) => at < end && !gathered.has(id)));
  const answersKept = lines
    .slice(end)
    .flatMap(utterancesIn)
    .filter(({ type }) => type === "answer").length;
  return {
    request: [...before, ...request].map(marked),
    status: latest?.status ?? "answered",
    items: sifted(all, asides, answersKept, request[0]?.at ?? Infinity).map(marked),
  };
};
