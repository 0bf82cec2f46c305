/**
 * Reads the settings without loading Effect, for a short headless run. It checks them against the JSON schema, and
 * gives up on any file that needs a warning or has a value to convert. The caller then loads the runtime.
 */
import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Node } from "jsonc-parser";
import { Check } from "typebox/value";
import { LEGACY_FILES } from "../../domain/Names.ts";
import type { File } from "../../domain/settings/Config.ts";
import * as Jsonc from "../../domain/settings/Jsonc.ts";
import * as Project from "../../domain/settings/Project.ts";
import { MAX_SETTINGS_BYTES, projectFile, userFile, utf8 } from "./settingsPaths.ts";

const SCHEMA = new URL("../../../settings.schema.json", import.meta.url);

const giveUp = (): never => {
  throw new Error("These settings need the full reader.");
};

/** Gives up on what the schema cannot see: a repeated key, which gets a warning, and padding, which is trimmed. */
const plainValue = (node: Node): unknown => {
  if (node.type === "array") return node.children?.map(plainValue);
  if (node.type !== "object") return node.type === "string" && node.value !== node.value.trim() ? giveUp() : node.value;
  const members = Jsonc.members(node);
  const object = Object.fromEntries(members.map(({ key, value }) => [key, plainValue(value)]));
  return Object.keys(object).length === members.length ? object : giveUp();
};

/** Undefined if there is no such file. */
const read = (path: string, isTrusted: boolean): File | undefined => {
  const info = statSync(path, { throwIfNoEntry: false });
  if (!info) return undefined;
  if (!isTrusted || !info.isFile() || info.size > MAX_SETTINGS_BYTES) giveUp();
  const { root, problem } = Jsonc.parse(utf8(readFileSync(path)));
  const value = root ? plainValue(root) : {};
  return !problem && Check(JSON.parse(readFileSync(SCHEMA, "utf8")), value) ? (value as File) : giveUp();
};

/** The merged settings, if `SettingsLive` is certain to give the same with no error or warning. */
export const readPlainSettings = (agentDir: string, cwd: string, isTrusted: boolean): File | undefined => {
  if (Object.values(LEGACY_FILES).some((name) => existsSync(join(agentDir, name)))) return undefined;
  try {
    const user = read(userFile(agentDir), true) ?? {};
    const path = projectFile(agentDir, cwd);
    const project = path && read(path, isTrusted);
    return project ? Project.over({ file: user, sources: {} }, path, project).file : user;
  } catch {
    return undefined;
  }
};
