#include "harness/import/mix_file/binding.hpp"

#include <algorithm>
#include <cstring>

#include <fmt/format.h>

#include "harness/support/arithmetic.hpp"
#include "harness/support/text.hpp"

namespace fatkernel::load {
namespace {

using Kind = KernelParameter::Kind;

/// What a pointer to one of CUDA's vector types must be aligned to, and 1 for any other.
std::size_t pointee_alignment(const KernelParameter& parameter) {
  if (parameter.kind != Kind::pointer || !parameter.type) return 1;
  const std::string name = parameter.spelling.substr(0, parameter.spelling.find_first_of(" *"));
  if (name.ends_with("_32a")) return 32;
  if (name.ends_with("_16a")) return 16;
  if (name.starts_with("__nv_fp") || !(name.ends_with('2') || name.ends_with('4'))) return 1;
  return std::min<std::size_t>(size_of(*parameter.type) * (name.back() - '0'), 16);
}

bool may_point_to(ElementType pointee, ElementType element) {
  const bool are_integers = !is_float(pointee) && !is_float(element);
  return pointee == element || size_of(pointee) == 1 ||
         (are_integers && size_of(pointee) == size_of(element));
}

[[noreturn]] void refuse_kind(const Argument& argument, const KernelParameter& parameter) {
  std::string given = argument.kind == Argument::Kind::number ? "a number" : "a struct";
  if (argument.kind == Argument::Kind::pointer) {
    given = argument.pointers.empty() ? "null" : "a buffer";
  }
  std::string wanted = parameter.kind == Kind::pointer ? "a buffer or null" : "a number";
  if (parameter.kind == Kind::aggregate) {
    wanted = fmt::format("{{struct: [...]}} of {}", counted(parameter.bytes, "byte"));
  }
  fail(argument.line, "it takes {}, but is given {}", wanted, given);
}

void check_pointer(const Argument& argument, const KernelParameter& parameter,
                   std::span<const Buffer> buffers) {
  if (parameter.kind == Kind::integer && parameter.bytes == sizeof(void*)) return;
  if (parameter.kind != Kind::pointer) refuse_kind(argument, parameter);
  if (argument.pointers.empty() || !parameter.type) return;
  const Buffer& buffer = buffers[argument.pointers[0].slice.buffer];
  if (!may_point_to(*parameter.type, buffer.type)) {
    fail(argument.line, "it points to {}, but buffer {} is of type {}", name_of(*parameter.type),
         in_quotes(buffer.name), name_of(buffer.type));
  }
}

void check_number(const Argument& argument, const KernelParameter& parameter) {
  const std::optional<ElementType> stated = argument.values[0].type;
  // Where the name is not mangled, a __half shows only as a struct of two bytes.
  if (parameter.kind == Kind::aggregate && argument.bytes == parameter.bytes && stated) return;
  if (parameter.kind == Kind::pointer || parameter.kind == Kind::aggregate) {
    refuse_kind(argument, parameter);
  }
  if (!stated) return;
  if (parameter.kind == Kind::integer) {
    if (argument.bytes == parameter.bytes) return;
    fail(argument.line, "it takes {}, but the type {} has {}", counted(parameter.bytes, "byte"),
         name_of(*stated), argument.bytes);
  }
  if (stated != parameter.type) {
    fail(argument.line, "its type is {}, but {} is stated", name_of(*parameter.type),
         name_of(*stated));
  }
}

void check_aggregate(const Argument& argument, const KernelParameter& parameter,
                     std::size_t alignment) {
  if (parameter.kind != Kind::aggregate && parameter.kind != Kind::integer) {
    refuse_kind(argument, parameter);
  }
  // An over-aligned struct ends in padding that its members do not show.
  const std::size_t padding = parameter.kind == Kind::aggregate ? alignment : 1;
  if (argument.bytes != parameter.bytes &&
      divide_up(argument.bytes, padding) * padding != parameter.bytes) {
    fail(argument.line, "it takes {}, but the struct given has {}",
         counted(parameter.bytes, "byte"), argument.bytes);
  }
}

/// Why an argument that fits its parameter may still be a mistake. Empty if it looks right.
std::string_view doubt_about(const Argument& argument, const KernelParameter& parameter) {
  if (argument.pointers.empty() && argument.values.empty()) return {};
  if (argument.kind == Argument::Kind::aggregate && argument.bytes != parameter.bytes) {
    return "the struct fits only with padding that its members do not explain; a vector or an "
           "over-aligned member needs {zeros: N} before it, and if the padding does belong at the "
           "end, {zeros: N} there silences this";
  }
  const std::string& spelling = parameter.spelling;
  const std::string outside_template = spelling.substr(spelling.rfind('>') + 1);
  if (parameter.kind == Kind::pointer && !spelling.ends_with(')') &&
      std::ranges::count(outside_template, '*') > 1) {
    return "it points to pointers, but a buffer holds no addresses unless a kernel stores them";
  }
  return {};
}

}  // namespace

Binding::Binding(const KernelCall& call, const SourceKernel& kernel, const ptx::Function& entry,
                 std::span<const Buffer> buffers)
    : call_(&call), kernel_(&kernel), bytes_(entry.parameter_bytes()) {
  if (call.arguments.size() != kernel.parameters.size()) {
    std::vector<std::string> spellings;
    spellings.reserve(kernel.parameters.size());
    for (const KernelParameter& parameter : kernel.parameters) {
      spellings.push_back(parameter.spelling);
    }
    fail(call.arguments_line, "{} takes {} ({}), but is given {}", call.kernel,
         counted(spellings.size(), "argument"), fmt::join(spellings, ", "), call.arguments.size());
  }
  for (std::size_t index = 0; index < call.arguments.size(); ++index) {
    try {
      match(index, entry.parameters[index], buffers);
    } catch (const LineError& error) {
      blame(index, error);
    }
  }
}

void Binding::match(std::size_t index, const ptx::Variable& declared,
                    std::span<const Buffer> buffers) {
  const Argument& argument = call_->arguments[index];
  const KernelParameter& parameter = kernel_->parameters[index];
  switch (argument.kind) {
    case Argument::Kind::pointer:
      check_pointer(argument, parameter, buffers);
      break;
    case Argument::Kind::number:
      check_number(argument, parameter);
      break;
    case Argument::Kind::aggregate:
      check_aggregate(argument, parameter, declared.alignment);
      break;
  }
  for (const Argument::Pointer& pointer : argument.pointers) {
    pointers_.push_back({index, parameter.offset + pointer.offset, pointee_alignment(parameter)});
  }
  for (const Argument::Value& value : argument.values) {
    Fit fit = parameter.kind == Kind::boolean ? Fit::boolean : Fit::exact;
    if (parameter.kind == Kind::integer && !value.type) {
      fit = declared.type.starts_with('b') ? Fit::untyped : Fit::either_sign;
    }
    const Scalar scalar{fmt::format("{}{}", index, value.place),
                        value.type ? *value.type : *parameter.type,
                        parameter.offset + value.offset};
    numbers_.push_back({index, &value.number, scalar, fit});
  }
}

void Binding::blame(std::size_t argument, const LineError& error) const {
  throw LineError(error.line, about(argument, error.what()));
}

std::string Binding::about(std::size_t argument, std::string_view remark) const {
  return fmt::format("argument {} of {} ({}): {}", argument + 1, call_->kernel,
                     kernel_->parameters[argument].spelling, remark);
}

void Binding::pass_arguments(Task& task, std::span<const Buffer> buffers, Indices indices) const {
  auto& launch = std::get<KernelLaunch>(task.work);
  launch.arguments.resize(bytes_);
  for (const NumberSlot& slot : numbers_) {
    try {
      const std::uint64_t bits = slot.number->bits(slot.scalar.type, indices, slot.fit);
      std::memcpy(&launch.arguments[slot.scalar.offset], &bits, size_of(slot.scalar.type));
    } catch (const LineError& error) {
      blame(slot.argument, error);
    }
  }
  launch.pointer_offsets.reserve(pointers_.size());
  for (const PointerSlot& slot : pointers_) {
    const Range& range = task.operands[launch.pointer_offsets.size()].range;
    if (range.offset * size_of(buffers[range.buffer].type) % slot.alignment != 0) {
      blame(slot.argument,
            {call_->arguments[slot.argument].line,
             fmt::format("it must be aligned to {} bytes, but offset {} of {} is not",
                         slot.alignment, range.offset, in_quotes(buffers[range.buffer].name))});
    }
    launch.pointer_offsets.push_back(slot.offset);
  }
}

std::vector<Scalar> Binding::scalars() const {
  std::vector<Scalar> result;
  result.reserve(numbers_.size());
  for (const NumberSlot& slot : numbers_) result.push_back(slot.scalar);
  return result;
}

std::vector<Warning> Binding::warnings() const {
  std::vector<Warning> result;
  for (std::size_t index = 0; index < call_->arguments.size(); ++index) {
    const Argument& argument = call_->arguments[index];
    const std::string_view doubt = doubt_about(argument, kernel_->parameters[index]);
    if (!doubt.empty()) result.push_back({argument.line, about(index, doubt)});
  }
  return result;
}

}  // namespace fatkernel::load
