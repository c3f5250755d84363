# Every key, type and form of value that version 1 has.
version: 1
sources: kernels.ptx
params:
  n: 0x40
  views: min(2, max(n / 8, 1)) + n % 2
  rate: 0.5
  wanted: true
buffers:
  x: {type: f32, size: n * views, init: random}
  y: {type: f32, size: n * views}
  sum: {type: f32, size: 1, init: 0, expect: 2.5, rtol: 1.0e-5, atol: 1.0e-3}
  host: {type: f32, size: n, init: iota, memory: pinned}
  table: {type: f32, init: table.npy, expect: table.npy, memory: mapped}
  counts: {type: u16, init: counts.bin, memory: pageable}
  listed: {type: i8, init: [[1, -2], [3, 4]], expect: [1, -2, 3, 4], memory: device}
  a: &one {type: i16, size: 1}
  b: {<<: *one, type: i32}
  c: {<<: *one, type: i64}
  d: {<<: *one, type: u8}
  e: {<<: *one, type: u32}
  f: {<<: *one, type: u64}
  g: {<<: *one, type: f16}
  h: {<<: *one, type: bf16}
  k: {<<: *one, type: f64}
symbols:
  weights: {type: f32, init: [0.25, 0.5, 0.25], source: kernels.ptx}
  counter: {type: u32, expect: 1}
tasks:
  - name: upload
    copy: {from: host, to: {buffer: x, size: n}}
  - name: views
    repeat: {v: views}
    tasks:
      - kernel: scale<float>
        grid: ceil_div(n, 32)
        block: 32
        args: [{buffer: x, offset: v * n, size: n}, {buffer: y, offset: v * n, size: n}, -rate, n]
  - fill: {buffer: y, offset: 1, size: 2, value: 1}
  - name: total
    kernel: total(const float*, float*, int)
    source: kernels.ptx
    grid: [8, 2]
    block: [32, 2, 2]
    shared: 512
    args: [y, sum, n * views]
    reads: [y]
  - kernel: scalars
    grid: 1
    block: 1
    args: [-1, wanted, 7, 1.5, {u32: 9}, 2.5f, 0xffffffffff, .inf]
  - kernel: structs
    grid: 1
    block: 1
    args:
      - {struct: []}
      - {struct: [{i32: 7}, {zeros: 4}, table, null, {struct: [{f64: 0.5}]}]}
      - {zeros: 16}
  - {name: never, kernel: _Z4idlev, grid: 0, block: 1}
  - {kernel: tally, grid: 1, block: 1, after: [views]}
