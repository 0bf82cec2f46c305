import { expect, it } from "vitest";
import { placesOf } from "../../../src/domain/session/Copies.ts";
import { userMessage } from "../../../src/domain/session/Messages.ts";

const queued = (texts) => texts.map((text) => userMessage(text, 1000));

it.each([
  [
    "rewrites one and withholds the next",
    ["Please ask Orla", "Please forget my aunt"],
    ["Please ask #"],
    [0, undefined],
  ],
  [
    "withholds one and rewrites the next",
    ["Please forget my aunt", "Please ask Orla"],
    ["Please ask #"],
    [undefined, 0],
  ],
  ["rewrites one and adds its own after it", ["Please ask Orla"], ["Please ask #", "Please be brief"], [0]],
  ["rewrites one and adds its own before it", ["Please ask Orla"], ["Please be brief", "Please ask #"], [1]],
  ["rewrites all beyond recognition", ["a", "b"], ["#", "##"], [0, 1]],
  ["reorders them", ["a", "b"], ["b", "a"], [1, 0]],
])("pairs messages that share a timestamp when a hook %s", (_, originals, sent, places) => {
  expect(placesOf(queued(originals), queued(sent))).toEqual(places);
});
