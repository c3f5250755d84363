// A chart for each series of a sweep, and a table for each swept mix.

const sweepMetrics = [
  { key: "gpu_us", title: "GPU time, µs", text: (us) => `${micros(us)} µs` },
  { key: "wall_us", title: "Wall time, µs", text: (us) => `${micros(us)} µs` },
  { key: "speedup", title: "Speed-up over serial", text: ratio },
  { key: "idle_pct", title: "SMs idle in a traced run’s span, %", text: percent },
];

function sweepsSection({ sweeps }) {
  if (!sweeps) return null;
  const strategies = distinct(itemsOf(sweeps.heats).map(({ row }) => row.strategy));
  const drawers = [];
  const card = (series) => {
    const heats = series.heats.map((place) => sweeps.heats[place]);
    const name = heatName({ ...heats[0], params: series.others });
    const chart = html("div.chart");
    drawers.push((metric) => replace(chart, sweepChart(heats, strategies, metric)));
    const verdict = (line) => html("p.muted", {}, `By GPU time, ${line.slice(name.length + 2)}.`);
    return html(
      "figure.card",
      {},
      html("h3", {}, name),
      chart,
      sweepLegend(strategies, heats),
      html("div.flags", {}, cautions(heats)),
      series.verdicts.map(verdict),
    );
  };
  const cards = sweeps.series.map(card);
  const draw = (place) => drawers.forEach((drawer) => drawer(sweepMetrics[place]));
  draw(0);
  const byMix = Map.groupBy(sweeps.heats, (heat) => heat.mix);
  const tableOf = ([mix, heats]) =>
    html(
      "div.card",
      {},
      lazyFold(
        [
          html("b", {}, mix),
          html("span.muted", {}, ` ${counted(heats.length, "point")}, as a table`),
        ],
        () => studyTable(`Sweep of ${mix}`, heats),
        { open: byMix.size === 1, searchable: true },
      ),
    );
  return section(
    "sweeps",
    "Sweeps",
    html(
      "div.controls",
      {},
      menu(
        "Show",
        sweepMetrics.map(({ title }) => title),
        draw,
      ),
    ),
    html("div.charts", {}, cards),
    [...byMix].map(tableOf),
  );
}
