#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "bench/graphs/graph_row.hpp"
#include "examples/graphs/program.hpp"
#include "harness/model/device_spec.hpp"
#include "harness/model/errors.hpp"

namespace fatkernel::bench {

struct TrialOutput {
  std::function<void(const GraphRow&)> row;        ///< Each time that more of it is known.
  std::function<void(const std::string&)> report;  ///< Accounts, tables and errors, for people.
  std::filesystem::path compare_folder;            ///< Empty to leave `compare` out.
};

/// Optimizes a program's graph in three ways, verifies each result, and times them in turns with
/// the original. A graph with allocation or conditional nodes is neither tuned nor compared. If the
/// program's arguments change, `update` is verified and timed too. A way that fails is reported and
/// left out. Returns the highest of their exit codes.
ExitCode run_trial(const std::string& name, const examples::Program& program,
                   const DeviceSpec& device, const TrialOutput& output);

}  // namespace fatkernel::bench
