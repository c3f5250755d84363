// The verdict: who won each mix, by how much, and what limits the winner.

function headline(heats) {
  const decided = heats.filter((heat) => heat.winners.length > 0);
  if (decided.length === 0) return "No strategy has a verified time";
  if (heats.length === 1) {
    const [{ winners, rows, mix }] = heats;
    const verb = winners.length > 1 ? "tie at" : rows.length > 1 ? "wins at" : "takes";
    return `${listed(winners)} ${verb} ${micros(bestRow(heats[0]).gpu_us)} µs on ${mix}`;
  }
  const tally = Map.groupBy(
    decided.flatMap((heat) => heat.winners),
    (name) => name,
  );
  const most = greatest([...tally.values()].map((won) => won.length));
  const leaders = [...tally.keys()].filter((name) => tally.get(name).length === most);
  const verb = leaders.length > 1 ? "each win or tie" : "wins or ties";
  return `${listed(leaders)} ${verb} on ${most} of ${heats.length} mixes`;
}

function tiles(heats, rows) {
  const tile = (value, label) =>
    html("div.tile", {}, html("b", {}, value), html("span", {}, label));
  const gainTile = (base) => {
    const all = heats.filter((heat) => gainOver(heat, base) != null);
    if (all.length === 0) return null;
    // An ungated time may be mostly the host's, which would inflate the gain.
    const gated = all.filter((heat) => verifiedRow(heat, base).gated);
    const gains = (gated.length > 0 ? gated : all).map((heat) => gainOver(heat, base));
    const range = distinct([Math.min(...gains), Math.max(...gains)].map(ratio)).join(" to ");
    const label = `the winner’s gain over ${base}`;
    if (gated.length === all.length) return tile(range, label);
    if (gated.length === 0) return tile(range, `${label}, whose time is ungated`);
    const leftOut = counted(all.length - gated.length, "mix", "mixes");
    return tile(range, `${label}, without ${leftOut} where ${base} is ungated`);
  };
  const verified = rows.filter((row) => row.status === "ok").length;
  return html(
    "div.tiles",
    {},
    gainTile("serial"),
    gainTile("graph"),
    tile(`${number(verified)} of ${number(rows.length)}`, "rows of this run verified and timed"),
  );
}

function verifiedRow(heat, strategy) {
  return heat.rows.find((row) => row.strategy === strategy && row.status === "ok");
}

function gainOver(heat, strategy) {
  const base = verifiedRow(heat, strategy);
  if (!base) return null;
  return (
    (strategy === "serial" ? bestRow(heat).speedup : null) ?? base.gpu_us / bestRow(heat).gpu_us
  );
}

function cautions(heats) {
  const rows = heats.flatMap((heat) => heat.rows);
  const flag = (kind, text, applies) => {
    const names = distinct(rows.filter(applies).map((row) => row.strategy));
    return names.length > 0 && badge(kind, `${text}: ${names.join(", ")}`);
  };
  return [
    flag("bad", "✕ wrong", (row) => row.status === "wrong"),
    flag("caution", "ungated", (row) => row.gated === false),
    flag("plain", "skipped", (row) => row.status === "skipped"),
  ];
}

function winnersOtherTimes(heat, cache = "") {
  return itemsOf([heat])
    .filter((item) => wins(item) && otherTimes(item.row) !== "")
    .map(({ row }) => html("small", {}, `${row.strategy}${cache}: ${otherTimes(row)}`));
}

function overviewTable(mixes) {
  const most = greatest(mixes.map(({ heat }) => gainOver(heat, "serial")));
  const gainBar = ({ heat }) =>
    gainOver(heat, "serial") != null && bar(most, gainOver(heat, "serial"), { best: true });
  const winnerText = (heat) =>
    heat.winners.length > 1 ? `${heat.winners.join(", ")} (tie)` : heat.winners[0];
  const coldTime = ({ heat, others: [cold] }) => {
    const best = cold && bestRow(cold);
    if (!best) return null;
    const isAnother = best.strategy !== heat.winners[0];
    return [micros(best.gpu_us), isAnother && html("small", {}, best.strategy)];
  };
  const columns = [
    {
      title: "Mix",
      kind: "name",
      cell: ({ heat, id }) => html("a", { href: `#${id}` }, heatName(heat)),
    },
    {
      title: "Winner",
      kind: "words",
      cell: ({ heat, others }) => [
        html("span.winner", {}, winnerText(heat) ?? "none"),
        " ",
        cautions([heat, ...others]),
        winnersOtherTimes(heat),
        others.map((cold) => winnersOtherTimes(cold, " (cold)")),
      ],
    },
    numberColumn("GPU time", "µs", ({ heat }) => micros(bestRow(heat)?.gpu_us)),
    numberColumn("Gain", "over serial", ({ heat }) => ratio(gainOver(heat, "serial")), ratioHint),
    { title: html("span.unseen", {}, "Gain as a bar"), kind: "bar", cell: gainBar },
    numberColumn("Gain", "over graph", ({ heat }) => ratio(gainOver(heat, "graph")), ratioHint),
    numberColumn("Cold cache", "best, µs", coldTime),
    {
      title: "The winner is limited by",
      kind: "prose",
      cell: ({ heat }) => limitOf(bestRow(heat)),
    },
  ];
  return html("div.card.flush", {}, table("The winner of each mix", columns, mixes));
}

function wrongAlert(tables) {
  const wrong = itemsOf(tables.flatMap((one) => one.heats)).filter(
    ({ row }) => row.status === "wrong",
  );
  const names = wrong
    .slice(0, 10)
    .map(({ heat, row }) => `${heatName(heat)} under ${row.strategy}`);
  if (wrong.length > names.length) names.push(`${number(wrong.length - names.length)} more`);
  return (
    wrong.length > 0 &&
    html(
      "p.alert",
      {},
      html("b", {}, `✕ Wrong output in ${counted(wrong.length, "row")}: `),
      `${listed(names)}.`,
    )
  );
}

function overviewSection({ tables, mixes, sweeps, studies }) {
  const heats = mixes.map(({ heat }) => heat);
  const rows = itemsOf(tables.flatMap((one) => one.heats)).map(({ row }) => row);
  const lines = sweeps?.series.flatMap((series) => series.verdicts) ?? [];
  const parts = [
    sweeps && counted(sweeps.series.length, "sweep"),
    studies.length > 0 && counted(studies.length, "study", "studies"),
  ];
  const contents = `This run has ${listed(parts.filter(Boolean)) || "no results"}`;
  const lone = mixes.length === 1 && bestRow(heats[0]);
  return section(
    "verdict",
    "Verdict",
    html("p.headline", {}, mixes.length > 0 ? headline(heats) : contents),
    wrongAlert(tables),
    tiles(heats, rows),
    mixes.length > 0 && overviewTable(mixes),
    lone && findingList(lone),
    mixes.length === 0 &&
      lines.length > 0 &&
      html(
        "ul.card.explanation",
        {},
        lines.map((line) => html("li", {}, line)),
      ),
  );
}
