import { test } from "vitest";
import { openPage } from "../support/browser.js";
import { inspect, pictures } from "./inspect.js";
import { openSupportDesk } from "./support-desk.js";

test("every view opens from its link, fits a phone and passes the accessibility checks", {
  timeout: 600_000,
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
  const page = await openPage();

  for (const [name, [path, text]] of Object.entries(views)) {
    await page.goto(rota.url + path);
    await page.getByText(text).first().waitFor({ state: "attached" });
    await inspect(page, name);
  }
});
