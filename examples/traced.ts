// A Pi extension: pi-effect-compact with a tracer that writes each step of a compaction, and its time, to a file.
import { appendFileSync } from "node:fs";
import type * as Exit from "effect/Exit";
import * as Layer from "effect/Layer";
import * as Tracer from "effect/Tracer";
import { makeExtension } from "pi-effect-compact";

class LoggedSpan extends Tracer.NativeSpan {
  override end(endTime: bigint, exit: Exit.Exit<unknown, unknown>): void {
    const ms = (endTime - this.startTime) / 1_000_000n;
    super.end(endTime, exit);
    appendFileSync("compaction.trace", `${this.name} ${ms} ms ${exit._tag}\n`);
  }
}

const tracer = Tracer.make({ span: (options) => new LoggedSpan(options) });

export default makeExtension({ layer: Layer.succeed(Tracer.Tracer, tracer) });
