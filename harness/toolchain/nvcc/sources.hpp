// Users' source files as PTX, and their kernels and variables by the names that people give them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/model/element.hpp"
#include "harness/model/errors.hpp"
#include "harness/ptx/kernels.hpp"
#include "harness/ptx/ptx.hpp"
#include "harness/store/disk_cache.hpp"
#include "harness/toolchain/cpp_name.hpp"
#include "harness/toolchain/nvcc/nvcc.hpp"

namespace fatkernel {

/// Finds the symbols of several modules by the names that people give them. Symbols are numbered in
/// the order in which they were added.
class NameIndex {
 public:
  void add(std::size_t module, const std::string& symbol);
  /// Records that the compiler took `text` to mean this symbol, whatever its types are called.
  void add_alias(const std::string& text, std::size_t module, const std::string& symbol);

  /// The best matches: a whole path beats the end of one, and a name without template arguments
  /// means an instance only if nothing else has that name. Throws InputError if `text` is no name.
  [[nodiscard]] std::vector<std::size_t> find(const std::string& text,
                                              std::optional<std::size_t> module) const;

  [[nodiscard]] const CppName& name(std::size_t number) const { return entries_[number].name; }
  /// The shortest name that finds only this symbol in its module. An instance keeps its arguments.
  [[nodiscard]] std::string shortest_name(std::size_t number) const;
  /// The ways to write each symbol's name, for suggestions.
  [[nodiscard]] std::vector<std::string> spellings(std::optional<std::size_t> module) const;

 private:
  struct Entry {
    std::size_t module = 0;
    std::string symbol{};
    CppName name{};
  };
  std::vector<Entry> entries_;
  /// By the last identifier, and for an instance also by that with its arguments.
  std::map<std::string, std::vector<std::size_t>> by_name_;
  std::map<std::string, std::vector<std::size_t>> by_alias_;
};

struct KernelParameter {
  enum class Kind : std::uint8_t {
    pointer,
    scalar,     ///< `type` is exact.
    boolean,    ///< `type` is u8.
    integer,    ///< Only its size is known, as of an enum. If that is 8 it may be a pointer too.
    aggregate,  ///< A struct, a union or a vector such as float2.
  };
  Kind kind = Kind::aggregate;
  /// For an integer, the signed type of its size. For a pointer, the type that it points to if that
  /// is a number or a vector of numbers.
  std::optional<ElementType> type{};
  std::string spelling{};  ///< For people: "float const*".
  std::size_t offset = 0;  ///< In KernelLaunch::arguments.
  std::size_t bytes = 0;
  std::size_t pointee_elements = 1;  ///< Of `type`: 4 for a pointer to float4.
};

struct SourceKernel {
  KernelPlace place{};
  std::vector<KernelParameter> parameters{};
};

struct SourceVariable {
  ModuleId module = 0;
  const ptx::Variable* variable = nullptr;
  std::string name{};  ///< Demangled.
};

/// A kernel as a mix file names it: plain, qualified, with template arguments, with its parameter
/// list, or mangled.
struct KernelName {
  std::string name{};
  std::optional<ModuleId> source{};  ///< If the task says which file holds it.
};

struct SourceRequest {
  std::vector<std::filesystem::path> files{};  ///< .cu, .cuh or .ptx. Each becomes one module.
  std::vector<std::string> nvcc_flags{};
  std::filesystem::path folder{};    ///< What relative paths in the files and flags start from.
  std::vector<KernelName> wanted{};  ///< The templates among these are instantiated.
  int compute_capability = 0;
  DiskCache cache{};
  std::shared_ptr<BuildMemo> memo{};  ///< Null unless several loads are to share one.
};

/// A request failed, and which part of it is to blame, so that the caller can name a line.
struct SourceError : InputError {
  enum class Part : std::uint8_t { file, flag, wanted };
  Part part;
  std::size_t index;  ///< In that list of the request.

  SourceError(Part blamed, std::size_t number, const std::string& cause)
      : InputError(cause), part(blamed), index(number) {}
};

class Sources {
 public:
  /// Compiles the files, several at a time. Throws SourceError, with the compiler's messages if it
  /// has any.
  explicit Sources(const SourceRequest& request);

  [[nodiscard]] const std::vector<std::shared_ptr<const ptx::Module>>& modules() const {
    return modules_;
  }
  /// What the flags ask of the assembler, such as "--maxrregcount=64".
  [[nodiscard]] const std::vector<std::string>& ptxas_options() const { return ptxas_options_; }

  /// Every kernel, by file and then in the order of the PTX.
  [[nodiscard]] const std::vector<SourceKernel>& kernels() const { return kernels_; }
  /// The shortest name that finds one of those in its own source.
  [[nodiscard]] std::string name_of(const SourceKernel& kernel) const;
  /// Throws InputError if there is none, with the nearest name, or several, with all of them.
  [[nodiscard]] const SourceKernel& kernel(const KernelName& name) const;

  /// Every __constant__ and __device__ variable that a user declared.
  [[nodiscard]] const std::vector<SourceVariable>& variables() const { return variables_; }
  /// Those of this plain, qualified or mangled name: at most one in each file. Throws InputError if
  /// there is none, with the nearest name, or if one file has several.
  [[nodiscard]] std::vector<SourceVariable> variables_named(const std::string& name) const;

 private:
  void add(const std::shared_ptr<const ptx::Module>& module);
  [[nodiscard]] std::string describe(const std::vector<std::size_t>& kernels) const;
  [[nodiscard]] std::string explain_missing(const KernelName& name) const;

  std::vector<std::shared_ptr<const ptx::Module>> modules_;
  std::vector<std::string> ptxas_options_;
  std::vector<SourceKernel> kernels_;
  std::vector<SourceVariable> variables_;
  NameIndex kernel_index_;
  NameIndex variable_index_;
  /// Each file's, but only if a wanted name finds nothing, as listing them takes a run of nvcc.
  std::vector<std::vector<CppName>> templates_;
};

/// An instance of each of each file's __global__ templates. Throws SourceError.
std::vector<std::vector<CppName>> templates_in(const SourceRequest& request);

/// The PTX gives sizes and offsets, and the mangled name, if it has one, the types.
std::vector<KernelParameter> parameters_of(const ptx::Function& kernel);

}  // namespace fatkernel
