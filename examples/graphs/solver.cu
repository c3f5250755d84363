// Relaxes eight independent grids for ten sweeps in a while node, and then sums each grid. A kernel
// decides when the loop ends. `optimize` hands such a graph back, so its author calls
// `optimize_in_place` on the loop's body and then on the graph.
#include <string>
#include <vector>

#include "kernels.cuh"
#include "program.hpp"

namespace examples {

/// One thread.
__global__ void count_sweep(cudaGraphConditionalHandle goes_on, unsigned limit, unsigned* sweeps) {
  cudaGraphSetConditional(goes_on, ++*sweeps < limit ? 1 : 0);
}

namespace {

constexpr int side = 64;
constexpr int cells = side * side;
constexpr int blocks = cells / 4 / block_threads;
constexpr unsigned sweep_limit = 10;

struct Grid {
  const float* source;
  float* field;
  float* halfway;
  float* sums;
};

void relax(const Grid& grid, cudaStream_t stream) {
  const dim3 tiles(side / 32, side / 8);
  diffuse<<<tiles, dim3(32, 8), 0, stream>>>(side, grid.field, grid.halfway);
  saxpy<<<blocks, block_threads, 0, stream>>>(cells / 4, 0.05F, grid.source, grid.halfway);
  diffuse<<<tiles, dim3(32, 8), 0, stream>>>(side, grid.halfway, grid.field);
}

/// Adds the while node to the capture of `stream`, and returns its body.
cudaGraph_t capture_loop(const std::vector<Grid>& grids, unsigned* sweeps, cudaStream_t stream,
                         cudaStream_t body_stream) {
  cudaGraphConditionalHandle goes_on = 0;
  check(cudaGraphConditionalHandleCreate(&goes_on, graph_under_capture(stream), 1,
                                         cudaGraphCondAssignDefault),
        "creating the loop's condition");
  cudaGraphNodeParams loop{};
  loop.type = cudaGraphNodeTypeConditional;
  loop.conditional.handle = goes_on;
  loop.conditional.type = cudaGraphCondTypeWhile;
  loop.conditional.size = 1;
  capture_node(stream, loop);

  cudaGraph_t body = loop.conditional.phGraph_out[0];
  check(cudaStreamBeginCaptureToGraph(body_stream, body, nullptr, nullptr, 0,
                                      cudaStreamCaptureModeGlobal),
        "starting the body's capture");
  for (const Grid& grid : grids) relax(grid, body_stream);
  count_sweep<<<1, 1, 0, body_stream>>>(goes_on, sweep_limit, sweeps);
  cudaGraph_t filled = nullptr;
  check(cudaStreamEndCapture(body_stream, &filled), "ending the body's capture");
  return body;
}

}  // namespace

Program solver() {
  Program program;
  unsigned* sweeps = program.integers("sweeps", 1, Use::written);
  std::vector<Grid> grids;
  for (int i = 0; i < 8; ++i) {
    const std::string name = "grid" + std::to_string(i);
    grids.push_back({program.floats(name + ".source", cells, Use::read),
                     program.floats(name + ".field", cells, Use::written),
                     program.floats(name + ".halfway", cells, Use::written),
                     program.floats(name + ".sums", blocks, Use::written)});
  }

  cudaStream_t stream = program.new_stream();
  cudaStream_t body_stream = program.new_stream();
  program.recapture = [=] {
    Capture capture;
    capture.graph = capture_graph(stream, [&] {
      check(cudaMemsetAsync(sweeps, 0, sizeof *sweeps, stream), "zeroing the count of sweeps");
      capture.bodies.push_back(capture_loop(grids, sweeps, stream, body_stream));
      for (const Grid& grid : grids) {
        partial_sums<<<blocks, block_threads, 0, stream>>>(cells, grid.field, grid.sums);
      }
    });
    return capture;
  };
  program.adopt(program.recapture().graph);
  program.options.buffers = program.buffers;
  return program;
}

}  // namespace examples
