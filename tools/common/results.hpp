// A run from its start to its results folder.
#pragma once

#include <cstdio>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "harness/model/errors.hpp"
#include "harness/store/files.hpp"
#include "tools/common/run_options.hpp"

namespace fatkernel::frontend {

/// Opens the GPU and describes the run. Throws as `open_device` does.
RunContext open_run(const RunOptions& options);

/// If results will be written, adds a mix's plans, and the traces of its first cache state.
void attach_files(const RunOptions& options, const Mix& mix,
                  std::span<const Measurement> measurements, std::vector<File>& attached);

/// Prints `text` and then calls `write`. If either fails, the other still keeps what was measured.
/// If every row was skipped it writes nothing, so that earlier results stay. Returns the exit code
/// of the tables.
ExitCode conclude(const Tables& tables, std::FILE* screen, const std::string& text,
                  const std::function<void()>& write);

}  // namespace fatkernel::frontend
