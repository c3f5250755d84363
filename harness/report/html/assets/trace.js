// The traces of timeline_data.cpp, ready to draw. A chart has a track for each SM or stream that
// worked, and a track has marks in the order of their starts. A mark's series is its kernel, or on
// a stream its activity.

/** In the order of the enum Activity, and then a state that only the page has. */
const activities = [
  "kernel",
  "upload",
  "download",
  "copy within the GPU",
  "library call",
  "waiting for the link (modelled)",
];
const waiting = activities.length - 1;
const hasModelledStart = (activity) => activity === 1 || activity === 2;

function activitiesOf(charts) {
  const thirds = (track) => track.marks.filter((_, place) => place % 3 === 2);
  return distinct(charts.flatMap((chart) => chart.tracks.flatMap(thirds))).sort();
}

const endOf = (trace) => Math.max(trace.sms.end_ns, trace.streams.end_ns);

function decodeTrack({ marks }, sliceNs, seriesOf) {
  const count = marks.length / 3;
  const track = {
    count,
    sliced: sliceNs > 0,
    starts: new Float64Array(count),
    ends: new Float64Array(count),
    shares: new Float32Array(count),
    series: new Uint32Array(count),
  };
  for (let i = 0, start = 0; i < count; i++) {
    start += marks[3 * i] * (sliceNs || 1);
    track.starts[i] = start;
    track.ends[i] = start + (sliceNs || marks[3 * i + 1]);
    track.shares[i] = sliceNs ? marks[3 * i + 1] / 100 : 1;
    track.series[i] = seriesOf(marks[3 * i + 2]);
  }
  return track;
}

/** The tracks of `ids`, with null for those that never worked. */
function decodeTracks(chart, ids, seriesOf) {
  const tracks = new Map();
  let done = 0;
  for (const stored of chart.tracks) {
    const track = decodeTrack(stored, chart.slice_ns, seriesOf);
    track.steps = chart.steps
      .slice(done, (done += track.count))
      .map(([name, tasks, readyNs]) => ({ name, tasks, readyNs }));
    tracks.set(stored.id, track);
  }
  return ids.map((id) => tracks.get(id) ?? null);
}

/** A row for each SM. Where the ids have gaps, that of an SM that never worked is unknown: null. */
function smIds(traces) {
  const count = greatest(traces.map((trace) => trace.sm_count));
  const seen = distinct(traces.flatMap((trace) => trace.sms.tracks.map((track) => track.id)));
  if (greatest(seen) < count) return Array.from({ length: count }, (_, id) => id);
  seen.sort((a, b) => a - b);
  return seen.concat(Array(Math.max(0, count - seen.length)).fill(null));
}

function busyTimes(chart, ids) {
  const times = new Map(chart.tracks.map((track) => [track.id, track.busy_ns]));
  return ids.map((id) => times.get(id) ?? 0);
}

/** The positions of the marks that touch the time from `from` to `to`. */
function marksBetween(track, from, to) {
  const found = [];
  for (let i = 0; i < (track?.count ?? 0) && track.starts[i] <= to; i++) {
    if (track.ends[i] >= from) found.push(i);
  }
  return found;
}
