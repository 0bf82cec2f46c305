/**
 * Reduces the agent's tool calls to a few lines for the checkpoint. An action is a call that may have changed
 * something, so read-only calls are left out. A repeated call shows only its last run.
 *
 * Each action has a kind, such as `git commit`. Lines are handed out in turns: the newest call of every kind, then the
 * second newest, and so on. A hundred runs of one program thus cannot push out the only run of another. A kind that
 * gets no line is still named where it was last used.
 *
 * A line says how a call ended at the time, never what is true now.
 */
import { present, printable } from "../../Format.ts";
import { COMPACT_TOOL } from "../../Names.ts";
import { valueText } from "../../session/Messages.ts";
import { slice } from "../../Text.ts";
import { sum } from "../../Tokens.ts";
import { escapeUserTags, type Reader, type Row, type Rows, takeWithin } from "../Quoting.ts";
import { type Call, relativeTo } from "./Files.ts";
import * as Output from "./Output.ts";
import { kindOf, stepsOf } from "./Shell.ts";

export interface Action {
  /** `id` is the entry that holds the result, and `callId` is the entry that holds the call. */
  readonly id: string;
  readonly callId: string;
  readonly at: number;
  readonly type: "command" | "tool";
  /** The folder that a command began by changing to, if that is not the working folder. */
  readonly folder: string;
  readonly call: string;
  readonly output: string;
  readonly kinds: ReadonlyArray<string>;
  /** Who made the call and how it ended, where that is worth saying: "run by a script", "exit 2". */
  readonly remarks: ReadonlyArray<string>;
  /** Whether it failed, or printed errors behind a pipe that hid its exit code. */
  readonly wentWrong: boolean;
}

export interface Actions {
  /** The groups, in order of priority. The actions of one group are shown together or not at all. */
  readonly groups: ReadonlyArray<ReadonlyArray<Action>>;
  /** Each kind at its last use, newest first. */
  readonly kinds: ReadonlyArray<Row>;
}

const TOKENS = { lines: 1400, kinds: 600 } as const;
/** No more groups or kinds than this ever fit in `TOKENS`. This many of the newest failures get a higher priority. */
const MOST = { groups: 70, kinds: 100, failures: 3 } as const;
/**
 * The most lines for one kind. Runs of an ordinary command differ little, so they get few. A `deed` is a call that
 * matters by itself: a call of a tool other than the shell, a refused call, or a job left in the background.
 */
const TURNS = { command: 2, deed: 20 } as const;

const CALL_CHARS = 180;
const STEP_CHARS = 60;
const MAX_LATER_STEPS = 4;
const OUTPUT_CHARS = 160;
const ERROR_CHARS = 400;

