# The built-in swarm256 over plain kernels: 256 small independent tasks of three kinds, in turn.
version: 1
sources: [swarm.cu]
params: {rounds: 85, n: 16384, side: 64}

buffers:
  bias_in: {type: f32, size: (rounds + 1) * n, init: random}
  bias: {type: f32, size: (rounds + 1) * n, init: random}
  bias_out: {type: f32, size: (rounds + 1) * n}
  triad_a: {type: f32, size: rounds * n, init: random}
  triad_b: {type: f32, size: rounds * n, init: random}
  triad_c: {type: f32, size: rounds * n}
  sgemm_a: {type: f32, size: rounds * side * side, init: random}
  sgemm_b: {type: f32, size: rounds * side * side, init: random}
  sgemm_c: {type: f32, size: rounds * side * side}

tasks:
  - name: round
    repeat: {r: rounds}
    tasks:
      - name: bias_add
        kernel: bias_add
        grid: ceil_div(n, 1024)
        block: 256
        args:
          - {buffer: bias_in, offset: r * n, size: n}
          - {buffer: bias, offset: r * n, size: n}
          - {buffer: bias_out, offset: r * n, size: n}
          - n
      - name: triad
        kernel: triad
        grid: ceil_div(n, 4096)
        block: 256
        args:
          - {buffer: triad_a, offset: r * n, size: n}
          - {buffer: triad_b, offset: r * n, size: n}
          - {buffer: triad_c, offset: r * n, size: n}
          - n
          - 1.5
      - name: sgemm
        kernel: sgemm_small
        grid: ceil_div(side, 64) * ceil_div(side, 64)
        block: 256
        args:
          - {buffer: sgemm_a, offset: r * side * side, size: side * side}
          - {buffer: sgemm_b, offset: r * side * side, size: side * side}
          - {buffer: sgemm_c, offset: r * side * side, size: side * side}
          - side
          - side
          - side
  - name: last_bias_add
    kernel: bias_add
    grid: ceil_div(n, 1024)
    block: 256
    args:
      - {buffer: bias_in, offset: rounds * n, size: n}
      - {buffer: bias, offset: rounds * n, size: n}
      - {buffer: bias_out, offset: rounds * n, size: n}
      - n
