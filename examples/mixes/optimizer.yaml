# A step for a Llama-style model of 7 million weights in 56 tensors: an embedding, a final gain, and
# in each layer two gains, four attention matrices and three feed-forward ones. Tensors of one
# shape lie side by side in their buffers.
version: 1
sources: [optimizer.cu]
params:
  layers: 6
  width: 288
  hidden: 768
  vocab: 4096
  step: 100
  learning_rate: 5.0e-4
  loss_scale: 1024.0

buffers:
  embedding_weight: {type: f32, size: vocab * width, init: random}
  embedding_gradient: {type: f32, size: vocab * width, init: random}
  embedding_mean: {type: f32, size: vocab * width, init: 0}
  embedding_variance: {type: f32, size: vocab * width, init: 1.0e-7}
  embedding_average: {type: f32, size: vocab * width, init: random}
  embedding_bf16: {type: bf16, size: vocab * width}

  gain_weight: {type: f32, size: (2 * layers + 1) * width, init: random}
  gain_gradient: {type: f32, size: (2 * layers + 1) * width, init: random}
  gain_mean: {type: f32, size: (2 * layers + 1) * width, init: 0}
  gain_variance: {type: f32, size: (2 * layers + 1) * width, init: 1.0e-7}
  gain_average: {type: f32, size: (2 * layers + 1) * width, init: random}
  gain_bf16: {type: bf16, size: (2 * layers + 1) * width}

  attention_weight: {type: f32, size: 4 * layers * width * width, init: random}
  attention_gradient: {type: f32, size: 4 * layers * width * width, init: random}
  attention_mean: {type: f32, size: 4 * layers * width * width, init: 0}
  attention_variance: {type: f32, size: 4 * layers * width * width, init: 1.0e-7}
  attention_average: {type: f32, size: 4 * layers * width * width, init: random}
  attention_bf16: {type: bf16, size: 4 * layers * width * width}

  mlp_weight: {type: f32, size: 3 * layers * width * hidden, init: random}
  mlp_gradient: {type: f32, size: 3 * layers * width * hidden, init: random}
  mlp_mean: {type: f32, size: 3 * layers * width * hidden, init: 0}
  mlp_variance: {type: f32, size: 3 * layers * width * hidden, init: 1.0e-7}
  mlp_average: {type: f32, size: 3 * layers * width * hidden, init: random}
  mlp_bf16: {type: bf16, size: 3 * layers * width * hidden}

  parts: {type: f32, size: (9 * layers + 2) * 128, init: 0}
  norms: {type: f32, size: 9 * layers + 2}
  clip: {type: f32, size: 1}

