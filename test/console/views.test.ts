import { join } from "node:path";
import { expect, test } from "vitest";
import { openPage } from "../support/browser.js";
import { openSupportDesk } from "./support-desk.js";

/** A folder to put a picture of each view in, light and dark, wide and narrow. */
const pictures = process.env.ROTA_SCREENSHOTS;
const phone = { width: 375, height: 760 };

test("every view opens from its link, and fits a phone", {
  timeout: pictures ? 300_000 : 60_000,
}, async () => {
  const { rota, failed, reported, refunded, waiting, question, plan, unknown } = await openSupportDesk(
    pictures ? 15 : 0,
  );
  const approval = ({ pendingApprovals: [{ id }] }) => `/approvals/${id}`;
  const session = ({ sessionId }, rest = "") => `/sessions/${sessionId}${rest}`;
  const views = {
    sessions: ["/", "Lost parcel, order 0988"],
    new: ["/sessions/new", "Route automatically"],
    inbox: ["/approvals", "Review a plan"],
    approval: [approval(waiting), "The carrier logged"],
    question: [approval(question), "M in charcoal"],
    plan: [approval(plan), "Approve plan"],
    unknown: [approval(unknown), "It did not happen"],
    waiting: [session(waiting), "Approve for session"],
    report: [session(reported), "Wrong size"],
    failed: [session(failed), "Model error"],
    timeline: [session(refunded, `/turns/${refunded.id}`), "Approved by support lead"],
    children: [session(reported, `/turns/${reported.id}`), "Child: analyst"],
    files: [session(reported, "/files?path=reports/refunds.md"), "Refunds this week"],
    overview: ["/overview", "1 failed"],
  };
  const page = await openPage({ viewport: phone, deviceScaleFactor: pictures ? 2 : 1 });

  for (const [name, [path, text]] of Object.entries(views)) {
    await page.goto(rota.url + path);
    await page.getByText(text).first().waitFor({ state: "attached" });
    const sideways = await page
      .locator("html, .page, .port, .split-detail")
      .evaluateAll((panes) =>
        panes.filter((pane) => pane.scrollWidth > pane.clientWidth).map((pane) => pane.className),
      );
    expect(sideways, name).toEqual([]);
    if (!pictures) continue;
    for (const viewport of [{ width: 1280, height: 830 }, phone]) {
      await page.setViewportSize(viewport);
      for (const colorScheme of ["light", "dark"] as const) {
        await page.emulateMedia({ colorScheme });
        await page.screenshot({
          path: join(pictures, `${name}-${viewport.width}-${colorScheme}.png`),
          animations: "disabled",
        });
      }
    }
  }
});
