/**
 * Says what a tool call did: it read or edited files, ran a command, asked the user, or changed a to-do list.
 *
 * Each row of the table has tool names and a Schema for the call. The first row whose name and Schema both fit gives
 * the call its `Meaning`. A call that fits no row is `unknown`.
 */
import * as Arr from "effect/Array";
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import { RECALL_TOOL } from "../Names.ts";
import * as Answers from "./Answers.ts";
import type * as Todos from "./Todos.ts";

export interface Call {
  readonly tool: string;
  readonly args: unknown;
  readonly details?: unknown;
  readonly output?: string;
}

/**
 * What a call did. A shell or an unknown tool may have done more than change the files in `changed`, so a checkpoint
 * also lists such a call as an action.
 */
export type Meaning =
  | { readonly kind: "read" | "edit"; readonly paths: ReadonlyArray<string> }
  | {
      readonly kind: "shell";
      readonly command: string;
      readonly inBackground: boolean;
      readonly changed: ReadonlyArray<string>;
    }
  | { readonly kind: "question"; readonly answers: ReadonlyArray<Answers.Answer> }
  | ({ readonly kind: "todos" } & Todos.Change)
  | { readonly kind: "unknown"; readonly changed?: ReadonlyArray<string> };

interface Row {
  readonly names: RegExp;
  readonly read: (call: Call) => Option.Option<Meaning>;
}

/** `TodoWrite`, `todo_write` and `todowrite` are one name. */
const plain = (name: string): string => name.toLowerCase().replace(/[-_]/g, "");

/** `Fields` has a Schema for each part of a `Call` that a row needs. `Fitted` is those parts once decoded. */
type Fields = Readonly<Record<string, Schema.Decoder<unknown>>>;
type Fitted<F extends Fields> = Schema.Struct<F>["Type"];

const row = <const F extends Fields>(
  names: string | RegExp,
  fields: F,
  meaning: (fitted: Fitted<F>, call: Call) => Meaning | undefined,
): Row => {
  const decode = Schema.decodeUnknownOption(Schema.make<Schema.Decoder<Fitted<F>>>(Struct(fields).ast));
  return {
    names: typeof names === "string" ? new RegExp(`^(?:${plain(names).replaceAll(" ", "|")})$`) : names,
    read: (call) => Option.flatMapNullishOr(decode(call), (fitted) => meaning(fitted, call)),
  };
};

const { Array: List, Boolean: Flag, String: Text, Literal, Literals, NonEmptyArray, Struct, Union, optional } = Schema;

/** An object with `value` under one of `keys`, for tools that differ only in what they call it. */
const under = <A>(keys: string, value: Schema.Decoder<A>): Schema.Decoder<Readonly<Record<string, A>>> =>
  Union(keys.split(" ").map((key) => Struct({ [key]: value })));

const reads = (paths: ReadonlyArray<string>): Meaning => ({ kind: "read", paths });

const edits = (paths: ReadonlyArray<string>): Meaning | undefined =>
  paths.length > 0 ? { kind: "edit", paths: [...new Set(paths)] } : undefined;

const ASK_USER = "ask_user ask_user_question ask_followup_question request_user_input";
const FORMS = "questionnaire interview";
const Options = under("options choices", List(Schema.Unknown));
const offersChoice = Schema.is(
  Union([
    Struct({ args: Union([Options, Struct({ questions: NonEmptyArray(Options) })]) }),
    Struct({ details: Struct({ wasCustom: Flag }) }),
  ]),
);

/** A form is given its questions as a list, or as the JSON or the file that holds them. */
const hasQuestions = Schema.is(Struct({ questions: Union([Text, NonEmptyArray(Schema.Unknown)]) }));
const isAmong = (names: string, { tool }: Call): boolean => plain(names).split(" ").includes(plain(tool));

/**
 * A row for the question tools. A generic name such as `ask` could also be a document search, so a tool with such a
 * name counts only if it offered the user a choice. A form also counts if it was given questions.
 */
const question = <const F extends Fields>(
  fields: F,
  replies: (fitted: Fitted<F>) => ReadonlyArray<Answers.Keyed>,
): Row =>
  row(`${ASK_USER} ${FORMS} ask question ask_question`, fields, (fitted, call) => {
    const isToUser = isAmong(ASK_USER, call) || (isAmong(FORMS, call) && hasQuestions(call.args)) || offersChoice(call);
    const answers = isToUser ? Answers.paired(call, replies(fitted)) : [];
    return answers.length > 0 ? { kind: "question", answers } : undefined;
  });

const todos = (how: Todos.Change["how"], items: Todos.Change["items"]): Meaning => ({ kind: "todos", how, items });

