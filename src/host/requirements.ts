import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import * as Ai from "@earendil-works/pi-ai";
import * as Pi from "@earendil-works/pi-coding-agent";
import { NAME } from "../domain/Names.ts";

const OLDEST_PI = "1.5.2";

/** The documented parts of Pi that the extension cannot do without. Another host may load Pi's extensions and lack them. */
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
