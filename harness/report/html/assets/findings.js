// What limits a row.

const isNeutral = (finding) => finding.cause === "unclear" || finding.cause === "none";

function findingTitle(finding) {
  if (isNeutral(finding)) return html("span.muted", {}, finding.title);
  return html("span", {}, finding.title, " ", badge(`plain.${finding.basis}`, finding.basis));
}

function findingCard(finding) {
  return html(
    isNeutral(finding) ? "li.finding.neutral" : "li.finding",
    {},
    html("strong", {}, findingTitle(finding)),
    finding.evidence !== "" && html("p", {}, finding.evidence),
    finding.remedy !== "" && html("p", {}, html("b", {}, "Remedy: "), finding.remedy),
  );
}

function findingList(row) {
  return row.findings.length > 0 && html("ol.findings", {}, row.findings.map(findingCard));
}

/** The greatest finding, for a table's cell. A table that was added later has only its cause. */
function limitOf(row) {
  const [first, ...others] = row?.findings ?? [];
  const more = others.length > 0 && html("span.muted.more", {}, ` +${others.length}`);
  return first ? [findingTitle(first), more] : row?.limit;
}
