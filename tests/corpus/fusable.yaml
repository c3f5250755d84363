# A task for every kernel that can be fused. Each has its own buffers and may run any number of
# times, but `expect` holds for one run of them all in order. Only three pairs depend on each other,
# through the variables `stamps`, `counter` and `targets`.
version: 1
sources: [control.cu, shared_memory.cu, collectives.cu, arithmetic.cu, arguments.cu]

symbols:
  taps: {type: f32, init: [0.25, 0.625, 0.125]}
  substitutes: {type: u32, init: [12, 5, 6, 11, 9, 0, 10, 13, 3, 14, 15, 8, 4, 7, 1, 2]}

buffers:
  # control.cu
  visits_1: {type: u32, size: 30, init: 0, expect: 1}
  indices_1: {type: u32, size: 12 * 30}
  visits_33: {type: u32, size: 792, init: 0, expect: 1}
  indices_33: {type: u32, size: 12 * 792}
  visits_105: {type: u32, size: 1260, init: 0, expect: 1}
  indices_105: {type: u32, size: 12 * 1260}
  visits_1024: {type: u32, size: 8192, init: 0, expect: 1}
  indices_1024: {type: u32, size: 12 * 8192}
  controlled_in: {type: u32, size: 512, init: random}
  controlled_out: {type: u32, size: 512}
  grid_stride_in: {type: u32, size: 1001, init: random}
  grid_stride_out: {type: u32, size: 1001}
  leave_before_barrier_in: {type: u32, size: 200, init: random}
  leave_before_barrier_out: {type: u32, size: 200}
  leave_before_shuffle_in: {type: u32, size: 842, init: random}
  leave_before_shuffle_out: {type: u32, size: 842}
  nested_calls_in: {type: u32, size: 720, init: random}
  nested_calls_out: {type: u32, size: 720}
  same_callee_in: {type: u32, size: 189, init: random}
  same_callee_out: {type: u32, size: 189}
  barrier_in_callee_in: {type: u32, size: 300, init: random}
  barrier_in_callee_out: {type: u32, size: 300}
  choose_case_in: {type: u32, size: 320, init: random}
  choose_case_out: {type: u32, size: 320}
  assembly_labels_in: {type: u32, size: 150, init: random}
  assembly_labels_out: {type: u32, size: 150}
  assembly_indices_out: {type: u32, size: 12 * 432}
  print_above_in: {type: u32, size: 128, init: random}
  print_above_out: {type: u32, size: 128}
  assert_below_in: {type: u32, size: 144, init: random}
  assert_below_out: {type: u32, size: 144}
  local_counts_in: {type: u32, size: 192, init: random}
  local_counts_out: {type: u32, size: 192}
  local_swaps_in: {type: u32, size: 192, init: random}
  local_swaps_out: {type: u32, size: 192}
  bounded_threads_in: {type: u32, size: 384, init: random}
  bounded_threads_out: {type: u32, size: 384}
  bounded_blocks_in: {type: u32, size: 1024, init: random}
  bounded_blocks_out: {type: u32, size: 1024}
  bounded_registers_in: {type: u32, size: 480, init: random}
  bounded_registers_out: {type: u32, size: 480}

  # shared_memory.cu
  large_static_in: {type: u32, size: 768, init: random}
  large_static_out: {type: u32, size: 768}
  large_static_halves_in: {type: u32, size: 384, init: random}
  large_static_halves_out: {type: u32, size: 384}
  large_dynamic_in: {type: u32, size: 1024, init: random}
  large_dynamic_out: {type: u32, size: 1024}
  static_and_dynamic_in: {type: u32, size: 216, init: random}
  static_and_dynamic_out: {type: u32, size: 216}
  over_aligned_in: {type: u32, size: 192, init: random}
  over_aligned_out: {type: u32, size: 192}
  misalignments: {type: u32, size: 2, expect: 0}
  two_dynamic_names_in: {type: u32, size: 320, init: random}
  two_dynamic_names_out: {type: u32, size: 320}
  file_scope_shared_in: {type: u32, size: 384, init: random}
  file_scope_shared_out: {type: u32, size: 384}
  file_scope_and_own_in: {type: u32, size: 280, init: random}
  file_scope_and_own_out: {type: u32, size: 280}
  dynamic_size_in: {type: u32, size: 192, init: random}
  dynamic_size_out: {type: u32, size: 192}
  dynamic_bytes: {type: u32, size: 1, expect: 768}
  vote_at_barrier_in: {type: u32, size: 450, init: random}
  vote_at_barrier_out: {type: u32, size: 450}
  named_barriers_in: {type: u32, size: 512, init: random}
  named_barriers_out: {type: u32, size: 512}
  transpose_in: {type: u32, size: 50 * 70, init: random}
  transpose_out: {type: u32, size: 50 * 70}
  copy_asynchronously_in: {type: u32, size: 640, init: random}
  copy_asynchronously_out: {type: u32, size: 640}

  # collectives.cu
  shuffle_in: {type: u32, size: 192, init: random}
  shuffle_out: {type: u32, size: 192}
  ballot_in: {type: u32, size: 384, init: random}
  ballot_out: {type: u32, size: 384}
  match_in: {type: u32, size: 384, init: random}
  match_out: {type: u32, size: 384}
  reduce_in_warp_in: {type: u32, size: 160, init: random}
  reduce_in_warp_out: {type: u32, size: 160}
  histogram_in: {type: u32, size: 640, init: iota}
  histogram_bins: {type: u32, size: 16, init: 0, expect: 40}
  global_atomics_in: {type: i32, size: 256, init: iota}
  extremes: {type: i32, size: 2, init: 0, expect: [-255, 255]}
  wide_total: {type: u64, size: 1, init: 0, expect: 1099511660416}
  factors: {type: u32, size: 192, init: random}
  products: {type: u32, size: 8, init: 1}
  squares_in: {type: f32, size: 768, init: random}
  squares_total: {type: f32, size: 1, init: 0, rtol: 1.0e-4}
  last_block_in: {type: u32, size: 1920, init: iota}
  last_block_partials: {type: u32, size: 20}
  last_block_finished: {type: u32, size: 1, init: 0, expect: 0}
  last_block_total: {type: u32, size: 1, expect: 1842240}
  block_group_in: {type: u32, size: 576, init: random}
  block_group_out: {type: u32, size: 576}
  tile_16_in: {type: u32, size: 288, init: random}
  tile_16_out: {type: u32, size: 288}
  tile_32_in: {type: u32, size: 256, init: random}
  tile_32_out: {type: u32, size: 256}
  coalesced_in: {type: u32, size: 384, init: iota}
  multiples_of_3: {type: u32, size: 1, init: 0, expect: 128}

  # arithmetic.cu
  half_math_in: {type: f16, size: 192, init: random}
  half_math_out: {type: f16, size: 192}
  half2_math_in: {type: f16, size: 576, init: random}
  half2_math_out: {type: f16, size: 576}
  bfloat_math_in: {type: bf16, size: 256, init: random}
  bfloat_math_out: {type: bf16, size: 256}
  double_math_in: {type: f64, size: 192, init: random}
  double_math_out: {type: f64, size: 192}
  large_sine_in: {type: f32, size: 384, init: random}
  large_sine_out: {type: f32, size: 384}
  tensor_a: {type: f16, size: 6 * 256, init: random}
  tensor_b: {type: f16, size: 6 * 256, init: random}
  tensor_c: {type: f32, size: 6 * 256}
  many_registers_in: {type: f32, size: 256, init: random}
  many_registers_out: {type: f32, size: 256}
  restricted_in: {type: u32, size: 500, init: random}
  restricted_out: {type: u32, size: 500}
  load_read_only_in: {type: u32, size: 300, init: random}
  load_read_only_out: {type: u32, size: 300}
  multiply_add_in: {type: f32, size: 512, init: random}
  multiply_add_out: {type: f32, size: 512}
  axpy_float_x: {type: f32, size: 192, init: random}
  axpy_float_y: {type: f32, size: 192, init: random}
  axpy_double_x: {type: f64, size: 192, init: random}
  axpy_double_y: {type: f64, size: 192, init: random}
  smooth_in: {type: f32, size: 333, init: random}
  smooth_out: {type: f32, size: 333}
  unmangled_in: {type: u32, size: 128, init: random}
  unmangled_out: {type: f32, size: 128}
  looked_up_primes: {type: u32, size: 4, expect: [102, 103, 105, 107]}

  # arguments.cu
  integers:
    type: i64
    size: 8
    expect: [-7, -81985529216486895, -12345, 11, 22, 200, -2000000000, 65000]
  reals: {type: f64, size: 6, expect: [-0.5, 1.5, -2.25, 3, 4.125, 0.1]}
  members: {type: f64, size: 6, expect: [-1, -3, -300, 2.5, 0.1, 9]}
  pointers_a: {type: u32, size: 192, init: random}
  pointers_b: {type: u32, size: 192, init: random}
  pointers_out: {type: u32, size: 192}
  modified_a: {type: u32, size: 192, init: random}
  modified_b: {type: u32, size: 192, init: random}
  modified_out: {type: u32, size: 192}
  grid_constant_in: {type: u32, size: 192, init: random}
  grid_constant_out: {type: u32, size: 192}
  between_empties: {type: i32, size: 1, expect: -77}
  null_pointer_in: {type: u32, size: 128, init: random}
  null_pointer_out: {type: u32, size: 128}
  wide_values: {type: u64, size: 80, init: random}
  stamps_out: {type: u32, size: 128}
  initialised_constant_in: {type: u32, size: 192, init: random}
  initialised_constant_out: {type: u32, size: 192}
  convolve_in: {type: f32, size: 250, init: random}
  convolve_out: {type: f32, size: 250}
  substitute_in: {type: u32, size: 192, init: random}
  substitute_out: {type: u32, size: 192}
  count: {type: u32, size: 1, expect: 1300}
  pointed_at: {type: u32, size: 3, expect: [25, 35, 45]}
  looked_up_squares: {type: u32, size: 4, expect: [2, 8, 18, 32]}

