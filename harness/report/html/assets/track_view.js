// One picture of a strategy, its SMs or its streams, with the mouse and keys that explore it.

class TrackView {
  /**
   * `kind` has what differs between SMs and streams: see `smKind` and `streamKind` of
   * `timelines`, which also has the axis.
   */
  constructor({ row, trace }, chart, kind, timelines) {
    const { strategy } = row;
    Object.assign(this, { strategy, chart, kind, timelines, axis: timelines.axis });
    this.endNs = endOf(trace);
    this.busyNs = busyTimes(chart, kind.ids);
    this.cursor = { row: -1, mark: -1 };
    this.canvas = html("canvas");
    const mostBusy = this.busyText(greatest(this.busyNs));
    this.busyCanvas = html("canvas.busy", {
      role: "img",
      "aria-label": `Busy time of each ${kind.noun}, at most ${mostBusy}`,
      onpointermove: (event) => this.describe(this.rowAt(event), null, event.clientX),
      onpointerleave: () => this.leave(),
    });
    this.marker = html("i.marker", { hidden: true });
    this.ended = html("i.ended");
    this.plot = html(
      "div.plot",
      {
        tabindex: 0,
        role: "application",
        "aria-label": `Timeline of ${strategy}, a row for each ${kind.noun}. Use the arrow keys.`,
        onkeydown: (event) => this.press(event),
        onblur: () => this.leave(),
        onpointerleave: (event) => event.pointerType !== "touch" && this.leave(),
        onpointerdown: (event) => this.grab(event),
        onpointermove: (event) => this.move(event),
        onpointerup: (event) => this.hover(event),
        ondblclick: (event) => this.axis.zoom(event.shiftKey ? 1 / 2 : 2, this.shareAt(event)),
      },
      this.ended,
      this.canvas,
      this.marker,
    );
    this.plot.addEventListener("wheel", (event) => this.turn(event), { passive: false });
    const known = kind.ids.filter((id) => id !== null);
    const ends = kind.ids.length > 1 ? [known[0], kind.ids.at(-1) ?? "?"] : known;
    const labels = ends.map((id, place) => html("span", {}, place ? id : `${kind.noun} ${id}`));
    this.node = html("div.lanes", {}, html("div.ids", {}, labels), this.plot, this.busyCanvas);
    this.resize();
  }

  get tracks() {
    return (this.decoded ??= decodeTracks(this.chart, this.kind.ids, this.kind.seriesOf));
  }

  busyText(ns) {
    return duration(ns) + (this.kind.modelled ? " (partly modelled)" : "");
  }

  resize() {
    this.node.style.height = `${this.kind.ids.length * this.kind.rowHeight()}px`;
  }

  paint(mostBusyNs) {
    const { from, to } = this.axis;
    const { colour, colourCount, rowHeight, only } = this.kind;
    const colours = Array.from({ length: colourCount }, (_, series) => themeColour(colour(series)));
    const view = { from, to, colours, rowHeight: rowHeight(), only: only() };
    paintTracks(this.canvas, this.tracks, view);
    if (this.chart.steps.length > 0) paintSteps(this.canvas, this.tracks, view);
    paintBusyTimes(this.busyCanvas, this.busyNs, mostBusyNs, view.rowHeight);
    this.ended.style.left = `${clamp(100 * this.axis.shareOf(this.endNs), 0, 100)}%`;
  }

  shareAt(event) {
    const box = this.plot.getBoundingClientRect();
    return (event.clientX - box.left) / box.width;
  }

  rowAt(event) {
    const box = this.plot.getBoundingClientRect();
    const rows = this.kind.ids.length;
    return clamp(Math.floor((rows * (event.clientY - box.top)) / box.height), 0, rows - 1);
  }

  grab(event) {
    this.plot.setPointerCapture(event.pointerId);
    this.grabbedX = event.clientX;
  }

  move(event) {
    if (!this.plot.hasPointerCapture(event.pointerId)) return this.hover(event);
    this.leave();
    this.axis.pan((this.grabbedX - event.clientX) / this.plot.clientWidth);
    this.grabbedX = event.clientX;
  }

