// Results store their sentences for terminals, with "12.3 us" and "1.8x". The page has µs and ×.
// The sentences quote users' names, which may look like such figures and must stay as they are.

/** A number and its unit as whole words, so not in "conv3x3", "n=2x", "2x[0]" or "5 us.y". */
const figures =
  /(?<=^|[\s(])([-+]?\d+(?:\.\d+)?(?:[-–]\d+(?:\.\d+)?)?)( us|x)(?=$|[\s)]|[.,;:](?:\s|$))/g;

/** Changes the figures that are not part of one of `names`, and for which `isName` is false. */
function withUnits(text, names, isName = () => false) {
  return text.replace(figures, (figure, value, unit, at) => {
    const end = at + figure.length;
    const covers = (name) => {
      const start = text.lastIndexOf(name, at);
      return start >= 0 && start + name.length >= end;
    };
    if (names.some(covers) || isName(text.slice(0, at), figure, text.slice(end))) return figure;
    return value + (unit === "x" ? "×" : " µs");
  });
}

/** Results list few tasks' names, so the others are known by how a sentence uses them. */
function readsAsName(before, figure, after) {
  const isBareCount = /^\d+x$/.test(figure) && !/^ (as|faster|slower|longer|shorter)\b/.test(after);
  // A finding follows a task's name with its kernel's: "upscale 1.5x (resize) starts at".
  const sentence = after.split(/\.(?:\s|$)/)[0];
  const hasKernel = / \((?!measured\)|modelled\)|derived\))[A-Za-z_][\w:]*[)<(]/.test(sentence);
  return isBareCount || hasKernel || /\b(task|kernel|buffer) $/.test(before);
}

/** Those of a mix's names that the results hold and that could be taken for a figure. */
function namesIn(heats, traces) {
  const ofTrace = (trace) =>
    trace ? [...trace.kernels, ...trace.streams.steps.map(([name]) => name)] : [];
  const names = itemsOf(heats).flatMap(({ heat, row }) => [
    heat.mix,
    heat.params,
    row.strategy,
    ...ofTrace(traces[row.trace]),
  ]);
  return distinct(names).filter((name) => name === "us" || name.search(figures) >= 0);
}

function writeRowUnits(row, names) {
  const write = (text) => withUnits(text, names, readsAsName);
  // What tells of a wrong output has names and values, and no time.
  if (row.status !== "wrong") row.note = write(row.note);
  // An explanation counts tasks by their kernel: "Fused 2 us" is of a kernel of that name.
  const isName = (before, figure, after) =>
    (names.includes("us") && /^\d+ us$/.test(figure)) || readsAsName(before, figure, after);
  row.explanation = row.explanation.map((line) => withUnits(line, names, isName));
  for (const finding of row.findings) {
    for (const part of ["title", "evidence", "remedy"]) finding[part] = write(finding[part]);
  }
}

/** Rewrites the sentences of the page's data in place. */
function writeUnits({ tables, traces }) {
  const all = tables.flatMap((one) => one.heats);
  for (const heats of Map.groupBy(all, (heat) => heat.mix).values()) {
    const names = namesIn(heats, traces);
    for (const heat of heats) {
      const strategies = heat.rows.map((row) => row.strategy); // A verdict has no other names.
      heat.verdict = withUnits(heat.verdict, strategies);
      heat.rows.forEach((row) => writeRowUnits(row, names));
    }
  }
}
