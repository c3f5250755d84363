// The timelines of one mix's strategies, on one time axis.

const rowHeights = [null, 1, 2, 4, 8]; // The first leaves it to the number of rows.
const withMargin = (ns) => 1.02 * ns;
const usualUndrawn = { us: 6, share: 0.2 }; // Every run takes a few microseconds to start and end.

function aggregationNotice(chart, what, busyTimesAre) {
  return (
    chart.slice_ns > 0 &&
    html(
      "p.notice",
      {},
      html("b", {}, "Aggregated: "),
      `${number(chart.count)} ${what} are shown as ` +
        `${number(Math.ceil(chart.end_ns / chart.slice_ns))} ` +
        `slices of ${duration(chart.slice_ns)} a row. A slice has the colours of the two that ran ` +
        "longest in it, and is paler the more of it is idle. " +
        `Busy times are ${busyTimesAre}.`,
    )
  );
}

/** The harness says so in the note, as a trace holds nothing of such work. */
const hasUntracedWork = (row) => row.note.includes("no block trace");

function untracedNotice(runs) {
  return (
    runs.some(({ row }) => hasUntracedWork(row)) &&
    html(
      "p.notice",
      {},
      html("b", {}, "Some work has no trace: "),
      "library calls, fills, and a captured graph’s copies and the kernels that it keeps as " +
        "given. An SM may be running those where it is grey, and before or after what is drawn.",
    )
  );
}

/** Over all that is drawn. A row's `idle_pct` leaves out copies before and after the blocks. */
function idleText({ row, trace }) {
  if (trace.sms.end_ns === 0) return null;
  const busyNs = trace.sms.tracks.reduce((sum, track) => sum + track.busy_ns, 0);
  const share = percent(100 * (1 - busyNs / (trace.sm_count * endOf(trace))));
  return hasUntracedWork(row) ? `SMs ${share} idle or untraced` : `SMs ${share} idle`;
}

/**
 * A timeline that is far shorter than the row's time would make the strategy look fast. How much of
 * the traced run is not drawn is unknown, as its own GPU time is not stored. `trace_overhead_pct`
 * does not give it: its base is not `gpu_us`, but other runs, which may have taken half as long.
 */
function undrawnText({ row, trace }) {
  const isWhole = trace.streams.count > 0; // Rows of streams count from the run's start.
  if (isWhole || row.gpu_us == null) return null;
  const usualUs = Math.max(usualUndrawn.us, usualUndrawn.share * row.gpu_us);
  if (row.gpu_us - endOf(trace) / 1000 < usualUs) return null;
  return "well short of the GPU time: this run was faster, or spent time outside its blocks";
}

/** Each part is of other runs, so no figure is made from two of them. */
function captionOf(run) {
  const { row, trace } = run;
  const overhead = row.trace_overhead_pct;
  const drawn = trace.streams.count > 0 ? "copies and blocks" : "blocks";
  const traced = [`${drawn} span ${micros(endOf(trace) / 1000)} µs`, idleText(run)];
  const times = otherTimes(row);
  const parts = [
    row.gpu_us != null && `GPU time ${times || `${micros(row.gpu_us)} µs`}`,
    `this traced run${times && ", one of the former"}: ${traced.filter(Boolean).join(", ")}`,
    overhead != null &&
      `tracing ${overhead < 0 ? "−" : "+"}${number(Math.abs(overhead), 1)}% in its own trial`,
  ];
  const undrawn = undrawnText(run);
  return [parts.filter(Boolean).join(" · "), undrawn && [" · ", html("em", {}, undrawn)]];
}

