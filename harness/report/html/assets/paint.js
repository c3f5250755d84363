// Tracks to pixels. The work grows with the marks and the pixels, and makes no call for each mark.

const kernelColourCount = 8;
const mostSharing = 4; // The series that one pixel remembers.
const faintest = 0.45; // The opacity of a mark that is far narrower than a pixel.

/** Reads a colour of theme.css, which must be written as #rrggbb. */
function themeColour(name) {
  const hex = getComputedStyle(document.documentElement).getPropertyValue(name).trim();
  return [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
}

/** What runs in each pixel of one row, and for how much of it. */
class PixelRow {
  constructor(width) {
    this.width = width;
    this.busy = new Float32Array(width);
    this.counts = new Uint8Array(width);
    this.overlaps = new Uint8Array(width);
    this.series = new Uint32Array(width * mostSharing);
  }

  /** Keeps a pixel's series sorted, so that stripes line up from row to row. */
  note(x, series) {
    const first = x * mostSharing;
    let at = first + this.counts[x];
    if (this.counts[x] === mostSharing) return;
    for (let i = first; i < at; i++) if (this.series[i] === series) return;
    for (; at > first && this.series[at - 1] > series; at--) this.series[at] = this.series[at - 1];
    this.series[at] = series;
    this.counts[x]++;
  }

  /** With `only`, other series make a pixel busy but are not noted. */
  load(track, from, pixelsPerNs, only) {
    this.busy.fill(0);
    this.counts.fill(0);
    this.overlaps.fill(0);
    let reached = 0;
    for (let i = 0; i < (track?.count ?? 0); i++) {
      const left = Math.max(0, (track.starts[i] - from) * pixelsPerNs);
      if (left >= this.width) break;
      if (track.ends[i] < from) continue;
      const right = Math.min(
        this.width,
        Math.max(left + 1e-3, (track.ends[i] - from) * pixelsPerNs),
      );
      const noted = only === null || track.series[i] === only;
      for (let x = Math.floor(left); x < right; x++) {
        const fresh = Math.min(right, x + 1) - Math.max(left, reached, x);
        if (fresh > 0) this.busy[x] += fresh * track.shares[i];
        if (!track.sliced && reached - Math.max(left, x) > 1e-3) this.overlaps[x] = 1;
        if (noted) this.note(x, track.series[i]);
      }
      reached = Math.max(reached, right);
    }
  }
}

/** Gives a canvas a pixel for each of the screen's, and a whole number of them to each row. */
function fitCanvas(canvas, rows, rowHeight) {
  const rowPixels = clamp(Math.round(rowHeight * devicePixelRatio), 1, Math.floor(8192 / rows));
  canvas.width = Math.max(1, Math.round(canvas.clientWidth * devicePixelRatio));
  canvas.height = rows * rowPixels;
  return { context: canvas.getContext("2d"), rowPixels, gap: rowHeight >= 4 ? 1 : 0 };
}

/**
 * Series that run at once take turns in slanted stripes, and those that follow each other within a
 * pixel take turns from pixel to pixel. What is idle stays transparent.
 */
function paintTracks(canvas, tracks, { from, to, rowHeight, colours, only }) {
  const { context, rowPixels, gap } = fitCanvas(canvas, tracks.length, rowHeight);
  const { width } = canvas;
  const image = context.createImageData(width, canvas.height);
  const { data } = image;
  const pixels = new PixelRow(width);
  const stripe = Math.round(4 * devicePixelRatio);
  const dimmed = themeColour("--dimmed");
  tracks.forEach((track, row) => {
    pixels.load(track, from, width / (to - from), only);
    for (let y = row * rowPixels; y < (row + 1) * rowPixels - gap; y++) {
      for (let x = 0; x < width; x++) {
        if (pixels.busy[x] === 0) continue;
        const count = pixels.counts[x];
        const turn =
          count > 1 ? (pixels.overlaps[x] ? Math.floor((x + y) / stripe) : x) % count : 0;
        const colour = count
          ? colours[pixels.series[x * mostSharing + turn] % colours.length]
          : dimmed;
        const at = 4 * (y * width + x);
        data[at] = colour[0];
        data[at + 1] = colour[1];
        data[at + 2] = colour[2];
        data[at + 3] = 255 * (faintest + (1 - faintest) * pixels.busy[x]);
      }
    }
  });
  context.putImageData(image, 0, 0);
}

/** On streams: the time that copies wait for the link, and a seam between steps that look alike. */
function paintSteps(canvas, tracks, { from, to, colours }) {
  const context = canvas.getContext("2d");
  const height = canvas.height / tracks.length;
  const xOf = (ns) => clamp(((ns - from) * canvas.width) / (to - from), -1, canvas.width + 1);
  context.fillStyle = `rgb(${colours[waiting]})`;
  context.globalCompositeOperation = "destination-over";
  tracks.forEach((track, row) =>
    track.steps.forEach(({ readyNs }, i) => {
      const [ready, start, end] = [readyNs, track.starts[i], track.ends[i]].map(xOf);
      if (start - ready > 0.5)
        context.fillRect(ready, (row + 1 / 3) * height, start - ready, height / 3);
      const runsOn = track.series[i - 1] === track.series[i] && start - xOf(track.ends[i - 1]) < 1;
      if (runsOn && start > 0 && end - start > 6)
        context.clearRect(Math.floor(start), row * height, 1, height);
    }),
  );
}

function paintBusyTimes(canvas, busyNs, mostNs, rowHeight) {
  const { context, rowPixels, gap } = fitCanvas(canvas, busyNs.length, rowHeight);
  context.fillStyle = `rgb(${themeColour("--busy")})`;
  busyNs.forEach((ns, row) => {
    const width = Math.max(1, (canvas.width * ns) / mostNs);
    if (ns > 0) context.fillRect(0, row * rowPixels, width, rowPixels - gap);
  });
}
