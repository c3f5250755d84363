# One VGA frame from each of a robot's four cameras.
version: 1
sources: [image_pipeline.cu]
params:
  cameras: 4
  w: 640  # The frame's width and height: multiples of 4, and 16 or more.
  h: 480
  side: 224  # Of the network's input.

symbols:
  white_balance: {type: f32, init: [1.9, 1.0, 1.0, 1.6]}
  color_matrix: {type: f32, init: [1.6, -0.4, -0.2, -0.3, 1.5, -0.2, 0.0, -0.5, 1.5]}

buffers:
  raw: {type: u8, size: cameras * w * h, init: random}
  bayer: {type: f16, size: cameras * w * h}
  planes: {type: f16, size: cameras * w * h * 3}
  rgb: {type: u8, size: cameras * w * h * 3}
  luma0: {type: f32, size: cameras * w * h}
  slopes0: {type: f16, size: cameras * w * h * 2}
  response0: {type: f32, size: cameras * w * h}
  corners0: {type: u8, size: cameras * w * h}
  luma1: {type: f32, size: cameras * w * h / 4}
  slopes1: {type: f16, size: cameras * w * h / 2}
  response1: {type: f32, size: cameras * w * h / 4}
  corners1: {type: u8, size: cameras * w * h / 4}
  luma2: {type: f32, size: cameras * w * h / 16}
  slopes2: {type: f16, size: cameras * w * h / 8}
  response2: {type: f32, size: cameras * w * h / 16}
  corners2: {type: u8, size: cameras * w * h / 16}
  background: {type: f32, size: cameras * w * h / 4, init: 0.45}
  moving: {type: u8, size: cameras * w * h / 4}
  bins: {type: u32, size: cameras * 256}
  tensor: {type: f16, size: cameras * side * side * 3}
  gains: {type: f32, size: cameras}

