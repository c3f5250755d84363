// A verb that adds itself to the command line, with a callback that does its work. The others have
// their flags in main.cpp, since every file that includes CLI11 is slow to compile.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>

#include "harness/model/errors.hpp"
#include "harness/record/request.hpp"
#include "harness/report/changes.hpp"
#include "tools/cli/loaded_mix.hpp"
#include "tools/common/run_options.hpp"

namespace fatkernel::cli {

void add_init(CLI::App& app);

struct RecordCommand {
  std::filesystem::path folder = "recording";
  record::Request request;
  std::vector<std::string> words;  ///< The program, and its arguments.
};

/// Gives the program's exit code, unless that is 0 and nothing was recorded.
ExitCode execute(const RecordCommand& command);

struct CheckCommand {
  MixArguments mix;
  int device = 0;
  bool json = false;
};

ExitCode execute(const CheckCommand& command);

struct RunCommand {
  MixArguments mix;
  std::vector<std::string> sweeps;      ///< As typed.
  std::vector<std::string> strategies;  ///< Empty for all.
  frontend::RunOptions options;
};

ExitCode execute(const RunCommand& command);

/// What is empty was not given.
struct ExportCommand {
  MixArguments mix;
  std::filesystem::path folder;
  std::string name;
  std::string strategy;
  frontend::RunOptions options;
};

ExitCode execute(const ExportCommand& command);

struct ShowCommand {
  std::filesystem::path folder;
  std::vector<std::string> tables;  ///< Empty for all.
  std::string cache = "both";
};

ExitCode execute(const ShowCommand& command);

struct ReportCommand {
  std::filesystem::path folder;
  std::filesystem::path output = "report.html";
};

ExitCode execute(const ReportCommand& command);

struct TraceCommand {
  std::filesystem::path folder;
  std::vector<std::string> names;  ///< Each is MIX or MIX/STRATEGY. Empty for all.
  std::filesystem::path output = "trace.json";
};

ExitCode execute(const TraceCommand& command);

struct CompareCommand {
  std::filesystem::path old_folder;
  std::filesystem::path new_folder;
  ChangeRules rules;
};

ExitCode execute(const CompareCommand& command);

}  // namespace fatkernel::cli