/** The headers of an `apply_patch` envelope, and those of a unified diff. */
const PATCHED =
  /^\*\*\* (?:\w+ File|Move to): (.+)|^--- (?:a\/)?([^\t\n]+)(?:\t.*)?\n\+\+\+ (?:b\/)?([^\t\n]+)(?:\t.*)?\n@@/gm;

const patchedBy = (patch: string): ReadonlyArray<string> =>
  [...patch.matchAll(PATCHED)].flatMap((match) => match.slice(1)).filter((each) => each && each !== "/dev/null");

const shell = (command: string, inBackground: boolean): Meaning => ({
  kind: "shell",
  command,
  inBackground,
  changed: /(?:^|[;&])[ \t]{0,8}apply_patch /m.test(command) ? patchedBy(command) : [],
});

const path = optional(Schema.NullOr(Text));
const File = Struct({
  path,
  file_path: path,
  filePath: path,
  target_file: path,
  notebook_path: path,
  relative_path: path,
  file: path,
});
const Batch = optional(List(File));
const pathsIn = (file: typeof File.Type): ReadonlyArray<string> => Object.values(file).flatMap((each) => each ?? []);

const Switch = optional(Schema.NullOr(Flag));
const Id = Union([Text, Schema.Finite]);
const Todo = Struct({ id: optional(Id), status: Text, content: Text });
const Task = Struct({ id: optional(Id), status: Text, subject: Text });

const LOOKUPS = `grep find ls glob tool_search web_search web_fetch fetch_content todo_read task_list task_get ${RECALL_TOOL}`;
const EDITORS =
  "edit write multi_edit edit_file write_file create_file delete_file write_to_file replace_in_file str_replace search_replace hashline_edit notebook_edit";
const TEXT_EDITORS = "str_replace_editor str_replace_based_edit_tool text_editor";
const PATCHERS = "apply_patch apply_diff patch edit";
/** Any other editor, such as `mcp__fs__write_file`. Its call must also name a file and hold new text. */
const LIKE_AN_EDITOR = /^(?!.*(?:review|comment|check|memory)).*(?:edit|write|replace|insert|append|patch|createfile)/;
const hasNewText = Schema.is(
  under(
    "content text body newText new_text new_string new_str replacement code_edit edits patch diff",
    Union([Text, List(Schema.Unknown)]),
  ),
);
const TODO_WRITE = "todo todos todo_write write_todos update_todos";

// prettier-ignore
const WORK: ReadonlyArray<Row> = [
  row("read read_file view", { args: File }, ({ args }) => reads(pathsIn(args))),
  row("read_many_files", { args: Struct({ paths: List(Text) }) }, ({ args }) => reads(args.paths)),
  row(TEXT_EDITORS, { args: Struct({ command: Literal("view"), path: Text }) }, ({ args }) => reads([args.path])),
  row(LOOKUPS, {}, () => reads([])),

  row(`${EDITORS} ${PATCHERS}`, { args: Struct({ dryRun: Literal(true) }) }, () => reads([])),
  row(EDITORS, { args: Struct({ ...File.fields, files: Batch, edits: Batch, multi: Batch }) },
    ({ args: { files = [], edits: batch = [], multi = [], ...file } }) => edits([file, ...files, ...batch, ...multi].flatMap(pathsIn))),
  row(`${EDITORS} ${PATCHERS}`, { args: File }, ({ args }) => edits(pathsIn(args))),
  row(PATCHERS, { args: under("input patch patchText diff", Text) },
    ({ args }) => edits(Object.values(args).flatMap(patchedBy))),
  row(TEXT_EDITORS, { args: Struct({ command: Literals(["create", "str_replace", "insert"]), path: Text }) },
    ({ args }) => edits([args.path])),
  row("move_file", { args: Struct({ source: Text, destination: Text }) }, ({ args }) => edits(Object.values(args))),
  row(LIKE_AN_EDITOR, { args: Struct({ ...File.fields, dryRun: Switch }) },
    ({ args: { dryRun, ...file } }, call) => (!dryRun && hasNewText(call.args) ? { kind: "unknown", changed: pathsIn(file) } : undefined)),

  row("bash powershell shell", { args: Struct({ command: Text, background: Switch, run_in_background: Switch }) },
    ({ args: { command, ...flags } }) => shell(command, Object.values(flags).includes(true))),
  row("exec_command", { args: Struct({ cmd: Text }) }, ({ args }) => shell(args.cmd, false)),
];

