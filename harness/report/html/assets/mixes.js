// A part of the page for each mix.

const mostSearchableMixes = 24;

/** Each mix's warm heat, or its only one, and its `others`. */
function mixesOf(heats) {
  const groups = Map.groupBy(heats, (heat) => JSON.stringify([heat.mix, heat.params]));
  return [...groups.values()].map((group, place) => {
    const heat = group.find((one) => one.cache === "warm") ?? group[0];
    return { id: `mix-${place}`, heat, others: group.filter((one) => one !== heat) };
  });
}

/** Opens the details of each row in the button's card, or closes them. */
function openAll({ target }) {
  const opening = target.textContent === "Open all";
  const openers = target.closest(".card").querySelectorAll(`.opener[aria-expanded=${!opening}]`);
  openers.forEach((opener) => opener.click());
  target.textContent = opening ? "Close all" : "Open all";
}

function mixBody({ heat, others }, traces) {
  const timelines = [heat, ...others].map((one) => timelinesOf(one, traces)).filter(Boolean);
  const cold = (other) =>
    fold(
      [html("b", {}, "Cold cache: "), other.verdict],
      [strategyTable(other), plansOf(other)],
    );
  return [
    html("p.verdict", {}, heat.verdict),
    html(
      "div.card",
      {},
      html(
        "div.heading",
        {},
        html("h4", {}, "Strategies", html("span.muted", {}, ` ${heat.cache} cache`)),
        button("Open all", openAll),
      ),
      strategyTable(heat),
      others.map(cold),
    ),
    timelines.length > 0 ? timelines : html("p.muted", {}, "The run stored no traces of this mix."),
    plansOf(heat),
  ];
}

function mixesIntroduction(mixes) {
  const items = itemsOf(mixes.flatMap(({ heat, others }) => [heat, ...others]));
  const hasFindings = items.some(({ row }) => row.findings.length > 0);
  const term = (text) => html("dfn", {}, text);
  return html(
    "p.muted",
    {},
    "GPU time is measured ",
    term("behind the gate"),
    ": the GPU is held until the host has queued all the work, so the host’s cost of launching " +
      "is left out. Where that fails, or itself slows the plan, a row is ",
    term("ungated"),
    " and its time may include that cost. The ",
    term("floor"),
    " is a modelled lower bound, from the GPU’s peak rates and the longest chain of tasks. A bar " +
      "is the typical GPU time, its whisker the spread, and the dashed line the floor. ",
    "Gains and speed-ups are derived from those times. Wall time is from free runs, without the " +
      "gate, and the SM figures are from one traced run. ",
    hasFindings && "A finding’s shares of the run are estimates, derived from that trace. ",
    `A strategy’s name opens ${hasFindings ? "its findings" : "more figures"}.`,
  );
}

function mixesSection({ mixes, traces }) {
  const part = (mix, place) => {
    const title = [
      html("h3", {}, heatName(mix.heat)),
      html("span.muted", {}, counted(mix.heat.rows[0].tasks, "task")),
    ];
    return html(
      "article.mix",
      { id: mix.id },
      lazyFold(title, () => mixBody(mix, traces), {
        open: place === 0,
        searchable: place < mostSearchableMixes,
      }),
    );
  };
  return mixes.length > 0 && section("mixes", "Mixes", mixesIntroduction(mixes), mixes.map(part));
}
