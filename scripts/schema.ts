/** Writes `settings.schema.json` from the Effect Schema. With `--check`, fails if the file has drifted from it. */
import { readFileSync, writeFileSync } from "node:fs";
import * as Schema from "effect/Schema";
import { File } from "../src/domain/settings/Schemas.ts";

const path = new URL("../settings.schema.json", import.meta.url);
const { schema, definitions } = Schema.toJsonSchemaDocument(File, { onExcessProperty: "error" });
const document = {
  $schema: "https://json-schema.org/draft/2020-12/schema",
  title: "pi-effect-compact settings",
  ...schema,
  ...(Object.keys(definitions).length > 0 && { $defs: definitions }),
};
const text = `${JSON.stringify(document, null, 2)}\n`;

if (!process.argv.includes("--check")) {
  writeFileSync(path, text);
} else if (readFileSync(path, "utf8") !== text) {
  console.error("settings.schema.json is out of date. Run: scripts/run schema");
  process.exitCode = 1;
}
