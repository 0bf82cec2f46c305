import { expect, it } from "vitest";
import { project } from "../../src/layers/projection.ts";
import { memorySession } from "../../src/testing.ts";

it("follows the branch as it grows, goes back and starts again", () => {
  const { manager, user } = memorySession();
  const first = user("One.");
  const steps = [
    () => user("Two."),
    () => manager.branch(first),
    () => user("Three."),
    () => manager.resetLeaf(),
    () => user("Four."),
  ];
  for (const step of steps) {
    step();
    expect(project(manager, []).branch()).toEqual(manager.getBranch());
  }
});
