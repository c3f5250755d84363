// A stretch of a program's GPU work as plain data. docs/recording.md describes it as a folder.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "harness/model/mix.hpp"

namespace fatkernel::record {

using Bytes = std::vector<std::byte>;
using Address = Executable::Address;

inline constexpr std::size_t max_tasks = 20'000;

/// The first line of a recording's mix.yaml.
inline constexpr std::string_view marker = "# Written by `fatkernel record`.";

struct Kernel {
  std::string name{};
  std::size_t module = 0;
  std::string entry{};  ///< Mangled.
  int ptx_architecture = 0, binary_architecture = 0;
  std::vector<std::size_t> parameter_offsets{};
  std::size_t parameter_bytes = 0;
};

/// An allocation, a module's variable, or the host's side of one copy.
struct Memory {
  Buffer buffer{};  ///< Of bytes. One whose contents were not saved has poison and no `expect`.
  std::optional<BufferId> follows{};  ///< It started where that one ended.
  bool continues = false;             ///< So a kernel may run on from that one into this.
  std::optional<std::size_t> module{};
  std::string variable{};
  bool is_managed = false;
};

struct LaunchShape {
  Extent grid{}, block{};
  std::size_t shared_bytes = 0;
  Extent cluster{};
  bool cooperative = false;
  int priority = 0;
  int carve_out_pct = -1;
};

struct LaunchTask {
  std::size_t kernel = 0;
  LaunchShape shape{};
  Bytes arguments{};
  std::vector<StoredPointer> pointers{};
};
struct CopyTask {
  Address from{}, to{};
  std::size_t bytes = 0;
};
struct FillTask {
  Address to{};
  std::size_t bytes = 0;
  std::size_t width = 1;  ///< Of `bits`, in bytes.
  std::uint32_t bits = 0;
};

struct RecordedTask {
  std::variant<LaunchTask, CopyTask, FillTask> work{};
  std::size_t stream = 0;
  std::vector<TaskId> after{};         ///< Ascending. They include the last task of its own stream.
  std::vector<TaskId> programmatic{};  ///< Those of them that it may start before the end of.
  std::string host_wait{};  ///< The call in which the host waited before the next task, if it did.
  bool blocks = false;      ///< That wait was for this task too.
  std::size_t line = 0;     ///< In the file, once it is read from one.
};

struct Recording {
  std::string program{};
  std::string stretch{};  ///< Which part of the program this is, as a phrase.
  std::string gpu{};
  int compute_capability = 0;
  bool is_graph = false;               ///< Most of its kernels were launched in CUDA graphs.
  std::vector<std::string> modules{};  ///< Each is a fat binary, a cubin or PTX.
  std::vector<Kernel> kernels{};
  std::vector<Memory> memory{};
  std::vector<RecordedTask> tasks{};
};

/// Creates the folder, for its owner alone. Throws InputError, and may then leave a part of it.
void write_recording(const std::filesystem::path& folder, const Recording& recording);

/// The floating-point type that the bytes look like an array of, if any.
std::optional<ElementType> guess_float_type(const Bytes& bytes);

}  // namespace fatkernel::record
