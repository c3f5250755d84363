// What the user of an export sees: the fields of Arguments, and the symbols' accessors.
#pragma once

#include <cstddef>
#include <map>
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

/// A __device__ variable has one, and a __constant__ one does not.
bool has_getter(const MixFile& file, const Symbol& symbol);

/// The `#include` lines for the 16-bit floats that the interface names.
std::string include_types(const MixFile& file, const Interface& interface);
std::string declare_fields(const MixFile& file, const Interface& interface);
std::string declare_accessors(const MixFile& file, const Interface& interface);
std::string define_accessors(const MixFile& file, const Interface& interface);

/// The plan and the serial launches as Executables, and Arguments' fields. Throws InputError if the
/// symbols' values are too large to embed.
std::string define_tables(const ExportRequest& request, const Interface& interface);

/// The text of NAME_test.cu. Adds a file for each buffer whose data is too large to stand in it.
std::string self_test(const MixFile& file, const Interface& interface,
                      std::vector<File>& data_files);

}  // namespace fatkernel::exporting
