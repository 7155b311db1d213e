/** The results as Markdown: a table for each group of subjects, then Rota against its peers. */
export function reportOf({ settings, machine, subjects }) {
  const titles = {
    headline: "subject",
    transports: "as users run it",
    "slow-disk": `with a ${settings.fsyncMs} ms fsync`,
  };
  const columns = ["turns/s at 64", "range", "p50 ms at 1", "p99 ms at 1", "CPU ms a turn", "memory MB"];
  const tables = Object.entries(titles).map(([group, title]) =>
    tableOf([title, ...columns], subjects.filter((subject) => subject.group === group).map(rowOf)),
  );
  return [
    `Medians of ${settings.rounds} × ${settings.seconds} s, on ${machine.cores} cores of ${machine.cpu}.`,
    ...tables,
    tableOf(["Rota against its peers", "ratio", "aim", "reached"], ratiosOf(subjects)),
  ]
    .filter(Boolean)
    .join("\n\n");
}

function rowOf({ name, turnsPerSec, p50Ms, p99Ms, cpuMsPerTurn, serverMemoryMb, rounds }) {
  const rates = rounds.map((round) => round.turnsPerSec);
  const times = [p50Ms, p99Ms, cpuMsPerTurn].map((ms) => ms.toFixed(1));
  return [name, turnsPerSec, `${Math.min(...rates)} to ${Math.max(...rates)}`, ...times, serverMemoryMb];
}

/** A ratio is left out if either of its subjects was. */
function ratiosOf(subjects) {
  const byId = Object.fromEntries(subjects.map((subject) => [subject.id, subject]));
  const throughput = (ours, theirs, aim) => {
    if (!byId[ours] || !byId[theirs]) return [];
    const ratio = byId[ours].turnsPerSec / byId[theirs].turnsPerSec;
    const title = `turns/s: ${byId[ours].name} ÷ ${byId[theirs].name}`;
    return [[title, ratio.toFixed(2), `at least ${aim}`, ratio >= aim ? "yes" : "no"]];
  };
  const latency = () => {
    const peers = subjects.filter(({ isPeer, group }) => isPeer && group === "headline");
    const [best] = peers.toSorted((a, b) => a.p50Ms - b.p50Ms);
    if (!byId.rota || !best) return [];
    const ratio = byId.rota.p50Ms / best.p50Ms;
    const title = `p50: ${byId.rota.name} ÷ the best peer (${best.name})`;
    return [[title, ratio.toFixed(2), "at most 1/3", ratio <= 1 / 3 ? "yes" : "no"]];
  };
  return [
    ...throughput("rota", "restate", 1.5),
    ...throughput("rota", "langgraph", 10),
    ...latency(),
    ...throughput("rota-postgres", "dbos", 3),
  ];
}

function tableOf(header, rows) {
  if (rows.length === 0) return "";
  const widths = header.map((_, column) =>
    Math.max(...[header, ...rows].map((row) => `${row[column]}`.length)),
  );
  return [header, widths.map((width) => "-".repeat(width)), ...rows]
    .map((row) => `| ${row.map((cell, column) => `${cell}`.padEnd(widths[column])).join(" | ")} |`)
    .join("\n");
}