class Timelines {
  /** `runs` are {row, trace}. */
  constructor(runs) {
    const traces = runs.map(({ trace }) => trace);
    this.kernels = distinct(traces.flatMap((trace) => trace.kernels));
    this.smIds = smIds(traces);
    this.only = null;
    this.rowHeight = null;
    this.axis = new TimeAxis(withMargin(greatest(traces.map(endOf))), () => this.refresh());
    this.panels = runs.map((run) => ({ ...run, shown: true }));
    this.panels.forEach((panel) => this.build(panel));

    const streams = traces.map((trace) => trace.streams).filter((chart) => chart.count > 0);
    const hasSms = traces.some((trace) => trace.sms.count > 0);
    const grey = runs.some(({ row }) => hasUntracedWork(row)) ? "idle or untraced" : "idle";
    this.busyScale = html("span");
    this.node = html(
      "div.timelines",
      {},
      hasSms && untracedNotice(runs),
      this.strategyChoices(),
      hasSms && kernelLegend(this.kernels, grey, (only) => this.change({ only })),
      streams.length > 0 && activityLegend(streams),
      html(
        "div.ruler",
        {},
        this.controls(),
        html("div.lanes", {}, html("span"), this.axis.node, html("div.scale", {}, this.busyScale)),
      ),
      this.panels.map((panel) => panel.node),
      this.help(streams.length > 0),
      hasSms && lazyFold("Busy time per SM, as a table", () => this.busyTable()),
    );

    // Only what is near the window is painted, as a page may have hundreds of pictures.
    new IntersectionObserver((entries) => this.change({ near: entries.at(-1).isIntersecting }), {
      rootMargin: "600px",
    }).observe(this.node);
    new ResizeObserver(() => this.refresh()).observe(this.axis.node);
    addEventListener("themechange", () => this.refresh());
    addEventListener("paintall", () => this.paint());
  }

  smKind({ row, trace }) {
    const places = new Map(this.kernels.map((name, place) => [name, place]));
    const series = trace.kernels.map((name) => places.get(name));
    const fitting = () =>
      clamp(Math.floor(280 / this.smIds.length / (this.shown.length > 3 ? 2 : 1)), 1, 12);
    return {
      noun: "SM",
      incomplete: hasUntracedWork(row),
      modelled: false,
      ids: this.smIds,
      names: this.kernels,
      colour: kernelColour,
      colourCount: kernelColourCount,
      seriesOf: (kernel) => series[kernel],
      rowHeight: () => this.rowHeight ?? fitting(),
      only: () => this.only,
    };
  }

  streamKind({ streams }) {
    return {
      noun: "stream",
      incomplete: false,
      modelled: activitiesOf([streams]).some(hasModelledStart),
      ids: streams.tracks.map((track) => track.id),
      names: activities,
      colour: activityColour,
      colourCount: activities.length,
      seriesOf: (activity) => activity,
      rowHeight: () =>
        Math.max(this.rowHeight ?? 1, Math.min(18, Math.floor(280 / streams.tracks.length))),
      only: () => null,
    };
  }

  build(panel) {
    const { row, trace } = panel;
    const view = (chart, kind) => chart.count > 0 && new TrackView(panel, chart, kind, this);
    panel.views = [
      view(trace.streams, this.streamKind(trace)),
      view(trace.sms, this.smKind(panel)),
    ].filter(Boolean);
    panel.cut = html("span.cut", { hidden: true }, "continues →");
    const fit = button("Fit", () => this.axis.show(0, withMargin(endOf(trace))), {
      "aria-label": `Fit the axis to ${row.strategy}`,
    });
    panel.node = html(
      "figure.panel",
      {},
      html(
        "figcaption",
        {},
        html("b", {}, row.strategy),
        html("span.muted", {}, captionOf(panel)),
        panel.cut,
        fit,
      ),
      aggregationNotice(trace.streams, "copies and launches", "not rounded to slices"),
      aggregationNotice(trace.sms, "stretches of kernels", "exact"),
      panel.views.map((one) => one.node),
    );
  }

  get shown() {
    return this.panels.filter((panel) => panel.shown);
  }

  strategyChoices() {
    const choice = (panel) => {
      const onchange = (event) => {
        panel.shown = event.target.checked;
        panel.node.hidden = !panel.shown;
        this.fitAll();
      };
      return html(
        "label",
        {},
        html("input", { type: "checkbox", checked: true, onchange }),
        panel.row.strategy,
      );
    };
    return (
      this.panels.length > 1 &&
      html(
        "div.choices",
        { role: "group", "aria-label": "Strategies shown" },
        this.panels.map(choice),
      )
    );
  }

