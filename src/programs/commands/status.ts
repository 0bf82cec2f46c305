import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Config from "../../domain/settings/Config.ts";
import * as StatusView from "../../domain/views/StatusView.ts";
import * as Totals from "../../domain/views/Totals.ts";
import { activeJob, CompactionJob, totalOf } from "../../services/CompactionJob.ts";
import { Settings } from "../../services/Settings.ts";
import { observe } from "../decide/observe.ts";
import { sync } from "../refresh.ts";
import { savingsTerms } from "./report.ts";

/** `/compaction status`. */
export const status = Effect.fnUntraced(function* (form: "all" | "json" | undefined) {
  const jobs = yield* CompactionJob;
  const settings = yield* Settings;
  const observed = yield* observe(yield* sync(), { moment: "manual" });
  const { snapshot } = observed;
  const job = activeJob(yield* jobs.state);
  const view: StatusView.Status = {
    ...observed,
    totals: Totals.of(snapshot, yield* savingsTerms(snapshot.branch(), snapshot.pi), totalOf(job?.spent ?? [])),
    settings: yield* settings.current,
    defaults: Config.resolve({}, "", Config.timeoutsFor(snapshot.pi.idleTimeoutMs)),
    now: yield* Clock.currentTimeMillis,
  };
  return form === "json" ? { json: StatusView.json(view) } : StatusView.text(view, form === "all");
});
