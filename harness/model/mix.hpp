// A Mix is the work to be run: buffers and tasks. Running the tasks one by one, in order, defines
// the right answer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "harness/model/element.hpp"
#include "harness/model/executable.hpp"

namespace fatkernel {

using BufferId = std::size_t;  ///< An index into Mix::buffers.
using TaskId = std::size_t;    ///< An index into Mix::tasks.

/// Eight bytes of a buffer, or of a kernel's arguments, that hold an address in a buffer.
struct StoredPointer {
  std::size_t at = 0;  ///< In bytes.
  Executable::Address target{};
};

/// What a buffer holds before the first task runs.
struct Init {
  enum class Kind : std::uint8_t {
    poison,    ///< 0xFF bytes, a NaN: an output that must be written before it is read.
    constant,  ///< `bits` everywhere.
    random,    ///< In [-1, 1), or [0, 100) for integers, seeded by the buffer's name.
    iota,      ///< Each element's index.
    data,      ///< `data`, which is as long as the buffer.
  };
  Kind kind = Kind::poison;
  std::uint64_t bits = 0;
  std::shared_ptr<const std::vector<std::byte>> data{};
  std::vector<StoredPointer> pointers{};  ///< Put into `data` once the buffers have addresses.
};

/// Two runs agree if their bits do, or, when either field is set, if
/// |got - want| <= atol + rtol * |want|.
struct Tolerance {
  double rtol = 0;
  double atol = 0;
};

enum class Space : std::uint8_t {
  device,
  pinned,    ///< Host memory that copy engines reach by themselves.
  mapped,    ///< Pinned, and meant for kernels to read and write in place.
  pageable,  ///< Ordinary host memory. Only copies may use it.
};

/// An array. Sizes and offsets count elements.
struct Buffer {
  std::string name;
  std::size_t size = 0;
  Init init{};
  Tolerance tolerance{};
  Space space = Space::device;
  ElementType type = ElementType::f32;
  /// What it must hold after the last task, within its tolerance.
  std::optional<Init> expect{};
  /// If set, the buffer is this memory, which belongs to someone else.
  void* borrowed = nullptr;
  /// It is in the mix only to be verified and restored, so no plan may rely on it.
  bool is_incidental = false;
  /// Its contents matter neither before nor after a run. It is no task's operand, and is reset
  /// before a verified run, so that a task that starts too soon finds no results of an earlier one.
  bool is_temporary = false;
  /// For a buffer of bytes: the numbers that it holds, to which a tolerance applies.
  std::optional<ElementType> compared_as{};

  [[nodiscard]] std::size_t bytes() const { return size * size_of(type); }
  [[nodiscard]] bool is_pinned() const { return space == Space::pinned || space == Space::mapped; }
};

/// The bytes that `init` stands for in this buffer.
std::vector<std::byte> contents_of(const Buffer& buffer, const Init& init);

struct Range {
  BufferId buffer = 0;
  std::size_t offset = 0;
  std::size_t size = 0;

  [[nodiscard]] std::size_t end() const { return offset + size; }
  /// One of `count` equal parts, into which it must divide.
  [[nodiscard]] Range part(std::size_t index, std::size_t count) const {
    return {buffer, offset + (index * (size / count)), size / count};
  }
  friend bool operator==(const Range&, const Range&) = default;
};

/// An output element as computed on the CPU, and how far from it the GPU may be.
struct Expected {
  double value = 0;
  double error_bound = 0;
};

/// Reads an element of one of a task's operands, as it was before the task ran.
using ReadOperand = std::function<float(std::size_t operand, std::size_t index)>;

enum class Access : std::uint8_t { read, write, read_write };

/// A range that a task uses.
struct Operand {
  Range range;
  Access access = Access::read;
  /// For an output of a task on fp32 that has a CPU reference: the right value of each element.
  std::function<Expected(const ReadOperand& read, std::size_t index)> reference{};
  /// How many elements `reference` reads per call, which decides how many can be checked.
  std::size_t reference_reads = 1;

  [[nodiscard]] bool reads() const { return access != Access::write; }
  [[nodiscard]] bool writes() const { return access != Access::read; }
  [[nodiscard]] std::size_t elements_moved() const {
    return range.size * (access == Access::read_write ? 2 : 1);
  }
};

struct AddressRange {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;

