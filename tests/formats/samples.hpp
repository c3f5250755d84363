#pragma once

#include <filesystem>
#include <sstream>
#include <string>

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "harness/store/files.hpp"
#include "tests/support/scratch_folder.hpp"

namespace fatkernel::test {

/// A copy of a folder of samples, in which the programs run with any GPU hidden.
class FormatSamples : public testing::Test {
 protected:
  explicit FormatSamples(const std::string& folder) {
    std::filesystem::copy(SOURCE_DIR "/tests/formats/" + folder, scratch_.path(),
                          std::filesystem::copy_options::recursive);
  }

  [[nodiscard]] std::filesystem::path at(const std::string& name) const {
    return scratch_.path() / name;
  }
  [[nodiscard]] nlohmann::json json_at(const std::string& name) const {
    return nlohmann::json::parse(read_file(at(name)));
  }
  [[nodiscard]] Outcome run(const std::string& command) const {
    return scratch_.run("export CUDA_VISIBLE_DEVICES=-1 FATKERNEL_CACHE_DIR='" BUILD_DIR
                        "/tests/cache'; " +
                        command);
  }

  /// Runs each line of commands.txt, which starts with its exit code. Returns how many there are.
  [[nodiscard]] int run_listed_commands() const {
    std::istringstream lines(read_file(at("commands.txt")));
    int commands = 0;
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with('#')) continue;
      const Outcome outcome = run(line.substr(2));
      EXPECT_EQ(outcome.exit_code, line[0] - '0') << line << '\n' << outcome.err;
      ++commands;
    }
    return commands;
  }

  /// With the file marked as of version 2, the command must name it and the cause.
  void expect_newer_refused(const std::string& name, const std::string& command) const {
    const std::string text = read_file(at(name));
    nlohmann::json newer = json_at(name);
    newer.at("format_version") = 2;
    write_files({{at(name), newer.dump()}});
    const Outcome outcome = run(command);
    EXPECT_EQ(outcome.exit_code, 2) << command;
    EXPECT_THAT(outcome.err,
                testing::HasSubstr(name + ": it is of a newer format: its format_version is 2, and "
                                          "this fatkernel reads version 1"));
    write_files({{at(name), text}});
  }

 private:
  ScratchFolder scratch_;
};

class Version1 : public FormatSamples {
 protected:
  Version1() : FormatSamples("v1") {}
};

/// Every value of `sample` must stand at the same place in `now`, which may have more.
inline void expect_values_kept(const nlohmann::json& sample, const nlohmann::json& now) {
  for (const nlohmann::json& change : nlohmann::json::diff(sample, now)) {
    EXPECT_EQ(change.at("op"), "add") << change;
  }
}

}  // namespace fatkernel::test
