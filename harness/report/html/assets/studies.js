// A table for each study, whatever its columns, and its timelines if it stored any.

function studiesSection({ studies, traces }) {
  const part = ({ name, heats }, place) => {
    const title = [
      html("h3", {}, name),
      html("span.muted", {}, counted(itemsOf(heats).length, "row")),
      cautions(heats)[0],
    ];
    const unranked = heats.map((heat) => ({ ...heat, winners: [] })); // Variants may not be rivals.
    const body = () => [
      html("div.card.flush", {}, studyTable(`The study ${name}`, unranked)),
      heats.map((heat) => timelinesOf(heat, traces)),
    ];
    const open = studies.length === 1 || itemsOf(heats).some(({ row }) => row.trace != null);
    return html(
      "article.study",
      { id: `study-${place}` },
      lazyFold(title, body, { open, searchable: true }),
    );
  };
  return (
    studies.length > 0 &&
    section(
      "studies",
      "Studies",
      html(
        "p.muted",
        {},
        "Bars compare the rows of one mix, and a dashed line is the floor, a modelled lower " +
          "bound. A study’s own columns are named as in its CSV file.",
      ),
      studies.map(part),
    )
  );
}
