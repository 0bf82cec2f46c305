// A row for each rule of docs/how-it-works.md, on a 128k window: start 92k, threshold 102k, hard limit 112k, full 116k.
import { expect, it } from "vitest";
import * as Attempts from "../../../src/domain/policy/Attempts.ts";
import { pressureOf } from "../../../src/domain/policy/Observation.ts";
import { decide } from "../../../src/domain/policy/Policy.ts";
import { memorySession } from "../../../src/testing.ts";
import { situationOf } from "../../support/fixtures.ts";

const observation = ({ used = 50_000, pays = false, config, attempts, since, ...rest }) => {
  const situation = situationOf(memorySession(), { compactAt: "80%", ...config });
  return {
    ...situation,
    moment: "turn",
    used,
    worst: used,
    pressure: pressureOf({ used, worst: used }, situation.budget, pays),
    plan: { cut: "cut", saving: used - 25_000 },
    attempts: { ...Attempts.initial, ...attempts, sinceReply: { ...Attempts.initial.sinceReply, ...since } },
    next: "work",
    piAsks: "in time",
    ...rest,
  };
};

/** A decision in a few words. */
const words = ({ _tag, reason, tell, waitFor, urgency, cause }) =>
  [
    _tag,
    reason ?? waitFor ?? cause,
    tell && "and say so",
    urgency?.recentFailure && "skip the model",
    urgency?.canLeaveToPi && "or Pi's",
    urgency?.mustShrink && "or offline",
  ]
    .filter(Boolean)
    .join(", ");

const [due, limit, full] = [95_000, 113_000, 117_000];
const after = (kind, tokens) => ({ failed: [{ kind, reason: "no", cut: "other", tokens }] });
const modelLed = { used: due, mode: "model-led" };
const finished = { outcome: "finished", next: "idle" };
const auto = { config: { compactAt: "auto" }, canWaitForPi: true };
const early = { ...auto, used: 82_000, pays: true };
const retried = { outcome: "failed", mode: "blocking", since: { retrying: true } };
const refused = (since) => ({
  ...retried,
  used: full,
  error: "Too long.",
  since: { retrying: true, needsCompaction: true, ...since },
});
const cancellations = (...sizes) => ({ failed: sizes.flatMap((tokens) => after("cancelled", tokens).failed) });

