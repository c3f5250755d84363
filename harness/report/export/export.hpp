// A plan as source code that needs only the CUDA runtime. docs/export.md describes what it writes.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "harness/import/mix_file/mix_file.hpp"
#include "harness/model/plan.hpp"
#include "harness/splice/program.hpp"
#include "harness/store/files.hpp"

namespace fatkernel {

struct ExportRequest {
  const MixFile& file;
  const PtxProgram& program;
  const DeviceSpec& device;
  const Plan& plan;      ///< It must have passed `check_plan`.
  std::string name;      ///< Of the files and the namespace. It is made an identifier if it is not.
  std::string strategy;  ///< That the plan came from.
  /// One sentence on how the plan was chosen: its measured time, or that it is only modelled.
  std::string provenance;
};

/// Its paths are relative to the folder that the files go in.
struct Exported {
  std::vector<File> sources;  ///< The header, the plan and the self-test.
  std::vector<File> data;     ///< The self-test's inputs that are too large to stand in it.
  /// For the terminal: how to build the self-test, and what is fixed and what is not.
  std::string summary;
};

/// Throws InputError for a plan that the runtime alone cannot run: one with SM partitions.
Exported export_plan(const ExportRequest& request);

/// Puts an export in a folder that may hold an earlier one, and files of the user's. Throws
/// InputError, and writes nothing, if that would replace a file that no export wrote.
void write_export(const std::filesystem::path& folder, Exported exported);

}  // namespace fatkernel
