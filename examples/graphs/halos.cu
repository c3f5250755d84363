// The halo exchange of three periodic 3-D fields, on one stream. One launch packs each face, edge
// and corner into a message, and another unpacks it into the ghost cells on the opposite side. The
// regions of a field interleave, and all messages lie in one allocation.
#include <string>
#include <vector>

#include "kernels.cuh"
#include "program.hpp"

namespace examples {
namespace {

constexpr int interior = 32;
constexpr int ghost = 2;
constexpr int side = interior + (2 * ghost);
constexpr int field_cells = side * side * side;
constexpr int ghost_cells = field_cells - (interior * interior * interior);

struct Box {
  int3 first;
  int3 size;

  [[nodiscard]] __host__ __device__ int cells() const { return size.x * size.y * size.z; }

  /// Where the box's cell `i` is in the field.
  [[nodiscard]] __device__ int place(int i) const {
    const int x = first.x + (i % size.x);
    const int y = first.y + (i / size.x % size.y);
    const int z = first.z + (i / (size.x * size.y));
    return (((z * side) + y) * side) + x;
  }
};

__global__ void pack(Box box, const float* field, float* message) {
  const int i = thread_in_grid();
  if (i < box.cells()) message[i] = field[box.place(i)];
}

__global__ void unpack(Box box, const float* message, float* field) {
  const int i = thread_in_grid();
  if (i < box.cells()) field[box.place(i)] = message[i];
}

struct Transfer {
  float* field;
  float* message;
  Box sent;
  Box received;

  [[nodiscard]] int blocks() const { return (sent.cells() + block_threads - 1) / block_threads; }
};

/// The direction is -1, 0 or 1 along each axis.
Transfer transfer_towards(int3 direction, float* field, float* message) {
  const auto each_axis = [&](int lower, int middle, int upper) {
    const int values[] = {lower, middle, upper};
    return int3{values[direction.x + 1], values[direction.y + 1], values[direction.z + 1]};
  };
  const int3 size = each_axis(ghost, interior, ghost);
  return {field,
          message,
          {each_axis(ghost, ghost, interior), size},
          {each_axis(ghost + interior, ghost, 0), size}};
}

}  // namespace

Program halos() {
  constexpr int fields = 3;
  Program program;
  float* message = program.floats("messages", fields * ghost_cells, Use::written);
  std::vector<Transfer> transfers;
  for (int i = 0; i < fields; ++i) {
    float* field = program.floats("field" + std::to_string(i), field_cells, Use::written);
    for (int neighbour = 0; neighbour < 27; ++neighbour) {
      const int3 direction{(neighbour % 3) - 1, (neighbour / 3 % 3) - 1, (neighbour / 9) - 1};
      if (direction.x == 0 && direction.y == 0 && direction.z == 0) continue;
      transfers.push_back(transfer_towards(direction, field, message));
      message += transfers.back().sent.cells();
    }
  }

  cudaStream_t stream = program.new_stream();
  program.capture(stream, [&] {
    for (const Transfer& each : transfers) {
      pack<<<each.blocks(), block_threads, 0, stream>>>(each.sent, each.field, each.message);
    }
    for (const Transfer& each : transfers) {
      unpack<<<each.blocks(), block_threads, 0, stream>>>(each.received, each.message, each.field);
    }
  });
  return program;
}

}  // namespace examples
