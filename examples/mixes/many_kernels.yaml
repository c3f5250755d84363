# One independent task for each of 64 different kernels.
version: 1
sources: [many_kernels.cu]
params: {n: 16384}

buffers:
  a: {type: f32, size: n, init: random}
  b: {type: f32, size: n, init: random}
  out: {type: f32, size: 64 * n}

tasks:
  - {name: relu_sum, kernel: "pointwise<Relu, Sum>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 0 * n, size: n}, n]}
  - {name: relu_product, kernel: "pointwise<Relu, Product>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 1 * n, size: n}, n]}
  - {name: relu_greater, kernel: "pointwise<Relu, Greater>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 2 * n, size: n}, n]}
  - {name: relu_blend, kernel: "pointwise<Relu, Blend>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 3 * n, size: n}, n]}
  - {name: relu_distance, kernel: "pointwise<Relu, Distance>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 4 * n, size: n}, n]}
  - {name: relu_length, kernel: "pointwise<Relu, Length>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 5 * n, size: n}, n]}
  - {name: relu_ratio, kernel: "pointwise<Relu, Ratio>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 6 * n, size: n}, n]}
  - {name: relu_gate, kernel: "pointwise<Relu, Gate>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 7 * n, size: n}, n]}

  - {name: elu_sum, kernel: "pointwise<Elu, Sum>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 8 * n, size: n}, n]}
  - {name: elu_product, kernel: "pointwise<Elu, Product>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 9 * n, size: n}, n]}
  - {name: elu_greater, kernel: "pointwise<Elu, Greater>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 10 * n, size: n}, n]}
  - {name: elu_blend, kernel: "pointwise<Elu, Blend>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 11 * n, size: n}, n]}
  - {name: elu_distance, kernel: "pointwise<Elu, Distance>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 12 * n, size: n}, n]}
  - {name: elu_length, kernel: "pointwise<Elu, Length>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 13 * n, size: n}, n]}
  - {name: elu_ratio, kernel: "pointwise<Elu, Ratio>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 14 * n, size: n}, n]}
  - {name: elu_gate, kernel: "pointwise<Elu, Gate>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 15 * n, size: n}, n]}

  - {name: gelu_sum, kernel: "pointwise<Gelu, Sum>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 16 * n, size: n}, n]}
  - {name: gelu_product, kernel: "pointwise<Gelu, Product>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 17 * n, size: n}, n]}
  - {name: gelu_greater, kernel: "pointwise<Gelu, Greater>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 18 * n, size: n}, n]}
  - {name: gelu_blend, kernel: "pointwise<Gelu, Blend>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 19 * n, size: n}, n]}
  - {name: gelu_distance, kernel: "pointwise<Gelu, Distance>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 20 * n, size: n}, n]}
  - {name: gelu_length, kernel: "pointwise<Gelu, Length>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 21 * n, size: n}, n]}
  - {name: gelu_ratio, kernel: "pointwise<Gelu, Ratio>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 22 * n, size: n}, n]}
  - {name: gelu_gate, kernel: "pointwise<Gelu, Gate>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 23 * n, size: n}, n]}

  - {name: silu_sum, kernel: "pointwise<Silu, Sum>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 24 * n, size: n}, n]}
  - {name: silu_product, kernel: "pointwise<Silu, Product>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 25 * n, size: n}, n]}
  - {name: silu_greater, kernel: "pointwise<Silu, Greater>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 26 * n, size: n}, n]}
  - {name: silu_blend, kernel: "pointwise<Silu, Blend>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 27 * n, size: n}, n]}
  - {name: silu_distance, kernel: "pointwise<Silu, Distance>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 28 * n, size: n}, n]}
  - {name: silu_length, kernel: "pointwise<Silu, Length>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 29 * n, size: n}, n]}
  - {name: silu_ratio, kernel: "pointwise<Silu, Ratio>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 30 * n, size: n}, n]}
  - {name: silu_gate, kernel: "pointwise<Silu, Gate>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 31 * n, size: n}, n]}

  - {name: tanh_sum, kernel: "pointwise<Tanh, Sum>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 32 * n, size: n}, n]}
  - {name: tanh_product, kernel: "pointwise<Tanh, Product>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 33 * n, size: n}, n]}
  - {name: tanh_greater, kernel: "pointwise<Tanh, Greater>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 34 * n, size: n}, n]}
  - {name: tanh_blend, kernel: "pointwise<Tanh, Blend>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 35 * n, size: n}, n]}
  - {name: tanh_distance, kernel: "pointwise<Tanh, Distance>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 36 * n, size: n}, n]}
  - {name: tanh_length, kernel: "pointwise<Tanh, Length>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 37 * n, size: n}, n]}
  - {name: tanh_ratio, kernel: "pointwise<Tanh, Ratio>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 38 * n, size: n}, n]}
  - {name: tanh_gate, kernel: "pointwise<Tanh, Gate>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 39 * n, size: n}, n]}

  - {name: softplus_sum, kernel: "pointwise<Softplus, Sum>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 40 * n, size: n}, n]}
  - {name: softplus_product, kernel: "pointwise<Softplus, Product>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 41 * n, size: n}, n]}
  - {name: softplus_greater, kernel: "pointwise<Softplus, Greater>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 42 * n, size: n}, n]}
  - {name: softplus_blend, kernel: "pointwise<Softplus, Blend>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 43 * n, size: n}, n]}
  - {name: softplus_distance, kernel: "pointwise<Softplus, Distance>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 44 * n, size: n}, n]}
  - {name: softplus_length, kernel: "pointwise<Softplus, Length>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 45 * n, size: n}, n]}
  - {name: softplus_ratio, kernel: "pointwise<Softplus, Ratio>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 46 * n, size: n}, n]}
  - {name: softplus_gate, kernel: "pointwise<Softplus, Gate>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 47 * n, size: n}, n]}

  - {name: softsign_sum, kernel: "pointwise<Softsign, Sum>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 48 * n, size: n}, n]}
  - {name: softsign_product, kernel: "pointwise<Softsign, Product>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 49 * n, size: n}, n]}
  - {name: softsign_greater, kernel: "pointwise<Softsign, Greater>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 50 * n, size: n}, n]}
  - {name: softsign_blend, kernel: "pointwise<Softsign, Blend>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 51 * n, size: n}, n]}
  - {name: softsign_distance, kernel: "pointwise<Softsign, Distance>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 52 * n, size: n}, n]}
  - {name: softsign_length, kernel: "pointwise<Softsign, Length>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 53 * n, size: n}, n]}
  - {name: softsign_ratio, kernel: "pointwise<Softsign, Ratio>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 54 * n, size: n}, n]}
  - {name: softsign_gate, kernel: "pointwise<Softsign, Gate>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 55 * n, size: n}, n]}

  - {name: hardswish_sum, kernel: "pointwise<Hardswish, Sum>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 56 * n, size: n}, n]}
  - {name: hardswish_product, kernel: "pointwise<Hardswish, Product>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 57 * n, size: n}, n]}
  - {name: hardswish_greater, kernel: "pointwise<Hardswish, Greater>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 58 * n, size: n}, n]}
  - {name: hardswish_blend, kernel: "pointwise<Hardswish, Blend>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 59 * n, size: n}, n]}
  - {name: hardswish_distance, kernel: "pointwise<Hardswish, Distance>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 60 * n, size: n}, n]}
  - {name: hardswish_length, kernel: "pointwise<Hardswish, Length>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 61 * n, size: n}, n]}
  - {name: hardswish_ratio, kernel: "pointwise<Hardswish, Ratio>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 62 * n, size: n}, n]}
  - {name: hardswish_gate, kernel: "pointwise<Hardswish, Gate>", block: 256,
     grid: "ceil_div(n, 256)", args: [a, b, {buffer: out, offset: 63 * n, size: n}, n]}
