# A task for every kernel that must run unfused. `produce` and `consume` could be fused, but
# `function_pointer` stands between them. `cluster_pair` needs compute capability 9.0.
version: 1
sources: [unfusable.cu]
params: {n: 512}  # A multiple of 256, and small enough for all blocks to be resident at once.

buffers:
  in: {type: u32, size: n, init: random}
  produced: {type: u32, size: n}
  called: {type: u32, size: n}
  consumed: {type: u32, size: n}
  scratch: {type: u32, size: n}
  reversed: {type: u32, size: n}
  swapped: {type: u32, size: n}
  ones: {type: u32, size: n, init: 1}
  tile_sums: {type: u32, size: n, expect: 64}
  walked: {type: u32, size: n}
  shifted: {type: u32, size: n, expect: 43}
  flag: {type: u32, size: 1, init: 1}
  polled: {type: u32, size: n}

tasks:
  - {name: produce, kernel: produce, grid: n / 128, block: 128, args: [in, produced]}
  - name: function_pointer
    kernel: function_pointer
    grid: n / 64
    block: 64
    args: [produced, called]
  - {name: consume, kernel: consume, grid: n / 256, block: 256, args: [called, consumed]}
  - {name: grid_sync, kernel: grid_sync, grid: n / 128, block: 128, args: [in, scratch, reversed]}
  - {name: cluster_pair, kernel: cluster_pair, grid: n / 128, block: 128, args: [in, swapped]}
  - {name: wide_tile, kernel: wide_tile, grid: n / 128, block: 128, args: [ones, tile_sums]}
  - {name: recursion, kernel: recursion, grid: n / 64, block: 64, args: [in, walked]}
  - name: managed_variable
    kernel: managed_variable
    grid: n / 64
    block: 64
    args: [ones, shifted]
  - {name: poll_flag, kernel: poll_flag, grid: n / 128, block: 128, args: [flag, in, polled]}
