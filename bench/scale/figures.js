/** One row of a scenario's report, with its target if it has one. */
export function figure(measure, value, unit, { atMost, atLeast } = {}) {
  if (!Number.isFinite(value)) throw new Error(`Nothing was measured for "${measure}"`);
  const row = { measure, value, unit };
  if (atMost !== undefined)
    return { ...row, target: `at most ${atMost.toLocaleString("en")}`, reached: value <= atMost };
  if (atLeast !== undefined)
    return { ...row, target: `at least ${atLeast.toLocaleString("en")}`, reached: value >= atLeast };
  return row;
}

export const counted = (count, things) => `${count.toLocaleString("en")} ${things}`;

export function percentile(values, fraction) {
  return Float64Array.from(values).sort()[Math.floor((values.length - 1) * fraction)];
}

export const median = (values) => percentile(values, 0.5);

export const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

export async function elapsedMs(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}
