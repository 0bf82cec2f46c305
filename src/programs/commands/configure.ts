/** The commands that change a setting. Each saves its value, and then says what that means for the current model. */
import * as Effect from "effect/Effect";
import * as Format from "../../domain/Format.ts";
import { FLAG } from "../../domain/Names.ts";
import { keyOf } from "../../domain/session/Models.ts";
import type { Change } from "../../domain/settings/Command.ts";
import type { Config, Overrides, Threshold } from "../../domain/settings/Config.ts";
import * as Reasons from "../../domain/views/Reasons.ts";
import { type Saved, Settings, SettingsFiles } from "../../services/Settings.ts";
import { sync } from "../refresh.ts";
import { measureContext, type Situation } from "../situation.ts";

const save = Effect.fnUntraced(function* <K extends keyof Overrides>(key: K, { value, scope }: Change<Overrides[K]>) {
  const files = yield* SettingsFiles;
  const { snapshot } = yield* measureContext();
  return yield* files.set(scope, key, value, keyOf(snapshot.model));
});

/** Applies the saved setting, and returns the answer for the user. `outcome` describes the setting's effect. */
const confirm = Effect.fnUntraced(function* ({ path, overriddenBy }: Saved, outcome: (situation: Situation) => string) {
  const situation = yield* sync();
  if (overriddenBy === `--${FLAG}`) return `Saved to ${path}, but ${overriddenBy} overrides it until Pi exits.`;
  return overriddenBy
    ? `Saved to ${path}, but ${overriddenBy} overrides it here. Change it there with --project.`
    : `${outcome(situation)} Saved to ${path}`;
});

const whileOff = ({ enabled }: Config): string => (enabled ? "" : " Compaction is off: /compaction on starts it.");

const timing = (when: Threshold, { budget }: Situation): string => {
  if (when === false) return "Pi now chooses when to compact.";
  if (when === "auto")
    return `Compacting when it saves money, and otherwise from ${Format.tokens(budget.startAt)} tokens.`;
  const isCapped = budget.threshold === budget.hardLimit;
  return `Compacting at ${when}: ${Format.tokens(budget.threshold)} tokens on this model${isCapped ? ", which is all that it has room for" : ""}.`;
};

export const setThreshold = Effect.fnUntraced(function* (change: Change<Threshold>) {
  const saved = yield* save("compactAt", change);
  return yield* confirm(saved, (situation) => timing(change.value, situation) + whileOff(situation.config));
});

export const setMode = Effect.fnUntraced(function* (change: Change<Config["mode"]>) {
  const saved = yield* save("mode", change);
  return yield* confirm(saved, ({ config, mode, snapshot }) => {
    const exception = Reasons.forMode(config, mode, snapshot.model);
    return `Mode: ${change.value}.${exception ? ` ${exception}` : ""}${whileOff(config)}`;
  });
});

export const setEnabled = Effect.fnUntraced(function* (change: Change<boolean>) {
  const settings = yield* Settings;
  const { dormant } = yield* settings.current;
  const saved = yield* save("enabled", change);
  // An older extension's file may hold a threshold that it had switched off.
  if (change.value && dormant && (yield* measureContext()).config.compactAt === false)
    yield* save("compactAt", { ...change, value: dormant });
  return yield* confirm(saved, () => (change.value ? "Compaction is on." : "Compaction is off: Pi's own applies."));
});
