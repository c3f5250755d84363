// Tables of measured rows. Their items are {heat, row}.

const itemsOf = (heats) => heats.flatMap((heat) => heat.rows.map((row) => ({ heat, row })));
const wins = ({ heat, row }) => heat.winners.includes(row.strategy);
const bestRow = (heat) => heat.rows.find((row) => row.strategy === heat.winners[0]);

function statusBadge(row) {
  if (row.status === "wrong") return badge("bad", "✕ wrong output");
  if (row.status === "skipped") return badge("plain", "skipped");
  return !row.gated && badge("caution", "ungated");
}

/** The plan's other times, each said beside the row's own. Most rows have none. */
function otherTimes(row) {
  const texts = [];
  if (row?.other_gpu_us != null) {
    const pct = clamp(Math.round(row.other_pct), 1, 99); // Both happen, and they add up.
    texts.push(
      `${spokenMicros(row.gpu_us)} in ${percent(100 - pct)} of runs, ` +
        `${spokenMicros(row.other_gpu_us)} in ${percent(pct)}`,
    );
  }
  if (row?.gated_us != null) {
    texts.push(
      `${spokenMicros(row.gpu_us)} launched on an idle GPU, ` +
        `${spokenMicros(row.gated_us)} when queued ahead`,
    );
  }
  return texts.join("; ");
}

function winnerBadge(item) {
  const { winners, rows } = item.heat;
  return wins(item) && rows.length > 1 && badge("good", winners.length > 1 ? "✓ ties" : "✓ wins");
}

function timeBar(item) {
  const { heat, row } = item;
  const most = greatest(heat.rows.flatMap((other) => [other.gpu_us, other.p95_us]));
  const marks = { spread: [row.p05_us, row.p95_us], mark: row.floor_us, best: wins(item) };
  return row.status === "ok" && bar(most, row.gpu_us, marks);
}

const strategyColumn = {
  title: "Strategy",
  cell: (item) => [
    html("span.strategy", {}, item.row.strategy),
    winnerBadge(item),
    statusBadge(item.row),
  ],
};

function gpuTimeColumns(items) {
  const title = html("span.unseen", {}, "GPU time as a bar");
  const unit = items.some(({ row }) => row.floor_us != null) && "dashed: floor";
  return [
    numberColumn("GPU time", "µs", ({ row }) => micros(row.gpu_us), "Typical, between two events"),
    { title, unit, kind: "bar", cell: timeBar },
  ];
}

const ratioHint = "Derived: the ratio of two GPU times";

const otherTimeColumns = [
  numberColumn(
    "Spread",
    "p05–p95, µs",
    ({ row }) => row.status === "ok" && `${micros(row.p05_us)}–${micros(row.p95_us)}`,
  ),
  numberColumn(
    "Wall time",
    "µs",
    ({ row }) => micros(row.wall_us),
    "Host time until it is done, in free runs",
  ),
  numberColumn("Speed-up", "over serial", ({ row }) => ratio(row.speedup), ratioHint),
  numberColumn("Floor", "modelled, µs", ({ row }) => micros(row.floor_us), "A lower bound"),
];

const limitColumn = { title: "Limited by", kind: "prose", cell: ({ row }) => limitOf(row) };

function rowDetails(row) {
  const facts = [
    ["Plan", row.plan],
    [
      "Launches",
      row.launches != null && `${number(row.launches)} for ${counted(row.tasks, "task")}`,
    ],
    ["Submit time", row.submit_us != null && `${micros(row.submit_us)} µs`],
    ["Samples", number(row.samples)],
    ["SM imbalance, traced run", percent(row.imbalance_pct)],
    ["Tail, traced run", row.tail_us != null && `${micros(row.tail_us)} µs`],
  ];
  return html("div.pinned", {}, findingList(row), factList(facts.filter(([, value]) => value)));
}

/** Puts a button before the strategy's name that shows the row's findings and further figures. */
function addDetails(tr, { row }, open) {
  const cell = html("td", { colspan: tr.cells.length });
  const below = html("tr.below", {}, cell);
  const show = (shown) => {
    if (shown && !cell.firstChild) cell.append(rowDetails(row));
    below.hidden = !shown;
    opener.setAttribute("aria-expanded", String(shown));
  };
  const opener = button(row.strategy, () => show(below.hidden), { class: "opener" });
  tr.querySelector(".strategy").replaceChildren(opener);
  show(open);
  return below;
}

function otherTimesLine(tr, { row }) {
  const text = otherTimes(row);
  const cell = () => html("td", { colspan: tr.cells.length }, html("div.pinned", {}, text));
  return text !== "" && html("tr.other-times", {}, cell());
}

/** `columns` must include the strategy's. */
function rowTable(label, columns, items, isOpen = () => false) {
  return table(label, columns, items, (tr, item) => {
    tr.classList.toggle("first", item.row === item.heat.rows[0]);
    if (item.row.status !== "ok") return null;
    return [otherTimesLine(tr, item), addDetails(tr, item, isOpen(item))];
  });
}

