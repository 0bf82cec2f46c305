import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { VERSION } from "@earendil-works/pi-coding-agent";
import { NAME } from "../domain/Names.ts";

const OLDEST_PI = "1.5.2";

/** Why the extension cannot run here, if it cannot. Its dependencies are loaded late, so they are looked for now. */
export const obstacle = (): string | undefined => {
  if (String(VERSION).localeCompare(OLDEST_PI, "en", { numeric: true }) < 0)
    return `${NAME} needs Pi ${OLDEST_PI} or later, and this is ${VERSION}. It stays off until you update Pi.`;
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