tasks:
  # The norm of every gradient.
  - name: unscale_embedding
    kernel: unscale
    grid: ceil_div(vocab * width, 256)
    block: 256
    args: [embedding_gradient, vocab * width, loss_scale]
  - name: sum_squares_embedding
    kernel: sum_squares
    grid: min(ceil_div(vocab * width, 1024), 128)
    block: 256
    args: [embedding_gradient, {buffer: parts, offset: 0, size: 128}, vocab * width]
  - name: measure_gain
    repeat: {t: 2 * layers + 1}
    tasks:
      - name: unscale_gain
        kernel: unscale
        grid: ceil_div(width, 256)
        block: 256
        args: [{buffer: gain_gradient, offset: t * width, size: width}, width, loss_scale]
      - name: sum_squares_gain
        kernel: sum_squares
        grid: min(ceil_div(width, 1024), 128)
        block: 256
        args:
          - {buffer: gain_gradient, offset: t * width, size: width}
          - {buffer: parts, offset: (1 + t) * 128, size: 128}
          - width
  - name: measure_attention
    repeat: {t: 4 * layers}
    tasks:
      - name: unscale_attention
        kernel: unscale
        grid: ceil_div(width * width, 256)
        block: 256
        args:
          - {buffer: attention_gradient, offset: t * width * width, size: width * width}
          - width * width
          - loss_scale
      - name: sum_squares_attention
        kernel: sum_squares
        grid: min(ceil_div(width * width, 1024), 128)
        block: 256
        args:
          - {buffer: attention_gradient, offset: t * width * width, size: width * width}
          - {buffer: parts, offset: (2 * layers + 2 + t) * 128, size: 128}
          - width * width
  - name: measure_mlp
    repeat: {t: 3 * layers}
    tasks:
      - name: unscale_mlp
        kernel: unscale
        grid: ceil_div(width * hidden, 256)
        block: 256
        args:
          - {buffer: mlp_gradient, offset: t * width * hidden, size: width * hidden}
          - width * hidden
          - loss_scale
      - name: sum_squares_mlp
        kernel: sum_squares
        grid: min(ceil_div(width * hidden, 1024), 128)
        block: 256
        args:
          - {buffer: mlp_gradient, offset: t * width * hidden, size: width * hidden}
          - {buffer: parts, offset: (6 * layers + 2 + t) * 128, size: 128}
          - width * hidden
  - name: tensor_norms
    kernel: tensor_norms
    grid: 9 * layers + 2
    block: 256
    args: [parts, norms]
  - name: clip_factor
    kernel: clip_factor
    grid: 1
    block: 256
    args: [norms, clip, 9 * layers + 2, 1.0]

  # The updates. Gains have no weight decay.
  - name: adamw_embedding
    kernel: adamw
    grid: ceil_div(vocab * width, 256)
    block: 256
    args:
      - embedding_weight
      - embedding_gradient
      - embedding_mean
      - embedding_variance
      - clip
      - vocab * width
      - learning_rate
      - 0.1
      - step
  - name: average_embedding
    kernel: update_average
    grid: ceil_div(vocab * width, 256)
    block: 256
    args: [embedding_average, embedding_weight, vocab * width, 0.999]
  - name: cast_embedding
    kernel: cast_to_bf16
    grid: ceil_div(vocab * width, 256)
    block: 256
    args: [embedding_weight, embedding_bf16, vocab * width]
  - name: update_gain
    repeat: {t: 2 * layers + 1}
    tasks:
      - name: adamw_gain
        kernel: adamw
        grid: ceil_div(width, 256)
        block: 256
        args:
          - {buffer: gain_weight, offset: t * width, size: width}
          - {buffer: gain_gradient, offset: t * width, size: width}
          - {buffer: gain_mean, offset: t * width, size: width}
          - {buffer: gain_variance, offset: t * width, size: width}
          - clip
          - width
          - learning_rate
          - 0.0
          - step
      - name: average_gain
        kernel: update_average
        grid: ceil_div(width, 256)
        block: 256
        args:
          - {buffer: gain_average, offset: t * width, size: width}
          - {buffer: gain_weight, offset: t * width, size: width}
          - width
          - 0.999
      - name: cast_gain
        kernel: cast_to_bf16
        grid: ceil_div(width, 256)
        block: 256
        args:
          - {buffer: gain_weight, offset: t * width, size: width}
          - {buffer: gain_bf16, offset: t * width, size: width}
          - width
  - name: update_attention
    repeat: {t: 4 * layers}
    tasks:
      - name: adamw_attention
        kernel: adamw
        grid: ceil_div(width * width, 256)
        block: 256
        args:
          - {buffer: attention_weight, offset: t * width * width, size: width * width}
          - {buffer: attention_gradient, offset: t * width * width, size: width * width}
          - {buffer: attention_mean, offset: t * width * width, size: width * width}
          - {buffer: attention_variance, offset: t * width * width, size: width * width}
          - clip
          - width * width
          - learning_rate
          - 0.1
          - step
      - name: average_attention
        kernel: update_average
        grid: ceil_div(width * width, 256)
        block: 256
        args:
          - {buffer: attention_average, offset: t * width * width, size: width * width}
          - {buffer: attention_weight, offset: t * width * width, size: width * width}
          - width * width
          - 0.999
      - name: cast_attention
        kernel: cast_to_bf16
        grid: ceil_div(width * width, 256)
        block: 256
        args:
          - {buffer: attention_weight, offset: t * width * width, size: width * width}
          - {buffer: attention_bf16, offset: t * width * width, size: width * width}
          - width * width
  - name: update_mlp
    repeat: {t: 3 * layers}
    tasks:
      - name: adamw_mlp
        kernel: adamw
        grid: ceil_div(width * hidden, 256)
        block: 256
        args:
          - {buffer: mlp_weight, offset: t * width * hidden, size: width * hidden}
          - {buffer: mlp_gradient, offset: t * width * hidden, size: width * hidden}
          - {buffer: mlp_mean, offset: t * width * hidden, size: width * hidden}
          - {buffer: mlp_variance, offset: t * width * hidden, size: width * hidden}
          - clip
          - width * hidden
          - learning_rate
          - 0.1
          - step
      - name: average_mlp
        kernel: update_average
        grid: ceil_div(width * hidden, 256)
        block: 256
        args:
          - {buffer: mlp_average, offset: t * width * hidden, size: width * hidden}
          - {buffer: mlp_weight, offset: t * width * hidden, size: width * hidden}
          - width * hidden
          - 0.999
      - name: cast_mlp
        kernel: cast_to_bf16
        grid: ceil_div(width * hidden, 256)
        block: 256
        args:
          - {buffer: mlp_weight, offset: t * width * hidden, size: width * hidden}
          - {buffer: mlp_bf16, offset: t * width * hidden, size: width * hidden}
          - width * hidden
