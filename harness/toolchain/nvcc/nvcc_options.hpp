// nvcc's command line: how its options are spelt, and what each means to us.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace fatkernel {

struct NvccOption {
  enum class Use : std::uint8_t {
    passed,   ///< To nvcc, as it is.
    dropped,  ///< It concerns only linking, host code or warnings.
    define,
    undefine,
    include_folder,
    system_folder,
    include_file,
    host_compiler,
    host_options,
    architecture,
    code,  ///< -gencode and -code.
    registers,
    ptxas_options,
    relocatable,
  };
  Use use = Use::passed;
  std::string name{};  ///< The short spelling: "-I".
  std::string value{};
  std::size_t first = 0;  ///< Its place among the flags.
  std::size_t count = 1;  ///< 2 if the value is a flag of its own.
};

/// Throws SourceError for an option that is unknown, lacks its value or changes what nvcc makes.
std::vector<NvccOption> read_nvcc_options(std::span<const std::string> flags);

}  // namespace fatkernel
