#pragma once

#include <cstddef>
#include <cstring>
#include <map>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "harness/import/mix_file/mix_file.hpp"
#include "harness/model/errors.hpp"
#include "harness/store/files.hpp"
#include "tests/support/scratch_folder.hpp"

namespace fatkernel::test {

/// A folder that holds mix_kernels.ptx as k.ptx.
class MixFileTest : public testing::Test {
 protected:
  MixFileTest() { write("k.ptx", read_file(SOURCE_DIR "/tests/mix_file/mix_kernels.ptx")); }

  void write(const std::string& name, const std::string& contents) const {
    write_files({{folder.path() / name, contents}});
  }

  [[nodiscard]] MixFile load(const std::string& text,
                             const std::map<std::string, std::string>& settings = {}) const {
    write("mix.yaml", text);
    MixFile file = load_mix_file(folder.path() / "mix.yaml", {nominal_h100(), settings});
    EXPECT_NO_THROW(validate(file.mix));
    return file;
  }

  /// Empty if it loads.
  [[nodiscard]] std::string error_of(
      const std::string& text, const std::map<std::string, std::string>& settings = {}) const {
    try {
      std::ignore = load(text, settings);
      return {};
    } catch (const InputError& error) {
      return error.what();
    }
  }

  /// A file whose tasks start on line 5.
  static std::string with_tasks(const std::string& tasks) {
    return "sources: [k.ptx]\n"
           "params: {n: 16, rate: 0.5}\n"
           "buffers: {x: {type: f32, size: n, init: 1}, y: {type: f32, size: n}, "
           "ids: {type: i32, size: n, init: iota}, host: {type: f32, size: n, memory: pageable}}\n"
           "tasks:\n" +
           tasks;
  }

  /// The same, with one launch of one thread.
  static std::string with_call(const std::string& kernel, const std::string& arguments) {
    std::string task = "- {grid: 1, block: 1, kernel: ";
    return with_tasks(task.append(kernel).append(", args: [").append(arguments).append("]}"));
  }

  ScratchFolder folder;
};

/// Matches an error or a warning.
inline auto at(int line, const std::string& cause) {
  std::string place = "/mix.yaml:";
  place.append(std::to_string(line)).append(": ");
  return testing::AllOf(testing::HasSubstr(place), testing::HasSubstr(cause));
}

/// The values' bytes, with no padding between them.
template <class... Values>
std::vector<std::byte> packed(const Values&... values) {
  std::vector<std::byte> bytes((sizeof values + ...));
  std::size_t end = 0;
  ((std::memcpy(&bytes[end], &values, sizeof values), end += sizeof values), ...);
  return bytes;
}

}  // namespace fatkernel::test
