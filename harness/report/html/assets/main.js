// Builds the page from the data of page_data.cpp.

function readReport() {
  const data = JSON.parse(document.getElementById("data").textContent);
  writeUnits(data);
  const tables = data.tables.filter(({ heats }) => heats.length > 0);
  const named = (name) => tables.find((one) => one.name === name);
  return {
    ...data,
    mixes: mixesOf(named("mixes")?.heats ?? []),
    sweeps: named("sweeps"),
    studies: tables.filter(({ name }) => name !== "mixes" && name !== "sweeps"),
  };
}

const report = readReport();
const sections = [overviewSection, mixesSection, sweepsSection, studiesSection, contextSection];
document.title = `fatkernel report: ${report.context.gpu.name}`;
document.getElementById("recorded").textContent = recordedText(report.context);
startTheme();
replace(
  document.querySelector("main"),
  sections.map((build) => build(report)),
);
startContents();
startPrinting();
