/** `/compaction`, and the commands of the replaced extensions. */
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import { keyOf } from "../../domain/session/Models.ts";
import { detailsIn, receiptIn } from "../../domain/session/Stored.ts";
import * as Command from "../../domain/settings/Command.ts";
import * as Config from "../../domain/settings/Config.ts";
import * as Format from "../../domain/views/Format.ts";
import * as ReceiptView from "../../domain/views/ReceiptView.ts";
import * as StatusView from "../../domain/views/StatusView.ts";
import type { AllServices } from "../../services/AllServices.ts";
import { activeJob, CompactionJob, totalOf } from "../../services/CompactionJob.ts";
import type { NoModel } from "../../services/PiSession.ts";
import { Reporter } from "../../services/Reporter.ts";
import { Settings, type SettingsError } from "../../services/Settings.ts";
import { measureContext, type Situation } from "../compaction/measureContext.ts";
import { loadSettings, sync } from "../compaction/refresh.ts";
import { CommandRefused } from "./CommandRefused.ts";
import { compactNow } from "./now.ts";
import { pin, unpin } from "./pins.ts";

type Answer = Effect.fn.Return<string | undefined, CommandRefused | SettingsError | NoModel, AllServices>;

const status = Effect.fnUntraced(function* (): Answer {
  const situation = yield* sync();
  const job = activeJob(yield* (yield* CompactionJob).state);
  return StatusView.render({
    ...situation,
    measured: situation,
    settings: yield* (yield* Settings).current,
    defaults: Config.resolve({}, "", Config.timeoutsFor(situation.snapshot.pi.idleTimeoutMs)),
    spending: totalOf(job?.spent ?? []).cost.total,
    now: yield* Clock.currentTimeMillis,
  });
});

const last = Effect.fnUntraced(function* (): Answer {
  const { snapshot } = yield* measureContext();
  const receipt = snapshot
    .branch()
    .flatMap((entry) => receiptIn(entry) ?? detailsIn(entry)?.receipt ?? [])
    .at(-1);
  if (!receipt) return "There is no compaction with a receipt on this branch yet.";
  const { headline, why, warnings, details, plain } = ReceiptView;
  return [
    headline(receipt, plain),
    ...why(receipt, plain),
    ...warnings(receipt, plain),
    ...details(receipt, plain),
  ].join("\n");
});

/** Saves under the current model's entry if that sets the key, since the change would otherwise have no effect. */
const set = Effect.fnUntraced(function* <K extends keyof Config.Overrides>(
  key: K,
  value: Config.Overrides[K],
): Effect.fn.Return<Situation, SettingsError | NoModel, AllServices> {
  const settings = yield* Settings;
  const { file } = yield* settings.current;
  const model = keyOf((yield* measureContext()).snapshot.model);
  const entry = key in Config.overridesFor(file, model) ? Config.entryFor(file, model) : undefined;
  if (entry === undefined) yield* settings.save([key], value);
  else if (file.models?.[entry] === false) yield* settings.save(["models", entry], { [key]: value });
  else yield* settings.save(["models", entry, key], value);
  return yield* sync();
});

const offHint = ({ config }: Situation): string =>
  config.enabled ? "" : " Compaction is off: /compaction on starts it.";

const perform = Effect.fnUntraced(function* (command: Command.Command): Answer {
  switch (command._tag) {
    case "status":
      return yield* status();
    case "last":
      return yield* last();
    case "now":
      return yield* compactNow();
    case "pin":
      return yield* pin(command.text);
    case "unpin":
      return yield* unpin(command.position);
    case "off":
      yield* set("enabled", false);
      return "Compaction is off: Pi's own applies.";
    case "on": {
      const { dormant } = yield* (yield* Settings).current;
      const { config } = yield* set("enabled", true);
      if (dormant && config.compactAt === false) yield* set("compactAt", dormant);
      return "Compaction is on.";
    }
    case "at": {
      const situation = yield* set("compactAt", command.value);
      const { threshold, hard } = situation.budget;
      if (command.value === false) return `Pi now chooses when to compact.${offHint(situation)}`;
      if (command.value === "auto")
        return `Compacting when it saves money, and otherwise from ${Format.tokens(situation.budget.start)} tokens.${offHint(situation)}`;
      return `Compacting at ${command.value}: ${Format.tokens(threshold)} tokens on this model${threshold === hard ? ", its hard limit" : ""}.${offHint(situation)}`;
    }
    case "mode": {
      const situation = yield* set("mode", command.value);
      return `Mode: ${command.value}${situation.mode === command.value ? "" : ` (${situation.mode} for this model)`}.${offHint(situation)}`;
    }
  }
});

export const runCommand = Effect.fn("runCommand")(function* (
  name: Command.CommandName,
  args: string,
): Effect.fn.Return<void, never, AllServices> {
  const reporter = yield* Reporter;
  yield* loadSettings();
  yield* Effect.fromResult(Command.parse(name, args)).pipe(
    Effect.mapError((message) => new CommandRefused({ message })),
    Effect.flatMap(perform),
    Effect.matchEffect({
      onSuccess: (answer) => (answer ? reporter.notify(answer, "info") : Effect.void),
      onFailure: ({ message }) => reporter.notify(message, "error"),
    }),
  );
});
