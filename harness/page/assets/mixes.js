// A part of the page for each mix.

const mostOpenMixes = 24;

/** Each mix's warm heat, or its only one, and its `others`. */
function mixesOf(heats) {
  const groups = groupBy(heats, (heat) => JSON.stringify([heat.mix, heat.params]));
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
      [html("b", {}, "Cold cache: "), typeset(other.verdict)],
      [strategyTable(other), plansOf(other)],
    );
  return [
    html("p.verdict", {}, typeset(heat.verdict)),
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

function mixesSection({ mixes, traces }) {
  const part = (mix, place) => {
    const title = [
      html("h3", {}, heatName(mix.heat)),
      html("span.muted", {}, counted(mix.heat.rows[0].tasks, "task")),
    ];
    return html(
      "article.mix",
      { id: mix.id },
      lazyFold(title, () => mixBody(mix, traces), { open: place < mostOpenMixes }),
    );
  };
  return (
    mixes.length > 0 &&
    section(
      "mixes",
      "Mixes",
      html(
        "p.muted",
        {},
        "A bar is the median GPU time, its whisker the spread, and the dashed line the modelled " +
          "floor. A strategy’s name opens its findings.",
      ),
      mixes.map(part),
    )
  );
}