  [[nodiscard]] std::size_t bytes() const { return end - begin; }
  [[nodiscard]] bool overlaps(const AddressRange& other) const {
    return begin < other.end && other.begin < end;
  }
  [[nodiscard]] bool holds(const AddressRange& other) const {
    return begin <= other.begin && other.end <= end;
  }

  friend bool operator==(const AddressRange&, const AddressRange&) = default;
};

/// Ascending. `also_neighbours` joins ranges that only touch, too.
std::vector<AddressRange> join_ranges(std::vector<AddressRange> ranges, bool also_neighbours);

/// Memory that CUDA knows of.
struct Allocation {
  AddressRange range{};
  bool is_pinned = false;  ///< Otherwise it is device or managed memory.
  bool is_local = false;   ///< It is the current GPU's own memory, and not managed.
  /// It is local, has no other address, and was not made to be shared with another process.
  bool is_private = false;
};

/// A call such as one to cuBLAS, which is ordered like any task but never fused or traced. It is
/// given a cudaStream_t and its operands' addresses, and must only queue work on that stream.
using LibraryCall = std::function<void(void* stream, std::span<float* const> operands)>;

struct Binary;  // backend.hpp

/// A kernel's machine code and launch attributes, as a program that was recorded had them.
struct RecordedLaunch {
  std::shared_ptr<const Binary> binary{};
  std::string entry{};
  std::vector<std::size_t> parameter_offsets{};
  Extent cluster{};
  bool cooperative = false;
  int carve_out_pct = -1;  ///< -1 for the driver's choice.
};

struct KernelLaunch {
  std::string kernel;  ///< The name by which a back end knows it.
  Extent grid{};
  Extent block{};
  std::size_t dynamic_shared_bytes = 0;
  std::vector<std::byte> arguments{};
  /// For each of the task's first operands, where in `arguments` its address goes. The kernel finds
  /// any others by itself, as it does a __device__ variable.
  std::vector<std::size_t> pointer_offsets{};
  /// Why it must run as it is, such as that it has no PTX. If empty, its back end's KernelTraits
  /// say whether it may be fused, looped, launched early and traced.
  std::string why_as_given{};
  int priority = 0;  ///< As CUDA counts: lower goes first. A fused launch has its tasks' lowest.
  /// If set, it serves wherever the task runs unchanged.
  std::shared_ptr<const RecordedLaunch> recorded{};

  [[nodiscard]] bool has_shape_of(const KernelLaunch& other) const {
    const auto is_same = [](Extent a, Extent b) { return a.x == b.x && a.y == b.y && a.z == b.z; };
    return is_same(grid, other.grid) && is_same(block, other.block) &&
           dynamic_shared_bytes == other.dynamic_shared_bytes;
  }
};

/// Of a block that is cut into pieces of `piece_threads`, or left whole if that is 0.
constexpr std::size_t pieces_in(std::size_t threads, std::size_t piece_threads) {
  return piece_threads == 0 ? 1 : (threads + piece_threads - 1) / piece_threads;
}

/// Copies its first operand to its second. `copy_task` in copies.hpp makes one.
struct Copy {};

/// Sets every element of its one operand.
struct Fill {
  std::uint64_t bits = 0;
  std::size_t width = 0;  ///< Of `bits`, in bytes, or 0 for that of the operand's elements.
};

/// The least that a task must do, whatever its code. The floor is modelled from it.
struct Demand {
  double bytes = 0;  ///< Read plus written.
  double flops = 0;  ///< In fp32. A fused multiply-add counts two.
};

// The other kinds of node that a graph has. Their memory need not be any buffer's.

struct Memcpy {
  std::optional<AddressRange> from{}, to{};  ///< Absent for a CUDA array.
  bool is_linear = false;                    ///< It copies all the bytes of those ranges.
};
struct Memset {
  AddressRange to{};
  bool is_linear = false;     ///< It sets all the bytes of that range.
  std::uint32_t pattern = 0;  ///< Its value, repeated to fill four bytes.
};
struct EventNode {};  ///< It records an event, or waits for one.
struct HostFunction {};
/// A node that cannot be copied to another graph, such as a conditional one.
struct FixedNode {};

struct TaskEdge {
  TaskId from = 0;
  EdgeKind kind = EdgeKind::full;
};

/// Whether a kernel that runs as given, behind a programmatic edge, waits for its predecessor
/// itself.
enum class OwnWait : std::uint8_t {
  unknown,
  for_given,  ///< It does, as the second kernel of one library call does for the first.
  for_any,    ///< Its library did not know the predecessor, so it would wait for any other too.
};

struct TaskAccesses;  // footprint.hpp

struct Task {
  using Work = std::variant<KernelLaunch, Copy, Fill, Memcpy, Memset, EventNode, HostFunction,
                            FixedNode, LibraryCall>;

