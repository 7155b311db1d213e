import { join } from "node:path";
import axe from "axe-core";
import type { Page } from "playwright-core";
import { expect } from "vitest";

/** A folder to put a picture of each view in, light and dark, wide and narrow. */
export const pictures = process.env.ROTA_SCREENSHOTS;

const wide = { width: 1280, height: 800 };
const narrow = { width: 375, height: 760 };
/** Colours do not depend on the width, so two of the four are enough unless pictures are wanted. */
const looks = [
  [narrow, "dark"],
  ...(pictures
    ? [
        [narrow, "light"],
        [wide, "dark"],
      ]
    : []),
  [wide, "light"],
];

/** Checks that what the page now shows never scrolls sideways and breaks none of axe's rules. It leaves the page wide and light. */
export async function inspect(page: Page, name: string): Promise<void> {
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
  for (const [viewport, colorScheme] of looks) {
    const look = `${name}-${viewport.width}-${colorScheme}`;
    await page.setViewportSize(viewport);
    await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
    if (pictures) await page.screenshot({ path: join(pictures, `${look}.png`), animations: "disabled" });
    expect.soft(await page.evaluate(findProblems), look).toEqual([]);
  }
}

async function findProblems() {
  const fading = document.getAnimations().filter((animation) => animation instanceof CSSTransition);
  await Promise.allSettled(fading.map((transition) => transition.finished));
  const sideways = [...document.querySelectorAll("html, .page, .port, .split-detail, dialog")]
    .filter((pane) => pane.scrollWidth > pane.clientWidth)
    .map((pane) => `${pane.className || pane.localName} scrolls sideways`);
  const { violations } = await window.axe.run({ resultTypes: ["violations"], preload: false });
  return [
    ...sideways,
    ...violations.flatMap(({ id, nodes }) =>
      nodes.map((node) => `${id} at ${node.target}: ${node.failureSummary}`),
    ),
  ];
}