  /** The wheel alone still scrolls the page. */
  turn(event) {
    if (event.ctrlKey || event.metaKey) {
      this.axis.zoom(2 ** clamp(-event.deltaY / 100, -1, 1), this.shareAt(event));
    } else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      this.axis.pan(event.deltaX / this.plot.clientWidth);
    } else return;
    event.preventDefault();
  }

  hover(event) {
    const row = this.rowAt(event);
    const ns = this.axis.from + this.shareAt(event) * this.axis.span;
    const reach = (2 * this.axis.span) / this.plot.clientWidth;
    const under = marksBetween(this.tracks[row], ns, ns);
    const marks = under.length > 0 ? under : marksBetween(this.tracks[row], ns - reach, ns + reach);
    this.describe(row, marks, event.clientX, ns);
  }

  press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const action = {
      "+": () => this.axis.step(2),
      "=": () => this.axis.step(2),
      "-": () => this.axis.step(1 / 2),
      0: () => this.timelines.fitAll(),
      ArrowLeft: () => this.axis.pan(-0.2),
      ArrowRight: () => this.axis.pan(0.2),
      ArrowUp: () => this.selectRow(-1),
      ArrowDown: () => this.selectRow(1),
      n: () => this.selectMark(1),
      p: () => this.selectMark(-1),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    this.leave();
    action();
  }

  selectRow(step) {
    const row = clamp(this.cursor.row + step, 0, this.kind.ids.length - 1);
    const [mark = -1] = marksBetween(this.tracks[row], this.axis.from, this.axis.to);
    this.select(row, mark);
  }

  selectMark(step) {
    const { row, mark } = this.cursor;
    if (row < 0 || !this.tracks[row]?.count) return this.selectRow(row < 0 ? 1 : 0);
    this.select(row, clamp(mark + step, 0, this.tracks[row].count - 1));
  }

  select(row, mark) {
    this.cursor = { row, mark };
    const { axis } = this;
    const track = this.tracks[row];
    const start = mark < 0 ? axis.from : track.starts[mark];
    if (mark >= 0 && (start > axis.to || track.ends[mark] < axis.from)) {
      axis.show(start - axis.span / 2, axis.span);
    }
    const marks = mark < 0 ? null : [mark];
    this.outline(row, marks);
    this.marker.scrollIntoView({ block: "nearest" });
    this.describe(row, marks, this.marker.getBoundingClientRect().left);
  }

  markText(track, mark) {
    const { names, colour } = this.kind;
    const [series, start, end] = [track.series[mark], track.starts[mark], track.ends[mark]];
    const step = track.steps[mark];
    const modelled = step && hasModelledStart(series);
    const share = `a slice that is ${percent(100 * track.shares[mark])} busy`;
    return [
      swatch(colour(series)),
      names[series],
      step &&
        ` ${step.name}${step.tasks > 1 ? ` and ${counted(step.tasks - 1, "more task")}` : ""}`,
      html(
        "small",
        {},
        modelled && `ready at ${duration(step.readyNs)}; `,
        `${duration(start)}${modelled ? " (modelled)" : ""} to ${duration(end)}: `,
        this.chart.slice_ns ? share : duration(end - start),
        modelled && " (modelled)",
      ),
    ];
  }

  /** The first of `marks`, or else the row. */
  outline(row, marks) {
    const track = this.tracks[row];
    const times = marks?.length ? [track.starts[marks[0]], track.ends[marks[0]]] : [0, Infinity];
    const [left, right] = times.map((time) => clamp(100 * this.axis.shareOf(time), 0, 100));
    const height = 100 / this.kind.ids.length;
    const top = row * height;
    this.marker.style.inset = `${top}% ${100 - right}% ${100 - top - height}% ${left}%`;
    this.marker.hidden = false;
  }

  /** Outlines `marks` and tells of them. An empty list tells of the gap at `ns`. */
  describe(row, marks, x, ns) {
    const { noun, ids, incomplete } = this.kind;
    const lines = (marks ?? [])
      .slice(0, mostSharing)
      .map((mark) => this.markText(this.tracks[row], mark));
    if (marks?.length > mostSharing) lines.push(`and ${number(marks.length - mostSharing)} more`);
    if (marks?.length === 0) {
      const gap = incomplete ? "No traced block" : "Idle";
      lines.push(`${ns > this.endNs ? "Past the trace’s end" : gap} at ${duration(ns)}`);
    }
    const [busy, never] = incomplete
      ? ["Traced blocks", "It ran no traced block"]
      : ["Busy", "It never worked"];
    const total = `${busy} for ${this.busyText(this.busyNs[row])} of ${duration(this.endNs)}`;
    lines.push(html("small", {}, this.tracks[row] ? total : never));

    this.outline(row, marks);
    const title = `${this.strategy}, ${noun} ${ids[row] ?? "of unknown id"}`;
    showTooltip(x, this.marker.getBoundingClientRect().bottom, title, lines);
  }

  leave() {
    this.marker.hidden = true;
    hideTooltip();
  }
}