// prettier-ignore
const QUESTIONS: ReadonlyArray<Row> = [
  question({ details: Struct({ response: Answers.Reply }) }, ({ details }) => [[0, details.response]]),
  question({ details: Struct({ answers: List(Struct({ id: Text, value: Text, label: Text })) }) },
    ({ details }) => details.answers.map(({ id, label }) => [id, label])),
  question({ details: Struct({ answers: Answers.Replies, globalNote: Text }) },
    ({ details }) => [...Answers.keyed(details.answers), ["(a note on all of the questions)", details.globalNote]]),
  question({ details: under("answers responses results", Answers.Replies) },
    ({ details }) => Object.values(details).flatMap(Answers.keyed)),
  question({ details: Answers.Choice }, ({ details }) => [[0, details]]),
  question({ output: Text }, ({ output }) => Answers.statedIn(output)),
];

// prettier-ignore
const TODOS: ReadonlyArray<Row> = [
  row("todo", { details: Struct({ todos: List(Struct({ id: optional(Id), text: Text, done: Flag })) }) },
    ({ details }) => todos("reported", details.todos.map(({ done, ...item }) => ({ ...item, status: done ? "done" : "open" })))),
  row("todo", { details: Struct({ tasks: List(Task) }) },
    ({ details }) => todos("reported", details.tasks.map((item) => ({ ...item, text: item.subject })))),
  row(TODO_WRITE, { details: Struct({ phases: List(Struct({ tasks: List(Todo) })) }) },
    ({ details }) => todos("reported", details.phases.flatMap(({ tasks }) => tasks.map((item) => ({ ...item, text: item.content }))))),
  row(TODO_WRITE, { args: Struct({ merge: Literal(true), todos: List(Struct({ id: Id, status: optional(Text), content: optional(Text) })) }) },
    ({ args }) => todos("amended", args.todos.map((item) => ({ ...item, text: item.content })))),
  row(TODO_WRITE, { args: Struct({ todos: List(Todo) }) },
    ({ args }) => todos("written", args.todos.map((item) => ({ ...item, text: item.content })))),
  row("update_plan", { args: Struct({ plan: List(Struct({ step: Text, status: Text })) }) },
    ({ args }) => todos("written", args.plan.map(({ step, status }) => ({ text: step, status })))),
  row("manage_todo_list", { args: Struct({ todoList: List(Struct({ title: Text, status: Text })) }) },
    ({ args }) => todos("written", args.todoList.map(({ title, status }) => ({ text: title, status })))),
  row("task_create", { args: Struct({ subject: Text }), output: Text.check(Schema.isPattern(/^Task #\d+ /)) },
    ({ args, output }) => todos("amended", [{ id: /\d+/.exec(output)?.[0], text: args.subject }])),
  row("task_update", { args: Struct({ taskId: Id, subject: optional(Text), status: optional(Text) }) },
    ({ args }) => todos("amended", [{ id: args.taskId, text: args.subject, status: args.status }])),
];

const TABLE = [...WORK, ...QUESTIONS, ...TODOS];
const namesOf = (rows: ReadonlyArray<Row>): RegExp =>
  new RegExp([...new Set(rows.map(({ names }) => names.source))].join("|"));
const ASKS_OR_PLANS = namesOf([...QUESTIONS, ...TODOS]);
const PLANS = namesOf(TODOS);

/** Whether a call of `tool` could be a change to the to-do list. It looks at the name alone. */
export const mayPlan = (tool: string): boolean => PLANS.test(plain(tool));

/**
 * Whether a call of `tool` could be a question to the user or a change to the to-do list. It looks at the name alone.
 */
export const mayAskOrPlan = (tool: string): boolean => ASKS_OR_PLANS.test(plain(tool));

/** What the call does if it succeeds, by the first row that fits it. */
export const meaningOf = (call: Call): Meaning => {
  const name = plain(call.tool);
  const meaning = Arr.findFirst(TABLE, ({ names, read }) => (names.test(name) ? read(call) : Option.none()));
  return Option.getOrElse(meaning, () => ({ kind: "unknown" }));
};

/** Pi has the agent load a skill by reading its file. */
export const isSkill = (file: string): boolean => /(?:^|[\\/])SKILL\.md$/.test(file);

/** Whether a call with these arguments could load a skill. */
export const mayLoadSkill = (args: object): boolean =>
  Object.values(args).some((value) => typeof value === "string" && value.endsWith("SKILL.md"));

const READS_OR_RUNS = /^(?:read|grep|find|ls|bash)$/;

/** A cheap filter to use before `meaningOf`. It is false for most calls that change no file. */
export const mayChangeFiles = (tool: string, args: Readonly<Record<string, unknown>>): boolean =>
  !READS_OR_RUNS.test(tool) || String(args["command"]).includes("apply_patch");

/** What a finished call did. Nothing is known of one that failed. */
export const outcomeOf = (call: Call & { readonly failed: boolean }): Meaning =>
  call.failed ? { kind: "unknown" } : meaningOf(call);
