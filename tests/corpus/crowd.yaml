# Independent tasks whose three pointers come to 36,000 bytes, more than a kernel's parameters hold.
version: 1
sources: [arguments.cu]
params: {count: 1500}

buffers:
  in: {type: u32, size: 32 * count, init: random}
  bias: {type: u32, size: 32 * count, init: random}
  out: {type: u32, size: 32 * count}

tasks:
  - kernel: optional_bias
    repeat: {i: count}
    grid: 1
    block: 32
    args:
      - {buffer: in, offset: 32 * i, size: 32}
      - {buffer: bias, offset: 32 * i, size: 32}
      - {buffer: out, offset: 32 * i, size: 32}
