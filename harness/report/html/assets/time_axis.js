// The stretch of time that all of a mix's timelines show, in nanoseconds.

const narrowestNs = 20;

class TimeAxis {
  /** Nothing happens after `limit`. */
  constructor(limit, onchange) {
    this.limit = Math.max(limit, narrowestNs);
    this.from = 0;
    this.to = this.limit;
    this.onchange = onchange;
    this.node = html("div.axis", { role: "img" });
  }

  get span() {
    return this.to - this.from;
  }

  shareOf(ns) {
    return (ns - this.from) / this.span;
  }

  show(from, span) {
    span = clamp(span, narrowestNs, this.limit);
    this.from = clamp(from, 0, this.limit - span);
    this.to = this.from + span;
    this.onchange();
  }

  /** The time at `share` of the width stays where it is. */
  zoom(factor, share) {
    const span = clamp(this.span / factor, narrowestNs, this.limit);
    this.show(this.from + share * (this.span - span), span);
  }

  /** For buttons and keys. A view of the start keeps it, as the fastest strategies lie there. */
  step(factor) {
    this.zoom(factor, this.from === 0 ? 0 : 0.5);
  }

  pan(share) {
    this.show(this.from + share * this.span, this.span);
  }

  draw() {
    const width = this.node.clientWidth;
    const tick = (ns) => {
      const node = html("span", {}, duration(ns));
      node.style.left = `${100 * this.shareOf(ns)}%`;
      return node;
    };
    const fits = (ns) => (1 - this.shareOf(ns)) * width > 7 * duration(ns).length;
    replace(
      this.node,
      roundTicks(this.from, this.to, Math.max(3, width / 85))
        .filter(fits)
        .map(tick),
    );
    this.node.setAttribute(
      "aria-label",
      `Time from ${duration(this.from)} to ${duration(this.to)}`,
    );
  }
}
