/** Chooses the edits that a request needs, by how sure each limit is. */
import type { Limits } from "../../provider/Limits.ts";
import * as Walls from "../../provider/Walls.ts";
import type { Snapshot } from "../../session/Snapshot.ts";
import type { Config } from "../../settings/Config.ts";
import { estimate } from "../../Tokens.ts";
import * as Budget from "../Budget.ts";
import type { ContextSize } from "../ContextSize.ts";
import { unanswered } from "../CutPoint.ts";
import * as Images from "./Images.ts";
import * as Shorten from "./Shorten.ts";
import { nothing, type Shortening } from "./Shortening.ts";
import * as WideExchange from "./WideExchange.ts";

interface Context {
  readonly snapshot: Snapshot;
  readonly size: ContextSize;
  readonly config: Config;
  readonly limits: Limits;
  /** The model can be given the recall tool, so the edits may point at it. */
  readonly canRecall: boolean;
}

/** What the request has just been refused for. */
export type Refused = Walls.Measure | "a known limit";

/**
 * The edits that bring the next request within its limits. A wall is a guess, so it cuts a new message from the user, or
 * a new image, only once `refused` says that the request has failed in that measure. Under a virtual model every limit
 * is a guess, since the request may go to another model than the last one did.
 */
export const plan = ({ snapshot, size, config, limits, canRecall }: Context, refused?: Refused): Shortening => {
  if (snapshot.isRouted && !refused) return nothing;
  const declared = { bytes: limits.bytes, images: snapshot.model.inputLimits?.images?.maxPerRequest ?? Infinity };
  for (const measure of ["bytes", "images"] as const) {
    const most = Math.min(declared[measure], Walls.limit(limits.walls, measure));
    const shortening = Images.over(size, measure, most, refused === measure ? most : declared[measure]);
    if (shortening.edits.length > 0) return shortening;
  }
  const newest = size.items.slice(unanswered(size.items));
  const isFromUser = newest.some(({ message }) => message.role === "user");
  const messages = Walls.limit(limits.walls, "messages");
  if (newest.length >= messages && (!isFromUser || refused === "messages"))
    return WideExchange.narrow(newest, Infinity, estimate, canRecall, messages / 3);
  const binding = isFromUser && refused !== "tokens" ? { ...limits, walls: {} } : limits;
  return Shorten.oversized(size, Budget.make(snapshot, config, "blocking", binding, size.fixed), canRecall);
};