  controls() {
    const { axis } = this;
    const icon = (text, label, action) =>
      button(text, action, { "aria-label": label, title: label });
    return html(
      "div.controls",
      {},
      html(
        "div.joined",
        {},
        icon("+", "Zoom in", () => axis.step(2)),
        icon("−", "Zoom out", () => axis.step(1 / 2)),
        icon("←", "Earlier", () => axis.pan(-0.2)),
        icon("→", "Later", () => axis.pan(0.2)),
      ),
      html(
        "div.joined",
        {},
        button("Fit all", () => this.fitAll()),
        this.panels.length > 1 && button("Fit fastest", () => this.fitFastest()),
      ),
      menu(
        "Rows",
        rowHeights.map((height) => (height ? `${height} px` : "auto")),
        (place) => this.change({ rowHeight: rowHeights[place] }),
      ),
    );
  }

  help(hasSteps) {
    const keys = (...names) => names.map((name) => html("kbd", {}, name));
    return html(
      "p.help",
      {},
      "Times are from a separate, traced run, and count from ",
      hasSteps ? "its start. " : "its first block’s start. ",
      "Tracing’s cost is from a trial of traced against untraced runs, apart from those that " +
        "give the GPU time. ",
      "A pixel that is only partly busy is paler. Drag to pan; double-click or ",
      keys("Ctrl"),
      " + wheel to zoom. On a focused timeline, ",
      keys("+", "−"),
      " zoom, ",
      keys("0"),
      " fits, ",
      keys("←", "→"),
      " pan, ",
      keys("↑", "↓"),
      " choose a row, and ",
      keys("n", "p"),
      " its next and previous stretch.",
    );
  }

  busyTable() {
    const column = ({ row, trace }) => {
      const times = busyTimes(trace.sms, this.smIds);
      return numberColumn(row.strategy, "µs", (place) => number(times[place] / 1000, 3));
    };
    const ids = { title: "SM", cell: (place) => String(this.smIds[place] ?? "unknown id") };
    const columns = this.panels.filter(({ trace }) => trace.sms.count > 0).map(column);
    return table("Busy time per SM", [ids, ...columns], [...this.smIds.keys()]);
  }

  fitAll() {
    this.axis.show(0, withMargin(greatest(this.shown.map(({ trace }) => endOf(trace)))));
  }

  fitFastest() {
    const time = ({ row }) => row.gpu_us ?? Number.MAX_VALUE;
    const [fastest] = this.shown.sort((a, b) => time(a) - time(b));
    if (fastest) this.axis.show(0, withMargin(endOf(fastest.trace)));
  }

  change(settings) {
    Object.assign(this, settings);
    this.refresh();
  }

  refresh() {
    if (!this.near || this.frame) return;
    this.frame = requestAnimationFrame(() => {
      this.frame = null;
      this.paint();
    });
  }

  paint() {
    const views = this.shown.flatMap((panel) => panel.views);
    const mostBusyNs = greatest(views.flatMap((view) => view.busyNs));
    views.forEach((view) => view.resize());
    views.forEach((view) => view.paint(mostBusyNs));
    for (const { cut, trace } of this.panels) cut.hidden = endOf(trace) <= this.axis.to;
    replace(
      this.busyScale,
      html("b", {}, "Busy"),
      ` ≤\u00a0${number(mostBusyNs / 1000, mostBusyNs < 1e4 ? 2 : 0)}\u00a0µs`,
    );
    this.axis.draw();
  }
}

/** Nothing if none of the heat's rows has a stored trace. */
function timelinesOf(heat, traces) {
  const runs = heat.rows
    .filter((row) => row.trace != null)
    .map((row) => ({ row, trace: traces[row.trace] }));
  if (runs.length === 0) return null;
  const [drawn, leftOut] = [runs.filter(({ trace }) => trace), runs.filter(({ trace }) => !trace)];
  return html(
    "div.card",
    {},
    html("h4", {}, "Timelines", html("span.muted", {}, ` ${heatName(heat)}`)),
    leftOut.length > 0 &&
      html(
        "p.notice",
        {},
        html("b", {}, "Not drawn: "),
        `${listed(leftOut.map(({ row }) => row.strategy))}. This run has more traces, or larger ` +
          "ones, than a page holds. Record this mix by itself to see them.",
      ),
    drawn.length > 0 && new Timelines(drawn).node,
  );
}
