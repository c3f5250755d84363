// A mix file and its sources, read into a Mix and the PTX of its kernels. docs/mix-files.md
// describes the format. Nothing here needs a GPU.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/model/device_spec.hpp"
#include "harness/model/mix.hpp"
#include "harness/splice/program.hpp"
#include "harness/store/disk_cache.hpp"
#include "harness/toolchain/nvcc/nvcc.hpp"

namespace fatkernel {

/// A __constant__ or __device__ variable that the file sets or a task uses.
struct Symbol {
  ModuleId module = 0;
  std::string variable{};  ///< Its name in the PTX.
  /// Its name for people, type, size and init. The size covers the whole variable, and the type is
  /// u8 if nothing says better.
  Buffer contents{};
  bool is_set = false;  ///< By the file. If not, it starts with the value that its source gives it.
  /// For a __device__ variable, and any of a recording: its copy of `contents` in the mix, which is
  /// an operand of each task that uses it.
  std::optional<BufferId> buffer{};
  bool is_managed = false;
  bool starts_with_address = false;  ///< Its source gives it that of a variable or function.
  /// A recording's module, in place of `module`.
  std::shared_ptr<const Binary> recorded_home{};

  [[nodiscard]] const Binary& home(const PtxProgram& program) const {
    return recorded_home ? *recorded_home : program.home(module);
  }
};

/// A number among a kernel's arguments.
struct Scalar {
  std::string place{};  ///< "2" for the third argument, and "2_1" for its second member.
  ElementType type = ElementType::i32;
  std::size_t offset = 0;  ///< In KernelLaunch::arguments.
  /// Whether it is tied to a grid, a size or another value that cannot change after loading.
  bool is_fixed = false;
};

/// One of the file's entries that is not a group.
struct Entry {
  std::string name{};
  std::size_t line = 0;
  std::vector<TaskId> tasks{};  ///< One per repeat, less the empty ones.
  std::vector<Scalar> scalars{};
};

struct MixFile {
  std::filesystem::path path{};
  std::string name{};  ///< The file's, without its folder and extension.
  Mix mix{};
  PtxKernels kernels{};
  std::vector<Symbol> symbols{};
  std::vector<Entry> entries{};
  std::vector<std::string> warnings{};  ///< "file:line: text", for what is allowed but suspect.
};

struct LoadOptions {
  DeviceSpec device{};                            ///< To compile for, and to check shapes against.
  std::map<std::string, std::string> settings{};  ///< New values for `params`, as typed.
  DiskCache cache{};
  std::shared_ptr<BuildMemo> memo{};  ///< Null unless several loads are to share one.
  /// Edges and block chains must hold whatever the scalars that are not fixed become. Otherwise
  /// each scalar that an address depends on is fixed.
  bool keeps_scalars_free = false;
};

namespace load {
struct Node;
}

/// Makes the mix of a file that `fatkernel record` wrote, and throws LineError.
using RecordingReader = std::function<MixFile(const load::Node& root)>;

/// Throws InputError, as "file:line: cause".
MixFile load_mix_file(const std::filesystem::path& path, const LoadOptions& options,
                      const RecordingReader& read_recording = {});

}  // namespace fatkernel