  std::string name;
  Work work;
  std::vector<Operand> operands{};
  /// Earlier tasks that must end first, beyond those that the operands imply.
  std::vector<TaskId> after{};
  std::optional<Demand> demand{};
  /// It follows pointers that are not its arguments, so it keeps its order with every other task.
  bool may_touch_anything = false;
  /// The cudaGraphNode_t that it was read from, which serves wherever the task runs unchanged.
  void* graph_node = nullptr;
  /// The edges of that node that are not full ones. Planning treats them as full.
  std::vector<TaskEdge> early_edges{};
  /// What its importer found that its blocks touch, if anything.
  std::shared_ptr<const TaskAccesses> accesses{};
  OwnWait own_wait = OwnWait::unknown;

  template <class Kind>
  [[nodiscard]] bool is() const {
    return std::holds_alternative<Kind>(work);
  }
  [[nodiscard]] bool is_copy() const { return is<Copy>(); }

  /// Null for anything but a kernel.
  [[nodiscard]] const KernelLaunch* launch() const { return std::get_if<KernelLaunch>(&work); }
  /// Null also for a kernel that must run as it is.
  [[nodiscard]] const KernelLaunch* rewritable() const {
    return launch() != nullptr && launch()->why_as_given.empty() ? launch() : nullptr;
  }
  [[nodiscard]] bool is_recorded_launch() const {
    return launch() != nullptr && launch()->recorded != nullptr;
  }
  /// Those that a trace can show.
  [[nodiscard]] std::size_t blocks() const { return rewritable() ? launch()->grid.volume() : 0; }

  /// Its kernel's name, or else the kind of work that it is.
  [[nodiscard]] std::string what() const {
    constexpr const char* kinds[] = {
        "",      "copy",          "fill",       "copy",        "memset",
        "event", "host function", "fixed node", "library call"};
    return launch() != nullptr ? launch()->kernel : kinds[work.index()];
  }
};

/// The repeats of one entry of a mix file. Each waits for all the earlier tasks of some other
/// series.
struct TaskSeries {
  std::vector<TaskId> tasks{};       ///< Ascending.
  std::vector<std::size_t> after{};  ///< Indices into Mix::series, ascending.
};

struct Mix {
  std::vector<Buffer> buffers;
  std::vector<Task> tasks;
  /// If so the operands imply no edges, and `after` has them all.
  bool states_every_edge = false;
  /// Empty, or with every task in one. `order_series` turns their waits into Task::after.
  std::vector<TaskSeries> series{};

  [[nodiscard]] std::size_t element_bytes(const Range& range) const {
    return size_of(buffers[range.buffer].type);
  }
  [[nodiscard]] std::size_t bytes(const Range& range) const {
    return range.size * element_bytes(range);
  }
  [[nodiscard]] std::size_t bytes_moved(const Operand& operand) const {
    return operand.elements_moved() * element_bytes(operand.range);
  }
};

/// Throws InputError, naming the task, for a range outside its buffer, an edge from a task that is
/// not earlier, an empty grid or block, an address that does not fit in the arguments, a kernel
/// that uses pageable memory, or a copy whose ranges overlap or differ in size or type.
void validate(const Mix& mix);

/// A piece of a buffer, and the last task that writes it.
struct Region {
  static constexpr TaskId no_writer = static_cast<TaskId>(-1);
  Range range;
  TaskId last_writer = no_writer;

  [[nodiscard]] bool written() const { return last_writer != no_writer; }
  friend bool operator==(const Region&, const Region&) = default;
};

/// Cuts all the buffers into regions, in order of buffer and offset.
std::vector<Region> regions(const Mix& mix);

/// For each buffer, whether any task writes to it.
std::vector<bool> written_buffers(const Mix& mix);

/// The buffers that a copy or a fill uses, other than pageable and borrowed ones.
std::vector<BufferId> transferred_buffers(const Mix& mix);

/// The buffers whose initial contents a run both reads and overwrites, and which must therefore be
/// restored before the next run.
std::vector<BufferId> consumed_buffers(const Mix& mix);

}  // namespace fatkernel
