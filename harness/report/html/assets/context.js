// Where, when and how the run was made.

function recordedText({ gpu, date }) {
  return `Recorded on ${gpu.name}, ${date.replace(/T(\d\d:\d\d):\d\dZ$/, " $1 UTC")}`;
}

function contextSection({ context }) {
  const { gpu } = context;
  const card = (title, facts) => html("div.card", {}, html("h3", {}, title), factList(facts));
  return section(
    "context",
    "Context",
    html(
      "div.charts",
      {},
      card("GPU", [
        ["Name", gpu.name],
        ["Compute capability", number(gpu.compute_capability / 10, 1)],
        ["SMs", `${gpu.sm_count} at up to ${number(gpu.clock_ghz, 2)} GHz`],
        ["Memory", `${number(gpu.memory_bytes / 2 ** 30, 1)} GiB`],
        ["L2 cache", `${number(gpu.l2_bytes / 2 ** 20, 1, 0)} MiB`],
        [
          "Each SM holds",
          `${counted(gpu.blocks_per_sm, "block")}, ${counted(gpu.threads_per_sm, "thread")}, ` +
            `${counted(gpu.registers_per_sm, "register")}, ` +
            `${number(gpu.shared_bytes_per_sm / 1024)} KiB shared`,
        ],
        [
          "Peaks, modelled",
          `${number(gpu.peak_tflop_per_s, 1)} TFLOP/s, ${number(gpu.peak_tb_per_s, 2)} TB/s`,
        ],
        ["An empty launch, measured", `${micros(gpu.launch_us)} µs`],
        ["The trace clock’s step, measured", `${number(gpu.timer_step_ns)} ns`],
      ]),
      card("Run", [
        ["Date", context.date],
        ["Driver", context.driver_release || "–"],
        ["Driver’s CUDA version", context.driver],
        ["Toolkit", context.toolkit],
        ["Commit", context.commit],
        ["Page written by", `fatkernel ${context.written_by}`],
      ]),
      context.settings.length > 0 &&
        card(
          "Settings",
          context.settings.map(([name, value]) => [name, value || "–"]),
        ),
    ),
  );
}