/** `namesOf` names the items that share a note. */
function notesOf(items, namesOf) {
  const notes = Map.groupBy(
    items.filter(({ row }) => row.note),
    ({ row }) => row.note,
  );
  const item = ([note, noted]) => html("li", {}, html("b", {}, listed(namesOf(noted))), ": ", note);
  return html("ul.notes", {}, [...notes].map(item), timingNotes(items, namesOf));
}

/** Why rows are ungated, and what the figures of a row with two times are of. */
function timingNotes(items, namesOf) {
  const note = (noted, title, text) =>
    noted.length > 0 && html("li", {}, html("b", {}, title), `: ${text}`);
  const slowed = items.filter(({ row }) => row.gated_us != null);
  const unqueued = items.filter(({ row }) => row.gated === false && row.gated_us == null);
  const split = items.filter(({ row }) => row.other_gpu_us != null);
  const ungated = (noted) =>
    slowed.length > 0 ? `ungated (${listed(namesOf(noted))})` : "ungated";
  return [
    note(
      unqueued,
      ungated(unqueued),
      "the work could not all be queued before the clock started, so the GPU time may include " +
        "waiting for the host",
    ),
    note(
      slowed,
      ungated(slowed),
      "the plan is slower when queued ahead behind the gate than a whole free run is, so the " +
        "row’s figures are those of free runs",
    ),
    note(
      split,
      listed(namesOf(split)),
      "the runs fall in two separate groups. The GPU time and any trace are of the first named, " +
        "which is the slower unless that is rare",
    ),
  ];
}

/** One mix in one cache state. */
function strategyTable(heat) {
  const items = itemsOf([heat]);
  const columns = [
    strategyColumn,
    ...gpuTimeColumns(items),
    ...otherTimeColumns,
    numberColumn(
      "SMs idle",
      "traced run",
      ({ row }) => percent(row.idle_pct),
      "From its first block to its last",
    ),
    limitColumn,
  ];
  const isOpen = ({ row }) => row === bestRow(heat) && row.findings.length > 0;
  const label = `Strategies of ${heatName(heat)}`;
  const strategies = (noted) => noted.map(({ row }) => row.strategy);
  return [rowTable(label, columns, items, isOpen), notesOf(items, strategies)];
}

/** The studies' columns that are worked out from other figures, and read from no clock. */
const derivedColumns = new Set([
  "gpu_us_each",
  "hidden_limit_pct",
  "hidden_pct",
  "omp_slowdown_pct",
  "over_bare_pct",
  "submit_us_each",
  "tb_per_s",
  "tflop_per_s",
]);

/** The columns that only some tables have: first those of text, then those of numbers. */
function ownColumns(items) {
  const pairs = items.flatMap(({ row }) => [...row.labels, ...row.extras]);
  const columns = [...Map.groupBy(pairs, ([name]) => name)].map(([name, own]) => {
    const decimals = own.every(([, value]) => Number.isInteger(value)) ? 0 : 3;
    const cell = ({ row }) => {
      const value = [...row.labels, ...row.extras].find((pair) => pair[0] === name)?.[1];
      return typeof value === "string" ? value : number(value, decimals);
    };
    const longest = greatest(
      own.map(([, value]) => (typeof value === "string" ? value.length : 0)),
    );
    const kind = longest === 0 ? "number" : longest > 24 ? "prose" : "words";
    return { title: name, unit: derivedColumns.has(name) && "derived", cell, kind };
  });
  return [false, true].map((numbers) =>
    columns.filter(({ kind }) => (kind === "number") === numbers),
  );
}

/** Names `some` of `all` the items. A mix or a heat stands for its rows if all are among them. */
function briefNames(some, all) {
  const chosen = new Set(some);
  const others = all.filter((item) => !chosen.has(item));
  const partial = new Set(others.flatMap(({ heat }) => [heat, heat.mix]));
  const name = ({ heat, row }) => {
    if (partial.has(heat)) return `${heatName(heat)} under ${row.strategy}`;
    return partial.has(heat.mix) ? heatName(heat) : heat.mix;
  };
  return distinct(some.map(name));
}

/** The heats of a sweep or a study. */
function studyTable(label, heats) {
  const items = itemsOf(heats);
  const [texts, numbers] = ownColumns(items);
  const heatCell = ({ heat, row }) =>
    html(row === heat.rows[0] ? "span" : "span.unseen", {}, heatName(heat));
  const columns = [
    { title: "Mix", cell: heatCell },
    strategyColumn,
    ...texts,
    ...gpuTimeColumns(items),
    ...numbers,
    ...otherTimeColumns,
    limitColumn,
  ];
  return [rowTable(label, columns, items), notesOf(items, (noted) => briefNames(noted, items))];
}
