import { expect, it } from "vitest";
import { complete, runCommand } from "../../../src/programs/commands/runCommand.ts";
import { commandTest as test } from "../../support/commands.ts";

it.each([
  ["s", ["status", "show", "search"]],
  ["status -", ["status --all", "status --json"]],
  ["search --a", ["search --all"]],
  ["off -", ["off --project"]],
  // An open list would take the Enter that is meant to run the command.
  ["status", undefined],
  ["status ", undefined],
  ["status --json", undefined],
  ["search ", undefined],
  ["search all", undefined],
  ["off ", undefined],
])("completes %j", (typed, values) => expect(complete(typed)?.map(({ value }) => value)).toEqual(values));

test("lists every subcommand within 78 columns and 18 rows", {}, function* ({ say }) {
  const lines = (yield* say("help")).split("\n");
  const named = lines.slice(1).flatMap((line) => line.match(/(?<=^| \| )\w+/g));
  expect([...named, "help"]).toEqual(complete("").map(({ value }) => value));
  expect(lines.length).toBeLessThanOrEqual(18);
  expect(lines.filter((line) => line.length > 78)).toEqual([]);
});

test("says whether a command was carried out", {}, function* ({ say }) {
  expect(yield* runCommand("compaction", "pin Use tabs")).toBe(true);
  for (const refused of ["unpin 2", "pin", "constructor", "show me"])
    expect(yield* runCommand("compaction", refused)).toBe(false);
  expect(yield* say("constructor")).toContain('"constructor" is not understood. Use one of status, ');
});

test("reads --project on either side of a subcommand", {}, function* ({ say }) {
  for (const command of ["--project at 70%", "at --project 70%", "AT 70% --project", "--project off"])
    expect(yield* say(command)).toContain("there is no project here");
});
