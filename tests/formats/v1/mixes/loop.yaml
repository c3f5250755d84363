# Each `after` stands for the tasks of earlier turns too.
version: 1
buffers: {x: {type: f32, size: 1}, y: {type: f32, size: 3}}
tasks:
  - repeat: {turn: 3}
    tasks:
      - {name: reset, fill: {buffer: x, value: 0}}
      - {name: mark, fill: {buffer: y, offset: turn, size: 1, value: 1}, after: [reset]}
