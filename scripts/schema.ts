/** Writes `settings.schema.json` from the Effect Schema. With `--check`, fails if the file has drifted from it. */
import { readFileSync, writeFileSync } from "node:fs";
import type { JsonSchema } from "effect/JsonSchema";
import * as Record from "effect/Record";
import * as Schema from "effect/Schema";
import { defaults } from "../src/domain/settings/Config.ts";
import { File } from "../src/domain/settings/Schemas.ts";

/** `schema` with a `default` on each property that `values` has. */
const withDefaults = (schema: JsonSchema, values: object): JsonSchema => ({
  ...schema,
  properties: Record.map(schema["properties"] as Record<string, JsonSchema>, (property, key) => {
    const value: unknown = Reflect.get(values, key);
    if (value === undefined) return property;
    return { ...(property["properties"] ? withDefaults(property, value as object) : property), default: value };
  }),
});

// The stall timeout follows one of Pi's settings, so no fixed value describes it.
const fixed = { ...defaults, stallTimeoutMs: undefined, models: {} };

const path = new URL("../settings.schema.json", import.meta.url);
const { schema, definitions } = Schema.toJsonSchemaDocument(File, { onExcessProperty: "error" });
const document = {
  $schema: "https://json-schema.org/draft/2020-12/schema",
  title: "pi-effect-compact settings",
  // VS Code and the editors that share its JSON server read these two.
  allowComments: true,
  allowTrailingCommas: true,
  ...withDefaults(schema, fixed),
  ...(Object.keys(definitions).length > 0 && { $defs: definitions }),
};
const text = `${JSON.stringify(document, null, 2)}\n`;

if (!process.argv.includes("--check")) {
  writeFileSync(path, text);
} else if (readFileSync(path, "utf8") !== text) {
  console.error("settings.schema.json is out of date. Run: scripts/run schema");
  process.exitCode = 1;
}