// prettier-ignore
it.each([
  ["nothing happens when it is switched off", { used: full, config: { enabled: false } }, "Wait, disabled"],
  ["nothing happens below the start point", {}, "Wait, not due"],
  ["background work begins at the start point", { used: due }, "Compact, nothing"],
  ["blocking mode waits at the threshold", { used: 103_000, config: { mode: "blocking" } }, "Compact, final"],
  ["the agent works on while the job runs", { used: due, job: "drafting" }, "Wait, working"],
  ["a finished summary is committed at the next boundary", { used: due, job: "ready" }, "Compact, final"],
  ["the hard limit takes the first summary that exists", { used: limit, job: "verifying" }, "Compact, first, or Pi's, or offline"],
  ["with no room left, Pi is not given a try", { used: full }, "Compact, first, or offline"],
  ["/compaction now needs no threshold", { requested: true }, "Compact, final"],
  ["a compaction that frees under 10% is skipped", { used: due, plan: { cut: "cut", saving: 5000 } }, "Wait, skipped, and say so"],
  ["so is one that would stay over the threshold", { used: due, config: { compactAt: 20_000 } }, "Wait, skipped, and say so"],
  ["a failure is not repeated at once", { used: due, attempts: after("unusable", due - 2000) }, "Wait, backing off"],
  ["it is tried again after 10% of the window", { used: 108_000, attempts: after("unusable", due) }, "Compact, nothing"],
  ["after a failure at the limit, Pi's question is awaited", { used: limit, attempts: after("refused", limit) }, "Wait, left to Pi"],
  ["and is answered without the model", { used: limit, moment: "threshold", attempts: after("refused", limit) }, "Compact, final, skip the model, or Pi's, or offline"],
  ["Pi's own summary is tried only once", { used: limit, moment: "threshold", attempts: after("declined", limit) }, "Compact, final, skip the model, or offline"],
  ["maxConsecutive poor compactions pause it", { used: due, attempts: { compactions: 3 } }, "Wait, paused, and say so"],
  ["a compaction that pays begins below the start point", early, "Compact, nothing"],
  ["and is committed without waiting for Pi", { ...early, job: "ready" }, "Compact, final"],
  ["but is not begun at the end of pi -p", { ...early, ...finished, next: "exit" }, "Wait, not needed"],
  ["or straight after a failure", { ...early, attempts: after("unusable", 81_000) }, "Wait, backing off"],
  ["auto holds a summary for the window's sake until Pi asks", { ...auto, used: due, job: "ready" }, "Wait, left to Pi"],
  ["unless Pi would ask too late", { ...auto, used: due, job: "ready", piAsks: "too late" }, "Compact, final"],
  ["or the next reply would have no room", { ...auto, used: full, job: "ready" }, "Compact, final, or offline"],
  ["a fixed threshold never waits for Pi", { canWaitForPi: true, used: due, job: "ready" }, "Compact, final"],
  ["a summary that is ready as the run ends is committed", { ...early, ...finished, job: "ready" }, "Compact, final"],
  ["an undone compaction is not repeated at once", { ...early, attempts: { undoneAt: 70_000 } }, "Wait, backing off"],
  ["it is once the context has grown by a quarter", { ...early, used: 87_500, attempts: { undoneAt: 70_000 } }, "Compact, nothing"],
  ["an undo does not hold off the hard limit", { used: limit, attempts: { undoneAt: 110_000 } }, "Compact, first, or Pi's, or offline"],
  ["a batch of old results is trimmed", { mustTrim: true }, "Trim"],
  ["but not under a summary that is being written", { mustTrim: true, job: "drafting" }, "Wait, working"],
  ["or in place of a compaction that is due", { mustTrim: true, used: due }, "Compact, nothing"],
  ["pi -p starts no summary at its end", { used: due, ...finished, next: "exit" }, "Wait, not needed"],
  ["/compact waits for the whole chain", { moment: "manual" }, "Compact, final, or Pi's"],
  ["/compact ignores an earlier failure", { moment: "manual", attempts: after("unusable", 50_000) }, "Compact, final, or Pi's"],
  ["summarizer pi stops the run for Pi", { used: 103_000, config: { summarizer: "pi" } }, "Delegate"],
  ["but not while input is queued", { used: 103_000, config: { summarizer: "pi" }, next: "input" }, "Wait, input pending"],
  ["and leaves Pi's question to Pi", { moment: "manual", config: { summarizer: "pi" } }, "Wait, declined"],
  ["model-led mode asks the model", { ...modelLed, moment: "request" }, "AskModel"],
  ["and leaves the moment to it", modelLed, "Wait, left to the model"],
  ["compacts when it calls", { ...modelLed, next: "idle", attempts: { call: {} } }, "Compact, final"],
  ["and then hands its note back", { attempts: { call: { outcome: "compacted" } } }, "Continue, tool call"],
  ["a message that cannot fit is shortened", { moment: "request", mustShorten: true }, "Rescue"],
  ["a failed request that is over the limit is compacted before it goes again", { ...retried, used: full }, "Compact, final, or offline"],
  ["below the limit it goes as it is", { ...retried, used: due }, "Wait, not needed"],
  ["once the run would end", { ...retried, moment: "settle" }, "Continue, retry"],
  ["its summary is tried a second time", { ...refused({ failedSummaries: 1 }), attempted: true }, "Compact, final, or offline"],
  ["but not a third", { ...refused({ failedSummaries: 2 }), attempted: true }, "Wait, not due"],
  ["and then Pi may recover as it would alone", { ...refused({ failedSummaries: 2 }), moment: "overflow" }, "Wait, declined"],
  ["with no compaction, the refused request is not sent again", { ...refused(), moment: "settle" }, "Wait, stuck, and say so"],
  ["an extension that cancelled before is asked about the overflow", { ...refused(), attempts: cancellations(full) }, "Compact, final, or offline"],
  ["but only once", { ...refused({ failedSummaries: 1 }), attempts: cancellations(full), attempted: true }, "Wait, backing off"],
  ["each cancellation at the limit doubles the pause", { used: limit, moment: "threshold", attempts: cancellations(100_000, 105_000, 108_000) }, "Wait, declined"],
  ["summarizer pi compacts for a refused request although input is queued", { ...refused(), config: { summarizer: "pi" }, next: "input" }, "Delegate"],
  ["unless Pi will do so by itself", { ...refused(), config: { summarizer: "pi" }, piRecovers: true }, "Wait, left to Pi"],
  ["an error that stands changes nothing", { used: full, outcome: "failed" }, "Wait, not needed"],
  ["even if Pi takes it for an overflow", { moment: "overflow", outcome: "failed" }, "Wait, not needed"],
  ["a reply at the output limit is continued", { moment: "settle", outcome: "capped" }, "Continue, output cap"],
  ["but not while input is waiting", { moment: "settle", outcome: "capped", next: "input" }, "Wait, input pending"],
  ["or past maxConsecutive", { moment: "settle", outcome: "capped", attempts: { continuations: 3 } }, "Wait, stuck, and say so"],
  ["or with resume never", { moment: "settle", outcome: "capped", config: { resume: "never" } }, "Wait, not needed"],
  ["a finished answer stays finished", { moment: "settle", ...finished, since: { compacted: "automatically" } }, "Wait, not needed"],
  ["unless resume is always", { moment: "settle", ...finished, since: { compacted: "automatically" }, config: { resume: "always" } }, "Continue, compaction"],
])("%s", (_, facts, expected) => {
  expect(words(decide(observation(facts)))).toBe(expected);
});