/** Pi's errors for a mistake in the model's call. Any other error may mean that a hook or the user refused the call. */
const SLIP =
  /^(?:Could not (?:find|edit)|Found \d+ occurrences|No changes made|Offset \d|Path not found|Validation failed|Operation aborted|Tool \S+ not found|edits\[\d|E(?:NOENT|ISDIR|NOTDIR):|rg: |.{0,40} was not executed)/;
const CUT_SHORT = /Command (?:aborted|timed out)[^\n]*\s*$/;
const LEADING_CD = /^\s*cd +(?:"([^"$`\n]+)"|'([^'\n]+)'|([^\s;&|$`"']+)) *(?:&&|;|\n)\s*(?=\S)/;

/** An action before it is known to be worth a line. */
interface Candidate extends Pick<Action, "type" | "folder" | "call" | "kinds"> {
  readonly use: Call;
  /** A key that runs share if they differ only in how their output was filtered. */
  readonly job: string;
  readonly turns: number;
  /** The older runs of the same job. */
  readonly earlier: Array<Candidate>;
}

/** Pi records a hook's refusal as an error like any other, but a command that ran has an exit code. */
const wasRefused = ({ failed, exitCode, output }: Call): boolean =>
  failed && exitCode === undefined && !SLIP.test(output) && !CUT_SHORT.test(output.slice(-80));

const fromCommand = (use: Call, command: string, inBackground: boolean, cwd: string): Candidate => {
  const cd = LEADING_CD.exec(command);
  const folder = cd ? relativeTo(cwd, cd[1] ?? cd[2] ?? cd[3] ?? "") : ".";
  const call = command.slice(cd?.[0].length ?? 0).trim();
  const steps = stepsOf(call).map((step) => ({ ...step, kind: kindOf(step) }));
  const isDeed = inBackground || wasRefused(use) || steps.some((step) => step.inBackground);
  const kinds = [...new Set(steps.flatMap(({ kind }) => kind ?? []))];
  const unfiltered = steps.filter(({ isPipedInto, kind }) => !isPipedInto || kind);
  // The body of a here-document is in no step.
  const job = call.includes("<<") ? call : unfiltered.map(({ source }) => source.replace(/ 2>&1$/, "")).join(";");
  return {
    use,
    type: "command",
    folder: folder === "." ? "" : folder,
    call,
    kinds: isDeed && kinds.length === 0 ? [steps[0]?.words[0] ?? use.tool] : kinds,
    job: `${folder} ${job}`,
    turns: isDeed ? TURNS.deed : TURNS.command,
    earlier: [],
  };
};

/** A call with no kinds gets no line. */
const candidateOf = (use: Call, cwd: string): Candidate => {
  const { meaning, tool, args } = use;
  if (meaning.kind === "shell") return fromCommand(use, meaning.command, meaning.inBackground, cwd);
  // Files, to-dos and the user's answers are shown in their own ways. A tool that has no row may have done anything.
  const isShown = (meaning.kind === "unknown" && tool !== COMPACT_TOOL) || wasRefused(use);
  const paths = "paths" in meaning ? meaning.paths : [];
  const fields =
    isShown && paths.length === 0 ? Object.entries(args).map(([key, value]) => `${key}: ${valueText(value)}`) : paths;
  // Short arguments come first, so that clipping leaves them whole.
  const call = `${tool}(${fields.toSorted((a, b) => a.length - b.length).join(", ")})`;
  const kind = [tool, args["tool"], args["action"]]
    .filter((word) => typeof word === "string" && /^[\w.:-]{1,40}$/.test(word))
    .join(" ");
  return {
    use,
    type: "tool",
    folder: "",
    call,
    kinds: isShown ? [kind] : [],
    job: call,
    turns: TURNS.deed,
    earlier: [],
  };
};

const actionOf = ({ use, type, folder, call, kinds, earlier }: Candidate): Action => {
  const { id, at, caller, by, output, failed, exitCode, meaning } = use;
  const passed = failed ? earlier.filter((run) => !run.use.failed).length : 0;
  const remarks = [
    by === "script" && "run by a script",
    meaning.kind === "shell" && meaning.inBackground && "in the background",
    failed && (exitCode ? `exit ${exitCode}` : "error"),
    earlier.length > 0 && `last of ${earlier.length + 1} runs${passed > 0 ? `, of which ${passed} gave no error` : ""}`,
  ].filter((remark) => remark !== false);
  const wentWrong = failed || (type === "command" && /[|;]/.test(call) && Output.showsError(output));
  return { id, callId: caller?.id ?? id, at, type, folder, call, output, kinds, remarks, wentWrong };
};

/** The last run of each job, newest first. Calls are read backwards, and only until more kinds are known than fit. */
const lastRuns = (calls: ReadonlyArray<Call>, cwd: string): ReadonlyArray<Candidate> => {
  const runs = new Map<string, Candidate>();
  const kinds = new Set<string>();
  for (const use of calls.toReversed()) {
    if (kinds.size > MOST.groups + MOST.kinds) break;
    const candidate = candidateOf(use, cwd);
    if (candidate.kinds.length === 0) continue;
    for (const kind of candidate.kinds) kinds.add(kind);
    const later = runs.get(candidate.job);
    if (later) later.earlier.push(candidate);
    else runs.set(candidate.job, candidate);
  }
  return [...runs.values()];
};

const wordsOf = ({ job }: Candidate): ReadonlySet<string> => new Set(job.slice(0, 500).match(/[\p{L}\p{N}]+/gu));

/** The later run of the same kind that is most like `failure` and did not fail. */
const mendOf = (failure: Candidate, runs: ReadonlyArray<Candidate>): Candidate | undefined => {
  const words = wordsOf(failure);
  return runs
    .filter(
      ({ use, kinds }) => use.at > failure.use.at && !use.failed && kinds.some((kind) => failure.kinds.includes(kind)),
    )
    .map((run) => ({ run, own: wordsOf(run) }))
    .map(({ run, own }) => ({ run, likeness: (own.intersection(words).size + 1) / (own.size + 1) }))
    .toSorted((a, b) => b.likeness - a.likeness)[0]?.run;
};

/**
 * The actions among `calls` that leave the context, which are those before `end`.
 *
 * A failure is never shown without the later runs that may have fixed it. No pattern can tell that `tox` runs the tests
 * that failed under `pytest`, so the last run of every later kind has priority over the failure.
 */
export const of = (calls: ReadonlyArray<Call>, end: number, cwd: string): Actions => {
  const runs = lastRuns(calls, cwd).filter(({ use }) => use.at < end);
  const taken = new Map<string, number>();
  const longest = new Map<string, Candidate>();
  const lastUse = new Map<string, number>();
  const turnOf = new Map<Candidate, number>();
  for (const run of runs) {
    const keys = run.kinds.map((kind) => `${run.turns} ${kind}`);
    const turn = Math.min(...keys.map((key) => taken.get(key) ?? 0));
    if (turn < run.turns) turnOf.set(run, turn);
    for (const key of keys) taken.set(key, (taken.get(key) ?? 0) + 1);
    for (const kind of run.kinds) {
      if (!lastUse.has(kind)) lastUse.set(kind, run.use.at);
      if (
        run.type === "command" &&
        !run.use.failed &&
        run.call.length > (longest.get(kind)?.call.length ?? 2 * CALL_CHARS)
      )
        longest.set(kind, run);
    }
  }
  // A long script may exist only in its command, and a failure that was never run again may still be unfixed. Both get
  // a turn of 0.5, which is after each kind's first line and before any kind's second.
  const failures = runs.filter(({ use }) => use.failed).slice(0, MOST.failures);
  for (const run of [...failures, ...longest.values()]) turnOf.set(run, Math.min(turnOf.get(run) ?? 1, 0.5));

  const groups = [...turnOf]
    .toSorted(([, a], [, b]) => a - b)
    .slice(0, MOST.groups)
    .map(([run]) => {
      const action = actionOf(run);
      // A filter can hide an error, so the failure that came just before a differently filtered run stays.
      const before = run.earlier.find(({ call }) => call !== run.call);
      const isHidden = before?.use.failed && !action.wentWrong && run.call.includes("|");
      const companion = action.wentWrong ? mendOf(run, runs) : isHidden ? before : undefined;
      return companion ? [action, actionOf(companion)] : [action];
    });
  return { groups, kinds: [...lastUse].slice(0, MOST.groups + MOST.kinds).map(([text, at]) => ({ at, text })) };
};

/** The start of `text` on one line, so that no call can pass for a heading or for another action. */
const start = (text: string, chars: number): string => {
  const shown = text.length > chars ? `${slice(text, 0, chars).replace(/\s+\S{0,20}$/, "")} …` : text;
  return printable(shown.trim().replace(/\s*\n\s*/g, " ⏎ "));
};

/** The steps that a long command went on to run after the part of it that is quoted. */
const laterSteps = (command: string): ReadonlyArray<string> => {
  const quoted = command.slice(0, CALL_CHARS - 20);
  const later = stepsOf(command).filter((step) => kindOf(step) && !quoted.includes(step.source.slice(0, 20)));
  const byKind = new Map(later.map((step) => [kindOf(step), start(step.source, STEP_CHARS)]));
  return [...byKind.values()].slice(-MAX_LATER_STEPS);
};

/** The checkpoint's line for `action`. `before` is the action on the previous line, whose `cd` need not be repeated. */
const lineOf = (action: Action, cwd: string, before?: Action): string => {
  const { type, folder, remarks, wentWrong } = action;
  const relative = (text: string): string => (cwd.length > 1 ? text.replaceAll(`${cwd}/`, "") : text);
  const call = folder || /\bcd /.test(action.call) ? action.call : relative(action.call);
  const isClipped = call.length > CALL_CHARS;
  const later = isClipped && type === "command" ? laterSteps(call) : [];
  const cd = folder && start(folder, CALL_CHARS);
  const place = cd && (folder === before?.folder && cd.length > 8 ? "(same folder) " : `cd ${cd} && `);
  const excerpts = Output.excerpt(relative(action.output), type === "command", wentWrong ? ERROR_CHARS : OUTPUT_CHARS);
  const pieces = [
    // A result does not show its call, so a clipped call points at the entry that has the rest of it.
    `[${isClipped ? action.callId : action.id}]`,
    `${type === "command" ? "$ " : ""}${place}${start(call, CALL_CHARS)}`,
    later.length > 0 && `(then: ${later.join("; ")})`,
    remarks.length > 0 && `(${remarks.join(", ")})`,
    excerpts.length > 0 && `→ ${excerpts.join(" ⏎ ")}`,
  ];
  return escapeUserTags(pieces.filter(Boolean).join(" "));
};

/** Wraps the kinds that stand next to each other in the conversation. */
export const alsoRan = (kinds: ReadonlyArray<string>): string => `[also ran: ${kinds.join(", ")}]`;

/** The lines that fit `room`, and the `kinds` that have none. */
export const render = (
  { groups, kinds }: Actions,
  room: number,
  cwd: string,
  { count }: Reader,
): Rows & { readonly kinds: ReadonlyArray<Row>; readonly tokens: number } => {
  const keyOf = ({ id, call }: Action): string => `${id} ${call}`;
  const kindSize = ({ text }: Row): number => count(alsoRan([start(text, STEP_CHARS)]));
  const forKinds = Math.min(TOKENS.kinds, room * 0.3);
  const counted = new Set<string>();
  const fitting = takeWithin(groups, Math.min(TOKENS.lines, room - forKinds), (group) => {
    const added = group.filter((action) => !counted.has(keyOf(action)));
    for (const action of added) counted.add(keyOf(action));
    return sum(added, (action) => count(lineOf(action, cwd)) + 1);
  });
  const shown = [...new Map(fitting.flat().map((action) => [keyOf(action), action])).values()]
    .toReversed()
    .toSorted((a, b) => a.at - b.at);
  const rows = shown.map((action, index) => ({ at: action.at, text: lineOf(action, cwd, shown[index - 1]) }));

  const covered = new Set(shown.flatMap((action) => action.kinds));
  const others = takeWithin(
    kinds.filter(({ text }) => !covered.has(text)),
    forKinds,
    kindSize,
  );
  return {
    rows,
    kinds: others.toReversed().map(({ at, text }) => ({ at, text: escapeUserTags(start(text, STEP_CHARS)) })),
    tokens: sum(rows, ({ text }) => count(text) + 1) + sum(others, kindSize),
    kept: present([shown.length, "action"]),
    omitted: [],
  };
};
