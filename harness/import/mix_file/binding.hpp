// An entry's arguments, matched to its kernel's parameters once for all its repeats. Everything
// here throws LineError.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "harness/import/mix_file/line_error.hpp"
#include "harness/import/mix_file/mix_file.hpp"
#include "harness/import/mix_file/task_list.hpp"
#include "harness/toolchain/nvcc/sources.hpp"

namespace fatkernel::load {

class Binding {
 public:
  /// The call and the kernel must outlive it.
  Binding(const KernelCall& call, const SourceKernel& kernel, const ptx::Function& entry,
          std::span<const Buffer> buffers);

  /// Sets the arguments and pointer offsets of a task that has its pointers' operands.
  void pass_arguments(Task& task, std::span<const Buffer> buffers, Indices indices) const;

  [[nodiscard]] std::vector<Scalar> scalars() const;
  [[nodiscard]] std::vector<Warning> warnings() const;

 private:
  struct PointerSlot {
    std::size_t argument;
    std::size_t offset;
    std::size_t alignment;  ///< Of what it points to.
  };
  struct NumberSlot {
    std::size_t argument;
    const Number* number;
    Scalar scalar;
    Fit fit;
  };

  void match(std::size_t index, const ptx::Variable& declared, std::span<const Buffer> buffers);
  /// Says which argument the error is about.
  [[noreturn]] void blame(std::size_t argument, const LineError& error) const;
  [[nodiscard]] std::string about(std::size_t argument, std::string_view remark) const;

  const KernelCall* call_;
  const SourceKernel* kernel_;
  std::size_t bytes_;
  std::vector<PointerSlot> pointers_;
  std::vector<NumberSlot> numbers_;
};

}  // namespace fatkernel::load