tasks:
  # control.cu
  - name: indices_1
    kernel: record_indices
    grid: [5, 3, 2]
    block: 1
    args: [visits_1, indices_1]
  - name: indices_33
    kernel: record_indices
    grid: [2, 3, 4]
    block: 33
    args: [visits_33, indices_33]
  - name: indices_105
    kernel: record_indices
    grid: [3, 2, 2]
    block: [7, 5, 3]
    args: [visits_105, indices_105]
  - name: indices_1024
    kernel: record_indices
    grid: [2, 2, 2]
    block: [16, 8, 8]
    args: [visits_1024, indices_1024]
  - name: grid_stride
    kernel: grid_stride
    grid: 3
    block: 96
    args: [grid_stride_in, grid_stride_out, 1001]
  - name: leave_before_barrier
    kernel: leave_before_barrier
    grid: 5
    block: 96
    args: [leave_before_barrier_in, leave_before_barrier_out]
  - name: leave_before_shuffle
    kernel: leave_before_shuffle
    grid: 4
    block: 256
    args: [leave_before_shuffle_in, leave_before_shuffle_out, 842]
  - name: nested_calls
    kernel: nested_calls
    grid: [2, 3, 2]
    block: [5, 4, 3]
    args: [nested_calls_in, nested_calls_out]
  - name: same_callee
    kernel: same_callee
    grid: 3
    block: [9, 7]
    args: [same_callee_in, same_callee_out]
  - name: barrier_in_callee
    kernel: barrier_in_callee
    grid: 3
    block: 100
    args: [barrier_in_callee_in, barrier_in_callee_out]
  - name: choose_case
    kernel: choose_case
    grid: 5
    block: 64
    args: [choose_case_in, choose_case_out]
  - name: assembly_labels
    kernel: assembly_labels
    grid: 3
    block: 50
    args: [assembly_labels_in, assembly_labels_out]
  - name: assembly_indices
    kernel: assembly_indices
    grid: [3, 2, 2]
    block: [6, 3, 2]
    args: [assembly_indices_out]
  - name: print_above
    kernel: print_above
    grid: 2
    block: 64
    args: [print_above_in, print_above_out, 100]
  - name: assert_below
    kernel: assert_below
    grid: 3
    block: 48
    args: [assert_below_in, assert_below_out, 100]
  - name: local_counts
    kernel: local_counts
    grid: 3
    block: 64
    args: [local_counts_in, local_counts_out, 40]
  - name: local_swaps
    kernel: local_swaps
    grid: 2
    block: 96
    args: [local_swaps_in, local_swaps_out, 30]
  - name: bounded_threads
    kernel: bounded_threads
    grid: 3
    block: [16, 8]
    args: [bounded_threads_in, bounded_threads_out]
  - name: bounded_blocks
    kernel: bounded_blocks
    grid: [2, 2]
    block: 256
    args: [bounded_blocks_in, bounded_blocks_out]
  - name: bounded_registers
    kernel: bounded_registers
    grid: 3
    block: 160
    args: [bounded_registers_in, bounded_registers_out]

  # shared_memory.cu
  - name: large_static
    kernel: large_static
    grid: 3
    block: 256
    args: [large_static_in, large_static_out]
  - name: large_static_halves
    kernel: large_static_halves
    grid: 2
    block: 192
    args: [large_static_halves_in, large_static_halves_out]
  - name: large_dynamic
    kernel: large_dynamic
    shared: 100 * 1024
    grid: 2
    block: 512
    args: [large_dynamic_in, large_dynamic_out, 25600]
  - name: static_and_dynamic
    kernel: static_and_dynamic
    shared: 8 * 72
    grid: 3
    block: 72
    args: [static_and_dynamic_in, static_and_dynamic_out]
  - name: over_aligned
    kernel: over_aligned
    grid: 3
    block: 64
    args: [over_aligned_in, over_aligned_out, misalignments]
  - name: two_dynamic_names
    kernel: two_dynamic_names
    shared: 4 * 80
    grid: 4
    block: 80
    args: [two_dynamic_names_in, two_dynamic_names_out]
  - name: file_scope_shared
    kernel: file_scope_shared
    grid: 3
    block: 128
    args: [file_scope_shared_in, file_scope_shared_out]
  - name: file_scope_and_own
    kernel: file_scope_and_own
    grid: 4
    block: 70
    args: [file_scope_and_own_in, file_scope_and_own_out]
  - name: dynamic_size
    kernel: dynamic_size
    shared: 768
    grid: 3
    block: 64
    args: [dynamic_size_in, dynamic_size_out, dynamic_bytes]
  - name: vote_at_barrier
    kernel: vote_at_barrier
    grid: [2, 3]
    block: [15, 5]
    args: [vote_at_barrier_in, vote_at_barrier_out]
  - name: named_barriers
    kernel: named_barriers
    grid: 4
    block: 128
    args: [named_barriers_in, named_barriers_out]
  - name: transpose
    kernel: transpose
    grid: [3, 2]
    block: [32, 8]
    args: [transpose_in, transpose_out, 50, 70]
  - name: copy_asynchronously
    kernel: copy_asynchronously
    grid: 5
    block: 128
    args: [copy_asynchronously_in, copy_asynchronously_out]

  # collectives.cu
  - {name: shuffle, kernel: shuffle, grid: 3, block: [8, 4, 2], args: [shuffle_in, shuffle_out]}
  - {name: ballot, kernel: ballot, grid: 4, block: [16, 6], args: [ballot_in, ballot_out]}
  - {name: match, kernel: match, grid: 3, block: 128, args: [match_in, match_out]}
  - name: reduce_in_warp
    kernel: reduce_in_warp
    grid: 5
    block: 32
    args: [reduce_in_warp_in, reduce_in_warp_out]
  - name: histogram
    kernel: histogram
    grid: 5
    block: [32, 4]
    args: [histogram_in, histogram_bins]
  - name: global_atomics
    kernel: global_atomics
    grid: 4
    block: 64
    args: [global_atomics_in, extremes, wide_total]
  - name: compare_and_swap
    kernel: compare_and_swap
    grid: 3
    block: 64
    args: [factors, products]
  - name: sum_of_squares
    kernel: sum_of_squares
    grid: 6
    block: 128
    args: [squares_in, squares_total]
  - name: last_block_sums
    kernel: last_block_sums
    grid: 20
    block: 96
    args: [last_block_in, last_block_partials, last_block_finished, last_block_total]
  - name: block_group
    kernel: block_group
    grid: [2, 3]
    block: [8, 6, 2]
    args: [block_group_in, block_group_out]
  - {name: tile_16, kernel: tile_group<16>, grid: 3, block: 96, args: [tile_16_in, tile_16_out]}
  - name: tile_32
    kernel: tile_group<32>
    grid: 2
    block: [16, 8]
    args: [tile_32_in, tile_32_out]
  - name: coalesced_count
    kernel: coalesced_count
    grid: 3
    block: 128
    args: [coalesced_in, multiples_of_3]

  # arithmetic.cu
  - name: half_math
    kernel: half_math
    grid: 3
    block: 64
    args: [half_math_in, half_math_out, {f16: -1.5}]
  - name: half2_math
    kernel: half2_math
    grid: 3
    block: 96
    args: [half2_math_in, half2_math_out]
  - name: bfloat_math
    kernel: bfloat_math
    grid: 2
    block: 128
    args: [bfloat_math_in, bfloat_math_out, 0.375]
  - name: double_math
    kernel: double_math
    grid: 3
    block: 64
    args: [double_math_in, double_math_out, 2.7]
  - name: large_sine
    kernel: large_sine
    grid: 3
    block: 128
    args: [large_sine_in, large_sine_out, 1.0e+9]
  - name: tensor_product
    kernel: tensor_product
    grid: 3
    block: 64
    args: [tensor_a, tensor_b, tensor_c]
  - name: many_registers
    kernel: many_registers
    grid: 2
    block: 128
    args: [many_registers_in, many_registers_out, 3]
  - name: restricted
    kernel: restricted
    grid: 4
    block: 128
    args: [restricted_in, restricted_out, 500]
  - name: load_read_only
    kernel: load_read_only
    grid: 5
    block: 64
    args: [load_read_only_in, load_read_only_out, 300]
  - name: multiply_add
    kernel: multiply_add
    grid: 4
    block: 128
    args: [multiply_add_in, multiply_add_out, 1.1, -0.3]
  - name: axpy_float
    kernel: axpy<float>
    grid: 3
    block: 64
    args: [axpy_float_x, axpy_float_y, 0.7]
  - name: axpy_double
    kernel: axpy<double>
    grid: 3
    block: 64
    args: [axpy_double_x, axpy_double_y, 0.7]
  - name: smooth
    kernel: image::filters::smooth
    grid: 3
    block: 128
    args: [smooth_in, smooth_out, 333]
  - {name: unmangled, kernel: unmangled, grid: 2, block: 64, args: [unmangled_in, unmangled_out]}
  - name: look_up_primes
    kernel: look_up
    source: arithmetic.cu
    grid: 1
    block: 4
    args: [looked_up_primes]

  # arguments.cu
  - name: integer_scalars
    kernel: integer_scalars
    grid: 1
    block: 1
    args: [-7, -81985529216486895, -12345, true, false, 200, -2000000000, 65000, integers]
  - name: real_scalars
    kernel: real_scalars
    grid: 1
    block: 1
    args: [-0.5, {struct: [{f32: 1.5}, {f32: -2.25}, {f32: 3}, {f32: 4.125}]}, 0.1, reals]
  - name: aligned_struct
    kernel: aligned_struct
    grid: 1
    block: 1
    args: [-1, {struct: [{i8: -3}, {i16: -300}, {f32: 2.5}, {f64: 0.1}]}, 9, members]
  - name: struct_of_pointers
    kernel: struct_of_pointers
    grid: 3
    block: 64
    args:
      - struct:
          - {struct: [pointers_a, pointers_b]}
          - pointers_out
          - {struct: [{u32: 3}, {u32: 14}, {u32: 15}, {u32: 92}, {u32: 65}]}
          - {u32: 333}
  - name: modified_struct
    kernel: modified_struct
    grid: 2
    block: 96
    args:
      - struct:
          - {struct: [modified_a, modified_b]}
          - modified_out
          - {struct: [{u32: 3}, {u32: 14}, {u32: 15}, {u32: 92}, {u32: 65}]}
          - {u32: 222}
  - name: grid_constant
    kernel: grid_constant
    grid: 3
    block: 64
    args:
      - grid_constant_in
      - grid_constant_out
      - {struct: [{u32: 5}, {struct: [{u32: 2}, {u32: 7}, {u32: 1}, {u32: 8}, {u32: 28}]}]}
  - name: empty_struct
    kernel: empty_struct
    grid: 1
    block: 1
    args: [{struct: []}, -77, {struct: []}, between_empties]
  - name: null_pointer
    kernel: optional_bias
    grid: 2
    block: 64
    args: [null_pointer_in, null, null_pointer_out]
  - {name: add_wide, kernel: add_wide, grid: 2, block: 40, args: [wide_values, 1234567890123]}
  - {name: no_arguments, kernel: no_arguments, grid: 4, block: 32, args: []}
  - {name: read_stamps, kernel: read_stamps, grid: 2, block: 64, args: [stamps_out]}
  - name: initialised_constant
    kernel: initialised_constant
    grid: 3
    block: 64
    args: [initialised_constant_in, initialised_constant_out]
  - {name: convolve, kernel: convolve, grid: 2, block: 128, args: [convolve_in, convolve_out, 250]}
  - name: substitute
    kernel: substitute
    grid: 3
    block: 64
    args: [substitute_in, substitute_out]
  - {name: count_threads, kernel: count_threads, grid: 3, block: 50, args: [2]}
  - {name: take_count, kernel: take_count, grid: 1, block: 1, args: [count]}
  - {name: raise_targets, kernel: raise_targets, grid: 1, block: 4, args: [5]}
  - {name: follow_pointer, kernel: follow_pointer, grid: 1, block: 3, args: [pointed_at]}
  - name: look_up_squares
    kernel: look_up
    source: arguments.cu
    grid: 1
    block: 4
    args: [looked_up_squares]
  - name: dependency_control
    kernel: dependency_control
    grid: 4
    block: 128
    args: [controlled_in, controlled_out]
