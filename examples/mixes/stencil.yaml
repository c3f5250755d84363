# Forty time steps of a wave in a random medium, with a probe and the energy after every tenth.
version: 1
sources: [stencil.cu]
params: {n: 256, reports: 4, interval: 10}  # n is 8 or more.

buffers:
  ez: {type: f32, size: n * n, init: random}  # Noise, which excites every mode.
  hx: {type: f32, size: n * n, init: 0}
  hy: {type: f32, size: n * n, init: 0}
  material: {type: u8, size: n * n, init: random}
  columns_before: {type: f32, size: 2 * n, init: 0}
  rows_before: {type: f32, size: 2 * n, init: 0}
  probes: {type: f32, size: reports * n}
  energies: {type: f32, size: reports, init: 0, rtol: 1.0e-5}

tasks:
  - name: period
    repeat: {report: reports}
    tasks:
      - name: time_step
        repeat: {step: interval}
        tasks:
          - name: update_magnetic
            kernel: update_magnetic
            grid: ["ceil_div(n, 32)", "ceil_div(n, 8)"]
            block: [32, 8]
            args: [ez, hx, hy, n]
          - name: update_electric
            kernel: update_electric
            grid: ["ceil_div(n, 32)", "ceil_div(n, 8)"]
            block: [32, 8]
            args: [ez, hx, hy, material, n]
          - name: drive_antenna
            kernel: drive_antenna
            grid: ceil_div(n / 4, 128)
            block: 128
            args: [ez, n, n / 4, 3 * n / 8, n / 4, report * interval + step]
          - name: absorb_left_right
            kernel: absorb_left_right
            grid: ceil_div(n, 128)
            block: 128
            args: [ez, columns_before, material, n]
          - name: absorb_top_bottom
            kernel: absorb_top_bottom
            grid: ceil_div(n, 128)
            block: 128
            args: [ez, rows_before, material, n]
      - name: record_probe
        kernel: record_probe
        grid: ceil_div(n, 128)
        block: 128
        args: [ez, {buffer: probes, offset: report * n, size: n}, n, 3 * n / 4]
      - name: measure_energy
        kernel: measure_energy
        grid: min(ceil_div(n * n, 1024), 256)
        block: 256
        args: [ez, hx, hy, material, {buffer: energies, offset: report, size: 1}, n * n]
