// What the colours of a timeline mean.

const kernelColour = (series) => `--colour-${series % kernelColourCount}`;
const activityColour = (series) => `--activity-${series}`;

function swatch(colour) {
  const node = html("i.swatch");
  node.style.background = `var(${colour})`;
  return node;
}

/** `onchange` gets the kernel that is singled out, or null. It is one stop for the Tab key. */
function kernelLegend(names, greyText, onchange) {
  let only = null;
  const choose = (series) => {
    only = only === series ? null : series;
    buttons.forEach((node, place) => node.setAttribute("aria-pressed", String(place === only)));
    onchange(only);
  };
  const walk = (event, series) => {
    const next = buttons[series + { ArrowLeft: -1, ArrowRight: 1 }[event.key]];
    if (!next) return;
    event.preventDefault();
    [buttons[series].tabIndex, next.tabIndex] = [-1, 0];
    next.focus();
  };
  const buttons = names.map((name, series) =>
    button([swatch(kernelColour(series)), name], () => choose(series), {
      "aria-pressed": "false",
      tabindex: series === 0 ? 0 : -1,
      title: "Single out this kernel",
      onkeydown: (event) => walk(event, series),
    }),
  );
  const shared = names.length > 1 && html("span", {}, html("i.swatch.shared"), "sharing an SM");
  return [
    html(
      "div.legend.kernels",
      { role: "toolbar", "aria-label": "Kernels" },
      buttons,
      shared,
      html("span", {}, html("i.swatch.idle"), greyText),
    ),
    names.length > kernelColourCount &&
      html(
        "p.notice",
        {},
        `${number(names.length)} kernels share ${kernelColourCount} colours. ` +
          "Choose one in the legend to single it out.",
      ),
  ];
}

function activityLegend(charts) {
  const used = activitiesOf(charts);
  const copies = used.some(hasModelledStart);
  const item = (series) => html("span", {}, swatch(activityColour(series)), activities[series]);
  return html(
    "div.legend",
    {},
    html("b", {}, "Streams"),
    used.map(item),
    copies && item(waiting),
    copies && html("span.muted", {}, "The starts of uploads and downloads are modelled."),
  );
}
