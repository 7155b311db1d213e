import { expect, test } from "vitest";
import { textPart } from "../../src/base/parts.js";
import { startModelDouble } from "../support/model-double.js";
import { startRota } from "../support/rota.js";
import { ended } from "../support/turns.js";
import { inspect } from "./inspect.js";
import { confirm, loseAnswer, rowsOf, textsOf, told } from "./running.js";
import { button, refusedCalls, shown, visit } from "./visit.js";

const timings = {
  "*/15 * * * *": "Every 15 minutes",
  "*/7 * * * *": "Cron */7 * * * *",
  "5 * * * *": "Every hour at :05",
  "30 8,17 * * 6,7": "Saturday and Sunday at 08:30 and 17:30",
  "0 0 13 * FRI": "Cron 0 0 13 * FRI",
  "0 6 * * FRI#2": "Cron 0 6 * * FRI#2",
  "0 6 L * *": "The last day of each month at 06:00",
  "@monthly": "Day 1 of each month at 00:00",
};

test("schedules show their times in their own zone, and are paused, run once and deleted", async () => {
  const model = await startModelDouble((_, index) => (index === 0 ? [{ status: 400 }] : ["Done."]));
  const rota = await startRota({
    models: { main: model.config },
    agents: { support: { model: "main" } },
    schedules: {
      digest: { cron: "0 9 * * MON-FRI", timeZone: "Asia/Kathmandu", input: "Summarise yesterday's tickets" },
    },
  });
  const create = async (timing, rest) =>
    (await rota.schedules.createSchedule({ timing, input: [textPart("Check the parcel")], ...rest }))
      .schedule;
  const title = "Chase <b>late</b> parcels for the customers of the northern warehouse, and tell them";
  const chase = await create({ case: "interval", value: { seconds: 5400n } }, { title, userId: "ann" });
  for (const value of Object.keys(timings)) await create({ case: "cron", value }, { paused: true });
  await ended(rota, (await rota.schedules.runSchedule({ scheduleId: chase.id })).turn);

  const page = await visit(rota, "/schedules", { tolerate: refusedCalls, timezoneId: "America/Chicago" });
  const rows = rowsOf(page, "Schedules");
  await rows.first().waitFor();
  expect(await rows.locator("td:first-child small").allInnerTexts()).toEqual([
    "Monday to Friday at 09:00 · from the config file",
    "Every 90 minutes · for ann",
    ...Object.values(timings),
  ]);
  expect(await rows.first().innerText()).toMatch(/09:00\s+Asia\/Kat/);
  expect(await rows.last().innerText()).not.toContain("UTC");
  await inspect(page, "schedules");

  await button(rows.first(), "Pause").click();
  await told(page, "Paused “digest”");
  await button(rows.first(), "Resume").click();
  await told(page, "Resumed “digest”");
  await page.getByRole("link", { name: "digest" }).click();
  await shown(page, "can be changed or deleted only there");
  expect(await page.getByRole("region", { name: "Next times" }).getByText("09:00").count()).toBe(5);
  expect(await button(page, "Delete").count()).toBe(0);

  await page.goBack();
  await page.getByRole("link", { name: title }).click();
  await rowsOf(page, "Past runs").waitFor();
  await page.route("**/RunSchedule", (route) => route.abort());
  await button(page, "Run now").click();
  await confirm(page, "Run now");
  await confirm(page, "Stop trying");
  await shown(page, "This is no longer being sent");
  await page.unroute("**/RunSchedule");
  await loseAnswer(page, "RunSchedule");
  await inspect(page, "schedule-run");
  await confirm(page, "Run now");
  await told(page, "Started a turn");
  await shown(page, "Completed");
  await page.mouse.move(0, 0);
  await expect
    .poll(() => textsOf(rowsOf(page, "Past runs")))
    .toEqual([
      expect.stringMatching(/Run now Completed Open the turn/),
      expect.stringMatching(/Failed .+ Open the turn/),
    ]);
  expect(model.requests).toHaveLength(2);
  await inspect(page, "schedule");
  await page.getByRole("link", { name: "Open the turn" }).first().click();
  await shown(page, "Done.");

  await page.goBack();
  await loseAnswer(page, "DeleteSchedule");
  await button(page, "Delete").click();
  await confirm(page, "Delete");
  await told(page, "Deleted “Chase <b>late</b>");
  await expect.poll(() => rows.count()).toBe(9);
});
