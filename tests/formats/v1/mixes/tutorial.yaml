version: 1
sources: [scale.cu]
nvcc_flags: [-DTILE=16, -Wall]
params: {n: 16384, views: 8}

buffers:
  x: {type: f32, size: n * views, init: random}
  y: {type: f32, size: n * views}
  # Blocks add to it in any order, so its last bits vary.
  sum: {type: f32, size: 1, init: 0, rtol: 1.0e-5, atol: 1.0e-3}

tasks:
  - name: scale
    kernel: scale<float>
    repeat: {v: views}
    grid: ceil_div(n, 256)
    block: 256
    args:
      - {buffer: x, offset: v * n, size: n}
      - {buffer: y, offset: v * n, size: n}
      - 2.5
      - n
  - name: total
    kernel: total
    grid: [8, 2]
    block: [32, 4]
    shared: 512
    args: [y, sum, n * views]
