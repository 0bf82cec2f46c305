import * as Data from "effect/Data";

/** `message` says what is wrong and what would be accepted. */
export class CommandRefused extends Data.TaggedError("CommandRefused")<{ readonly message: string }> {}
