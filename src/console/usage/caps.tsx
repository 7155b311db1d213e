import type { Tenant } from "rota/client";
import { useChange } from "../api/calls.js";
import { useFields } from "../common/use-fields.js";
import { Confirm } from "../ui/confirm.js";
import { msOf } from "../ui/format.js";
import type { Report } from "../ui/outcome.js";
import { Stat } from "../ui/stat.js";
import { Notice } from "../ui/states.js";
import { amount, CapShare } from "./figures.js";
import { dayName } from "./range.js";

const capText = (cap = 0) => (cap > 0 ? amount(cap) : "None");

export function Caps({ tenant: { name, month, monthlyCostLimit, userDailyCostLimit } }: { tenant: Tenant }) {
  const spent = month?.cost ?? 0;
  const reset = `${dayName(new Date(msOf(month?.resetTime)).toISOString())}, 00:00 UTC`;
  return (
    <>
      {month?.reached && (
        <Notice tone="bad">
          {name} has reached its monthly cap. New turns are refused until {reset}, or until an operator raises
          it.
        </Notice>
      )}
      <dl className="card stats" aria-label="Caps">
        <Stat
          name="Monthly cap"
          value={monthlyCostLimit > 0 ? `${amount(spent)} of ${amount(monthlyCostLimit)}` : "None"}
        >
          {monthlyCostLimit > 0 ? (
            <>
              <CapShare spent={spent} cap={monthlyCostLimit} /> resets {reset}
            </>
          ) : (
            `for all of ${name}`
          )}
        </Stat>
        <Stat name="Daily cap" value={capText(userDailyCostLimit)}>
          for each user, from 00:00 UTC
        </Stat>
      </dl>
    </>
  );
}

export function SetCaps({ tenant, report, onClose }: { tenant: Tenant; report: Report; onClose(): void }) {
  const { values, changed, bind, discard } = useFields("caps", {
    monthly: String(tenant.monthlyCostLimit || ""),
    daily: String(tenant.userDailyCostLimit || ""),
  });
  const capOf = (text: string | undefined) => (text === undefined ? undefined : Number(text));
  const save = useChange(
    (rota, _, __, call) =>
      rota.operator.updateTenant(
        { monthlyCostLimit: capOf(changed.monthly), userDailyCostLimit: capOf(changed.daily) },
        call,
      ),
    ({ tenant: saved, unpricedModels }) => {
      discard();
      onClose();
      const text = `Saved. Monthly cap: ${capText(saved?.monthlyCostLimit)}. Daily cap: ${capText(saved?.userDailyCostLimit)}.`;
      if (unpricedModels.length === 0) return report.done(text);
      report.done(
        `${text} These have no prices, so they are not called under a cap: ${unpricedModels.join(", ")}.`,
        "warn",
      );
    },
  );
  const spent = tenant.month?.cost ?? 0;
  const monthly = Number(values.monthly);
  // The API takes 0 for no cap, which is the opposite of what somebody who types it means.
  const capField = { type: "number", min: 0.000001, step: "any", placeholder: "No cap" };
  return (
    <Confirm
      title={`Spending caps of ${tenant.name}`}
      verb="Save"
      change={save}
      onClose={onClose}
      onCancel={discard}
    >
      <label className="field">
        For the tenant, each month
        <input {...capField} {...bind("monthly")} />
      </label>
      <label className="field">
        For each user, each day
        <input {...capField} {...bind("daily")} />
      </label>
      <small>
        Leave a field empty for no cap. Months and days are in UTC. Under a cap, a model with no prices is not
        called.
      </small>
      {monthly > 0 && monthly <= spent && (
        <Notice tone="warn">
          {amount(spent)} has been spent this month, so this cap stops every turn at once.
        </Notice>
      )}
    </Confirm>
  );
}
