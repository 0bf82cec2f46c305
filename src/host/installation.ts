/**
 * What is checked as Pi starts: whether the extension can run here, and what is left of the four extensions that it
 * replaces.
 */
import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import * as Ai from "@earendil-works/pi-ai";
import * as Pi from "@earendil-works/pi-coding-agent";
import { type ExtensionAPI, getAgentDir } from "@earendil-works/pi-coding-agent";
import { LEGACY_FILES, type LegacyName, NAME } from "../domain/Names.ts";
import type { CommandName } from "../domain/settings/Command.ts";

const OLDEST_PI = "1.5.2";

/**
 * The documented parts of Pi that the extension cannot do without. Another host may load Pi's extensions and lack them.
 */
const missingParts = (pi: Pi.ExtensionAPI): ReadonlyArray<string> =>
  Object.entries({
    buildSessionProjection: Pi.buildSessionProjection,
    getCurrentSystemMessage: Ai.getCurrentSystemMessage,
    "pi.appendEntry": pi.appendEntry,
    "pi.events": pi.events?.on,
    "pi.getAllTools": pi.getAllTools,
    "pi.getSettings": pi.getSettings,
    "pi.registerEntryRenderer": pi.registerEntryRenderer,
    "pi.setActiveTools": pi.setActiveTools,
  }).flatMap(([name, part]) => (typeof part === "function" ? [] : name));

/** Why the extension cannot run here, if it cannot. Its dependencies are loaded late, so they are looked for now. */
export const obstacle = (pi: Pi.ExtensionAPI): string | undefined => {
  if (String(Pi.VERSION).localeCompare(OLDEST_PI, "en", { numeric: true }) < 0)
    return `${NAME} needs Pi ${OLDEST_PI} or later, and this is ${Pi.VERSION}. It stays off until you update Pi.`;
  const lacking = missingParts(pi);
  if (lacking.length > 0)
    return `${NAME} stays off, because this host lacks parts of Pi's extension API: ${lacking.join(", ")}. The host's own compaction applies.`;

  const manifest = fileURLToPath(new URL("../../package.json", import.meta.url));
  const { dependencies } = JSON.parse(readFileSync(manifest, "utf8")) as { dependencies: object };
  const { resolve } = createRequire(manifest);
  const missing = Object.keys(dependencies).find(
    (name) => !resolve.paths(name)?.some((folder) => existsSync(join(folder, name))),
  );
  return (
    missing &&
    `${NAME} stays off, because its dependency ${missing} is not installed. Run "npm install --omit=dev" in ${dirname(manifest)}, and then /reload.`
  );
};

// What is left of the four replaced extensions: their commands, and any of them that is still installed.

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
