import { expect, test } from "vitest";
import { withinCpu } from "../../src/base/cpu-limit.js";

function spin() {
  for (;;);
}

test("quick work is not given up because of one long pause, such as a garbage collection", () => {
  let tries = 0;
  expect(withinCpu(100, () => (tries++ === 0 ? spin() : "done"))).toBe("done");
});

test("work that never ends is given up", () => {
  expect(withinCpu(20, spin)).toBeUndefined();
});
