// What the user of an export sees: the fields of Arguments, and the symbols' accessors.
#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "harness/import/mix_file/mix_file.hpp"
#include "harness/report/export/export.hpp"
#include "harness/store/files.hpp"

namespace fatkernel::exporting {

struct ScalarField {
  std::string name;
  const Entry& entry;
  Scalar scalar{};
};

struct Interface {
  std::string name;  ///< Of the namespace and the files.
  std::vector<std::string>
      buffers;  ///< For each buffer of the mix, its field or its symbol's name.
  std::vector<ScalarField> scalars;
  std::vector<std::string> symbols;
  /// The buffers that stand for __device__ variables, and so have no field.
  std::map<BufferId, std::size_t> symbol_of;
};

/// It points into `file`.
Interface interface_of(const MixFile& file, const std::string& name);

/// For each buffer, whether any task names it. The others may be null.
std::vector<bool> used_buffers(const Mix& mix);

/// A __device__ variable has one. A __constant__ one has not, except in a recording.
bool has_getter(const Symbol& symbol);

/// The plan and the serial launches as Executables, and Arguments' fields. Throws InputError if the
/// symbols' values are too large to embed.
std::string define_tables(const ExportRequest& request, const Interface& interface);

/// The text of NAME_test.cu. Adds a file for each buffer whose data is too large to stand in it.
std::string self_test(const MixFile& file, const Interface& interface,
                      std::vector<File>& data_files);

/// The PTX to embed, for GPUs that cannot run the machine code. The driver takes no --fmad option.
/// So where these options keep ptxas from contracting a multiply and an add, each such instruction
/// gets an explicit rounding mode, which forbids that too.
std::string portable_ptx(const std::string& ptx, std::span<const std::string> ptxas_options);

}  // namespace fatkernel::exporting
