// What the planner did with a mix, and what else it considered.

const formNames = new Map([
  ["tickets", "work queue"],
  ["resident", "persistent kernel"],
  ["chains", "block chains"],
]);

/** A plan file leaves out the settings that have their default value. */
const stepSettings = {
  after: (steps) => `after step ${steps.join(", ")}`,
  form: (form) => formNames.get(form) ?? `form: ${form}`,
  dispatch: (form) => `dispatch: ${form}`,
  start: (start) => (start === "early" ? "programmatic dependent launch" : `start: ${start}`),
  urgent: (on) => on && "high priority",
  prefetch: (on) => on && "prefetches",
  blocking: (on) => on && "the host waits",
  carve_out_pct: (pct) => `carve-out ${pct}%`,
  min_shared_bytes: (bytes) => `padded to ${number(bytes)} shared bytes`,
  resident_blocks: (count) => counted(count, "persistent block"),
  coarsening: (turns) => `coarsened ${turns}×`,
  width: (groups) => `${groups} blocks side by side`,
  piece_threads: (threads) => `pieces of ${threads} threads`,
  partition: (index) => `partition ${index}`,
};

function settingsOf(step) {
  const texts = Object.entries(stepSettings).map(([key, text]) => key in step && text(step[key]));
  return texts.filter(Boolean).join("; ");
}

function firstOfNotice(shown, count, what) {
  return (
    shown.length < count &&
    html("p.notice", {}, `These are the first ${shown.length} of ${number(count)} ${what}.`)
  );
}

function stepTable({ steps, step_count: count, as_graph: asGraph }) {
  const positions = (step) =>
    step.tasks.join(", ") + (step.tasks.length < step.task_count ? ", …" : "");
  const columns = [
    { title: "Step", cell: (step) => String(steps.indexOf(step)) },
    {
      title: "Runs",
      cell: (step) =>
        step.task_count > 1 ? `${number(step.task_count)} tasks as one` : "1 task alone",
    },
    { title: "Positions in the mix", kind: "prose", cell: positions },
    numberColumn(asGraph ? "Branch" : "Stream", null, (step) => String(step.lane ?? 0)),
    { title: "Settings", kind: "prose", cell: settingsOf },
  ];
  return [table("Steps", columns, steps), firstOfNotice(steps, count, "steps")];
}

function candidateTable({ candidates, candidate_count: count }) {
  const raced = (candidate) => candidate.raced_us ?? Number.MAX_VALUE;
  const sorted = [...candidates].sort((a, b) => raced(a) - raced(b));
  const most = greatest(candidates.map((candidate) => candidate.raced_us));
  const columns = [
    { title: "Candidate", kind: "prose", cell: (one) => one.summary },
    numberColumn("Modelled", "µs", (one) => micros(one.modelled_us)),
    numberColumn("Raced", "measured, µs", (one) => micros(one.raced_us) || "not raced"),
    {
      title: html("span.unseen", {}, "Raced time as a bar"),
      kind: "bar",
      cell: (one) => one.raced_us != null && bar(most, one.raced_us),
    },
    numberColumn("Samples", null, (one) => one.samples > 0 && number(one.samples)),
  ];
  return [table("Candidates", columns, sorted), firstOfNotice(candidates, count, "candidates")];
}

function planCard(heat, row) {
  const file = row.plan_file;
  const lines = row.explanation.filter(Boolean);
  return (
    (file != null || lines.length > 0) &&
    html(
      "div.card.plan",
      {},
      html("h4", {}, `Plan of ${row.strategy}`, html("span.muted", {}, ` ${heatName(heat)}`)),
      html("p.muted", {}, row.plan),
      html(
        "ul.explanation",
        {},
        lines.map((line) => html("li", {}, line)),
      ),
      file && fold(counted(file.step_count, "step"), stepTable(file), file.step_count <= 6),
      file?.candidate_count > 0 &&
        fold(`${counted(file.candidate_count, "candidate")} considered`, candidateTable(file)),
    )
  );
}

const plansOf = (heat) => heat.rows.map((row) => planCard(heat, row));
