# Each run adds 6 to every element of `a`.
version: 1
sources: [ring.cu]
params: {n: 65536}

buffers:
  a: {type: f32, size: n, init: 0}
  b: {type: f32, size: n, init: 0}
  c: {type: f32, size: n, init: 0}
  d: {type: f32, size: n, init: 0}

tasks:
  - {kernel: advance, grid: n / 256, block: 256, args: [a, b, n]}
  - {kernel: advance, grid: n / 256, block: 256, args: [b, c, n]}
  - {kernel: advance, grid: n / 256, block: 256, args: [c, d, n]}
  - {kernel: advance, grid: n / 256, block: 256, args: [d, a, n]}
