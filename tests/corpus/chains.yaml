# The kernels of fusable.yaml with real dependencies: four strands that cross, and reuse buffers.
version: 1
sources: [control.cu, shared_memory.cu, collectives.cu, arithmetic.cu, arguments.cu]
params: {scale: 1}  # Every buffer of values has 15,360 times this many elements.

symbols:
  taps: {type: f32, init: [0.25, 0.625, 0.125]}

buffers:
  seed: {type: u32, size: 15360 * scale, init: random}
  a: {type: u32, size: 15360 * scale}
  b: {type: u32, size: 15360 * scale}
  c: {type: u32, size: 15360 * scale}
  d: {type: u32, size: 15360 * scale}
  e: {type: u32, size: 15360 * scale}
  reread: {type: u32, size: 15360 * scale, init: random}
  first_look: {type: u32, size: 15360 * scale}
  second_look: {type: u32, size: 15360 * scale}
  third_look: {type: u32, size: 15360 * scale}
  staging: {type: u32, size: 15360 * scale, memory: pinned}
  returned: {type: u32, size: 15360 * scale}
  joined: {type: u32, size: 15360 * scale}
  p: {type: f32, size: 15360 * scale}
  q: {type: f32, size: 15360 * scale}
  r: {type: f32, size: 15360 * scale}
  bins: {type: u32, size: 16}
  partials: {type: u32, size: 16}
  finished: {type: u32, size: 1, init: 0, expect: 0}
  total: {type: u32, size: 1}
  wide:
    type: u64
    size: 3
    expect: [81985529216486895, 81985529216486905, 81985529216486915]
  count: {type: u32, size: 1, expect: 1300}

tasks:
  # Read after write, with a new block size at each link, and early returns.
  - {name: start, kernel: assert_below, grid: 60 * scale, block: 256, args: [seed, a, 100]}
  - {name: leave_barrier, kernel: leave_before_barrier, grid: 384 * scale, block: 96, args: [a, b]}
  - {name: calls, kernel: nested_calls, grid: [16, 8, 2 * scale], block: [5, 4, 3], args: [b, c]}
  - name: leave_shuffle
    kernel: leave_before_shuffle
    grid: 15 * scale + 1
    block: 1024
    args: [c, d, 15360 * scale]

  # Write after read: `a` and `b` are used again while a fork reads `d`.
  - {name: left, kernel: large_static, grid: 60 * scale, block: 256, args: [d, a]}
  - {name: middle, kernel: named_barriers, grid: 120 * scale, block: 128, args: [d, b]}
  - {name: right, kernel: local_counts, grid: 240 * scale, block: 64, args: [d, e, 20]}
  - {name: join, kernel: optional_bias, grid: 96 * scale, block: 160, args: [a, b, d]}
  - name: turn
    kernel: transpose
    grid: [4, 4 * scale]
    block: [32, 8]
    args: [d, c, 128 * scale, 120]

  # A __restrict__ buffer is read, overwritten and read again, twice over.
  - name: look
    kernel: restricted
    grid: 120 * scale
    block: 128
    args: [reread, first_look, 15360 * scale]
  - {name: overwrite, kernel: choose_case, grid: 80 * scale, block: 192, args: [seed, reread]}
  - name: look_again
    kernel: restricted
    grid: 120 * scale
    block: 128
    args: [reread, second_look, 15360 * scale]
  - {name: overwrite_again, kernel: shuffle, grid: 160 * scale, block: 96, args: [e, reread]}
  - name: look_last
    kernel: load_read_only
    grid: 60 * scale
    block: 256
    args: [reread, third_look, 15360 * scale]

  # Through the host and back.
  - {name: download, copy: {from: c, to: staging}}
  - {name: spoil, kernel: grid_stride, grid: 7, block: 33, args: [second_look, c, 15360 * scale]}
  - {name: upload, copy: {from: staging, to: returned}}
  - {name: merge, kernel: optional_bias, grid: 48 * scale, block: 320, args: [returned, c, joined]}

  # Slices, each read whole by the next task.
  - name: slice
    kernel: barrier_in_callee
    repeat: {part: 4}
    grid: 16 * scale
    block: 240
    args:
      - {buffer: joined, offset: (3 - part) * 3840 * scale, size: 3840 * scale}
      - {buffer: a, offset: part * 3840 * scale, size: 3840 * scale}
  - name: bounce
    repeat: {lap: 2}
    tasks:
      - {name: there, kernel: copy_asynchronously, grid: 120 * scale, block: 128, args: [a, b]}
      - name: back
        kernel: static_and_dynamic
        grid: 192 * scale
        block: 80
        shared: 8 * 80
        args: [b, a]

  # Fills, and kernels that build on what they left.
  - {name: clear_bins, fill: {buffer: bins, value: 0}}
  - {name: count_a, kernel: histogram, grid: 120 * scale, block: 128, args: [a, bins]}
  - {name: count_looks, kernel: histogram, grid: 30 * scale, block: 512, args: [third_look, bins]}
  - name: sum
    kernel: last_block_sums
    grid: 16
    block: 64
    args: [{buffer: a, offset: 100, size: 1024}, partials, finished, total]
  - {name: fill_wide, fill: {buffer: wide, value: 81985529216486895}}
  - {name: add_wide, kernel: add_wide, grid: 3, block: 1, args: [wide, 10]}
  - {name: fill_real, fill: {buffer: q, value: 1.5}}
  - {name: to_real, kernel: unmangled, grid: 60 * scale, block: 256, args: [first_look, p]}
  - {name: axpy, kernel: axpy<float>, grid: 120 * scale, block: 128, args: [p, q, 0.7]}
  - {name: convolve, kernel: convolve, grid: 40 * scale, block: 384, args: [q, p, 15360 * scale]}
  - {name: heavy, kernel: many_registers, grid: 120 * scale, block: 128, args: [p, r, 2]}
  - {name: polynomial, kernel: multiply_add, grid: 240 * scale, block: 64, args: [q, p, 1.1, -0.3]}

  # Through a __device__ variable.
  - {name: count_threads, kernel: count_threads, grid: 3, block: 50, args: [2]}
  - {name: take_count, kernel: take_count, grid: 1, block: 1, args: [count]}
