// A line for each strategy along one parameter. Each has a shape of its own as well as a colour.

const chartBox = { width: 440, height: 250, left: 52, right: 424, top: 12, bottom: 208 };
const shapes = [
  "M-4 -4L4 4M-4 4L4 -4",
  "M0 -4.5L4.5 3.5H-4.5Z",
  "M-4 0A4 4 0 1 0 4 0A4 4 0 1 0 -4 0",
  "M-3.5 -3.5h7v7h-7Z",
  "M0 4.5L4.5 -3.5H-4.5Z",
  "M-5 0H5M0 -5V5",
  "M0 -5L5 0L0 5L-5 0Z",
  "M-4 -4H4L-4 4H4Z",
];

function lineStyle(place) {
  return {
    stroke: `var(${kernelColour(place)})`,
    "stroke-dasharray": place >= shapes.length && "4 3",
  };
}

function shapeAt(place, x, y) {
  const { stroke } = lineStyle(place);
  return svg("path", {
    class: "shape",
    d: shapes[place % shapes.length],
    stroke,
    transform: `translate(${x} ${y})`,
  });
}

/** Maps `values` onto `from` to `to`, by their logarithms if they span a wide range. */
function scaleOf(values, from, to, fromZero) {
  let [low, high] = [Math.min(...values), Math.max(...values)];
  const isLog = low > 0 && high >= 8 * low;
  if (fromZero) [low, high] = [isLog ? low / 1.2 : 0, (isLog ? 1.2 : 1.08) * high || 1];
  const warp = isLog ? Math.log : (value) => value;
  const share = (value) =>
    low === high ? 0.5 : (warp(value) - warp(low)) / (warp(high) - warp(low));
  return { low, high, isLog, at: (value) => from + (to - from) * share(value) };
}

function valueTicks({ low, high, isLog }) {
  if (!isLog) return roundTicks(low, high, 5);
  const ticks = [];
  for (let power = 10 ** Math.floor(Math.log10(low)); power <= high; power *= 10) {
    ticks.push(...(high > 300 * low ? [1] : [1, 2, 5]).map((factor) => factor * power));
  }
  return ticks.filter((tick) => tick >= low && tick <= high);
}

function shortCount(text) {
  const [unit, size] =
    [
      ["Gi", 2 ** 30],
      ["Mi", 2 ** 20],
      ["Ki", 2 ** 10],
    ].find(([, one]) => Number(text) >= one && Number(text) % one === 0) ?? [];
  return unit ? `${Number(text) / size} ${unit}` : text;
}

/** The heats in the order of their last parameter, with its name and their places on the axis. */
function pointsOf(heats) {
  const lastOf = (heat) => heat.params.split(" ").at(-1);
  const points = heats.map((heat) => ({ heat, text: lastOf(heat).replace(/^[^=]*=/, "") }));
  const numeric = points.every(({ text }) => text !== "" && Number.isFinite(Number(text)));
  points.forEach((point, place) => (point.value = numeric ? Number(point.text) : place));
  points.sort((a, b) => a.value - b.value);
  const scale = scaleOf(
    points.map(({ value }) => value),
    chartBox.left + 12,
    chartBox.right - 12,
    false,
  );
  points.forEach((point) => (point.x = scale.at(point.value)));
  return { points, name: lastOf(heats[0]).split("=")[0] + (scale.isLog ? " (log scale)" : "") };
}

function pointLabels(points) {
  let free = -Infinity;
  return points.map(({ text, x }) => {
    const label = shortCount(text);
    const half = 3.5 * label.length + 3;
    if (x - half < free) return null;
    free = x + half;
    return svg("text", { x, y: chartBox.bottom + 17, "text-anchor": "middle" }, label);
  });
}

/** A band over a point that tells all its figures. */
function pointBand({ heat, x }, width, metric) {
  const figure = (row) =>
    (metric.key === "gpu_us" && otherTimes(row)) || metric.text(row[metric.key]);
  const line = (row) => `${row.strategy}: ${row.status === "ok" ? figure(row) : row.status}`;
  const onpointermove = (event) =>
    showTooltip(event.clientX, event.clientY, heatName(heat), heat.rows.map(line));
  const { top, bottom } = chartBox;
  return svg("rect", {
    class: "band",
    x: x - width / 2,
    y: top,
    width,
    height: bottom - top,
    onpointermove,
    onpointerleave: hideTooltip,
  });
}

/** `strategies` are all of the sweeps', so that each looks the same in every chart. */
function sweepChart(heats, strategies, metric) {
  const { width, height, left, right, top, bottom } = chartBox;
  const { points, name } = pointsOf(heats);
  const values = itemsOf(heats)
    .map(({ row }) => row[metric.key])
    .filter((value) => value != null);
  if (values.length === 0) return html("p.muted", {}, "No point has this figure.");
  const scale = scaleOf(values, bottom, top, true);
  const gridLine = (tick) => [
    svg("line", { class: "grid", x1: left, x2: right, y1: scale.at(tick), y2: scale.at(tick) }),
    svg("text", { x: left - 7, y: scale.at(tick) + 4, "text-anchor": "end" }, number(tick, 3, 0)),
  ];
  const line = (strategy, place) => {
    const spots = points.map(({ heat, x }) => {
      const value = heat.rows.find((row) => row.strategy === strategy)?.[metric.key];
      return value == null ? null : [x, scale.at(value)];
    });
    const d = spots.map((spot, i) => (spot ? `${spots[i - 1] ? "L" : "M"}${spot}` : "")).join("");
    return (
      d !== "" &&
      svg(
        "g",
        {},
        svg("path", { class: "line", d, ...lineStyle(place) }),
        spots.filter(Boolean).map((spot) => shapeAt(place, ...spot)),
      )
    );
  };
  const title = metric.title + (scale.isLog ? " (log scale)" : "");
  return [
    html("p.axis-title", {}, title),
    svg(
      "svg",
      { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${title} by ${name}` },
      valueTicks(scale).map(gridLine),
      pointLabels(points),
      svg("text", { x: (left + right) / 2, y: height - 5, "text-anchor": "middle" }, name),
      strategies.map(line),
      points.map((point) => pointBand(point, Math.min(24, (right - left) / points.length), metric)),
    ),
  ];
}

function sweepLegend(strategies, heats) {
  const used = new Set(itemsOf(heats).map(({ row }) => row.strategy));
  const item = (strategy, place) =>
    used.has(strategy) &&
    html(
      "span",
      {},
      svg(
        "svg",
        { viewBox: "-11 -7 22 14", width: 22, height: 14, "aria-hidden": "true" },
        svg("path", { class: "line", d: "M-11 0H11", ...lineStyle(place) }),
        shapeAt(place, 0, 0),
      ),
      strategy,
    );
  return html("div.legend", {}, strategies.map(item));
}
