/** What is left of the four replaced extensions on this machine. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { type ExtensionAPI, getAgentDir } from "@earendil-works/pi-coding-agent";
import { LEGACY_FILES, type LegacyName } from "../domain/Names.ts";
import type { CommandName } from "../domain/settings/Command.ts";

const COMMANDS: ReadonlyArray<readonly [CommandName, LegacyName]> = [
  ["context-roll", "pi-context-roll"],
  ["context-roll-static", "pi-context-roll"],
  ["loop-compact", "pi-loop-compact"],
];

/** The old commands whose settings file exists and which no other extension provides. */
export const inheritedCommands = (pi: ExtensionAPI): ReadonlyArray<CommandName> => {
  const taken = new Set(pi.getCommands().map(({ name }) => name));
  return COMMANDS.filter(
    ([command, owner]) => !taken.has(command) && existsSync(join(getAgentDir(), LEGACY_FILES[owner])),
  ).map(([command]) => command);
};

/** Pi has no list of loaded extensions, so this looks at each place that one can come from. */
export const stillInstalled = (pi: ExtensionAPI, cwd: string): ReadonlyArray<string> => {
  const { packages = [], extensions = [] } = pi.getSettings();
  const commands = pi.getCommands().filter(({ source }) => source === "extension");
  const sources = [
    ...packages.flatMap((each) => (typeof each === "string" ? each : each.extensions?.length === 0 ? [] : each.source)),
    ...extensions.filter((path) => !/^[!-]/.test(path)),
    ...process.argv.filter((_, index, args) => args[index - 1] === "-e" || args[index - 1] === "--extension"),
    ...[...commands, ...pi.getAllTools()].map(({ sourceInfo }) => sourceInfo.path),
    ...COMMANDS.filter(([command]) => commands.some(({ name }) => name === command)).map(([, owner]) => owner),
  ];
  const folders = [join(getAgentDir(), "extensions"), join(cwd, ".pi", "extensions")];
  return Object.keys(LEGACY_FILES).filter(
    (name) =>
      sources.some((source) => source.split(/[^\w-]+/).includes(name)) ||
      folders.some((folder) => ["", ".ts", ".js"].some((ending) => existsSync(join(folder, name + ending)))),
  );
};