tasks:
  - name: clear_bins
    fill: {buffer: bins, value: 0}
  - name: camera
    repeat: {c: cameras}
    tasks:
      # Develop the frame.
      - name: correct_raw
        kernel: correct_raw
        grid: ["ceil_div(w, 32)", "ceil_div(h, 8)"]
        block: [32, 8]
        args:
          - {buffer: raw, offset: c * w * h, size: w * h}
          - {buffer: bayer, offset: c * w * h, size: w * h}
          - w
          - h
          - 4.0
      - name: demosaic
        kernel: demosaic
        grid: ["ceil_div(w, 32)", "ceil_div(h, 8)"]
        block: [32, 8]
        args:
          - {buffer: bayer, offset: c * w * h, size: w * h}
          - {buffer: planes, offset: c * w * h * 3, size: w * h * 3}
          - w
          - h
      - name: tone_map
        kernel: tone_map
        grid: ["ceil_div(w, 32)", "ceil_div(h, 8)"]
        block: [32, 8]
        args:
          - {buffer: planes, offset: c * w * h * 3, size: w * h * 3}
          - {buffer: rgb, offset: c * w * h * 3, size: w * h * 3}
          - w
          - h

      # The pyramid.
      - name: to_luma
        kernel: to_luma
        grid: ["ceil_div(w, 32)", "ceil_div(h, 8)"]
        block: [32, 8]
        args:
          - {buffer: rgb, offset: c * w * h * 3, size: w * h * 3}
          - {buffer: luma0, offset: c * w * h, size: w * h}
          - w
          - h
      - name: pyramid_down1
        kernel: pyramid_down
        grid: ["ceil_div(w / 2, 32)", "ceil_div(h / 2, 8)"]
        block: [32, 8]
        args:
          - {buffer: luma0, offset: c * w * h, size: w * h}
          - {buffer: luma1, offset: c * w * h / 4, size: w * h / 4}
          - w
          - h
      - name: pyramid_down2
        kernel: pyramid_down
        grid: ["ceil_div(w / 4, 32)", "ceil_div(h / 4, 8)"]
        block: [32, 8]
        args:
          - {buffer: luma1, offset: c * w * h / 4, size: w * h / 4}
          - {buffer: luma2, offset: c * w * h / 16, size: w * h / 16}
          - w / 2
          - h / 2

      # Corners at each level.
      - name: sobel0
        kernel: sobel
        grid: ["ceil_div(w, 32)", "ceil_div(h, 8)"]
        block: [32, 8]
        args:
          - {buffer: luma0, offset: c * w * h, size: w * h}
          - {buffer: slopes0, offset: c * w * h * 2, size: w * h * 2}
          - w
          - h
      - name: harris0
        kernel: harris
        grid: ["ceil_div(w, 32)", "ceil_div(h, 8)"]
        block: [32, 8]
        args:
          - {buffer: slopes0, offset: c * w * h * 2, size: w * h * 2}
          - {buffer: response0, offset: c * w * h, size: w * h}
          - w
          - h
      - name: keep_maxima0
        kernel: keep_maxima
        grid: ["ceil_div(w, 32)", "ceil_div(h, 8)"]
        block: [32, 8]
        args:
          - {buffer: response0, offset: c * w * h, size: w * h}
          - {buffer: corners0, offset: c * w * h, size: w * h}
          - w
          - h
          - 1.0e-4
      - name: sobel1
        kernel: sobel
        grid: ["ceil_div(w / 2, 32)", "ceil_div(h / 2, 8)"]
        block: [32, 8]
        args:
          - {buffer: luma1, offset: c * w * h / 4, size: w * h / 4}
          - {buffer: slopes1, offset: c * w * h / 2, size: w * h / 2}
          - w / 2
          - h / 2
      - name: harris1
        kernel: harris
        grid: ["ceil_div(w / 2, 32)", "ceil_div(h / 2, 8)"]
        block: [32, 8]
        args:
          - {buffer: slopes1, offset: c * w * h / 2, size: w * h / 2}
          - {buffer: response1, offset: c * w * h / 4, size: w * h / 4}
          - w / 2
          - h / 2
      - name: keep_maxima1
        kernel: keep_maxima
        grid: ["ceil_div(w / 2, 32)", "ceil_div(h / 2, 8)"]
        block: [32, 8]
        args:
          - {buffer: response1, offset: c * w * h / 4, size: w * h / 4}
          - {buffer: corners1, offset: c * w * h / 4, size: w * h / 4}
          - w / 2
          - h / 2
          - 1.0e-4
      - name: sobel2
        kernel: sobel
        grid: ["ceil_div(w / 4, 32)", "ceil_div(h / 4, 8)"]
        block: [32, 8]
        args:
          - {buffer: luma2, offset: c * w * h / 16, size: w * h / 16}
          - {buffer: slopes2, offset: c * w * h / 8, size: w * h / 8}
          - w / 4
          - h / 4
      - name: harris2
        kernel: harris
        grid: ["ceil_div(w / 4, 32)", "ceil_div(h / 4, 8)"]
        block: [32, 8]
        args:
          - {buffer: slopes2, offset: c * w * h / 8, size: w * h / 8}
          - {buffer: response2, offset: c * w * h / 16, size: w * h / 16}
          - w / 4
          - h / 4
      - name: keep_maxima2
        kernel: keep_maxima
        grid: ["ceil_div(w / 4, 32)", "ceil_div(h / 4, 8)"]
        block: [32, 8]
        args:
          - {buffer: response2, offset: c * w * h / 16, size: w * h / 16}
          - {buffer: corners2, offset: c * w * h / 16, size: w * h / 16}
          - w / 4
          - h / 4
          - 1.0e-4

      # Motion, exposure and the network's input.
      - name: detect_motion
        kernel: detect_motion
        grid: ["ceil_div(w / 2, 32)", "ceil_div(h / 2, 8)"]
        block: [32, 8]
        args:
          - {buffer: luma1, offset: c * w * h / 4, size: w * h / 4}
          - {buffer: background, offset: c * w * h / 4, size: w * h / 4}
          - {buffer: moving, offset: c * w * h / 4, size: w * h / 4}
          - w / 2
          - h / 2
      - name: luma_histogram
        kernel: luma_histogram
        grid: ceil_div(w * h / 4, 2048)
        block: 256
        args:
          - {buffer: luma1, offset: c * w * h / 4, size: w * h / 4}
          - {buffer: bins, offset: c * 256, size: 256}
          - w * h / 4
      - name: choose_exposure
        kernel: choose_exposure
        grid: 1
        block: 32
        args:
          - {buffer: bins, offset: c * 256, size: 256}
          - {buffer: gains, offset: c, size: 1}
          - w * h / 4
      - name: network_input
        kernel: network_input
        grid: ["ceil_div(side, 32)", "ceil_div(side, 8)"]
        block: [32, 8]
        args:
          - {buffer: rgb, offset: c * w * h * 3, size: w * h * 3}
          - {buffer: tensor, offset: c * side * side * 3, size: side * side * 3}
          - w
          - h
          - side
