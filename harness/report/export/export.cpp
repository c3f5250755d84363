#include "harness/report/export/export.hpp"

#include <algorithm>
#include <cstddef>
#include <string_view>

#include <fmt/core.h>

#include "harness/model/errors.hpp"
#include "harness/report/export/interface.hpp"
#include "harness/report/export/text.hpp"

namespace fatkernel {
namespace exporting {
namespace {

constexpr std::string_view header_template =
#include "harness/report/export/templates/plan.hpp.in.inc"
    ;
constexpr std::string_view source_template =
#include "harness/report/export/templates/plan.cu.in.inc"
    ;
constexpr std::string_view runtime_files[] = {
#include "include/fatkernel/detail/outside_capture.hpp.inc"
    ,
#include "harness/model/executable.hpp.inc"
    ,
#include "harness/runtime/runtime.hpp.inc"
    ,
#include "harness/runtime/runtime.cpp.inc"
};

/// The library's own runtime. It stands in the export's namespace, so it must include nothing.
std::string runtime_source() {
  std::string text;
  for (const std::string_view file : runtime_files) {
    text.append(file.substr(file.find("namespace fatkernel"))) += '\n';
  }
  return text;
}

/// Past this, nvcc takes minutes and gigabytes over the tables.
constexpr std::size_t most_tasks = 100'000;

void require_exportable(const Mix& mix, const Plan& plan) {
  if (!plan.partition_sms.empty()) {
    throw InputError(
        "a plan with SM partitions cannot be exported, because they need the CUDA driver's own "
        "interface; choose another strategy");
  }
  if (mix.tasks.size() > most_tasks) {
    throw InputError(fmt::format("an export holds at most {} tasks, and this mix has {}",
                                 most_tasks, mix.tasks.size()));
  }
  if (const auto call = std::ranges::find_if(mix.tasks, &Task::is<LibraryCall>);
      call != mix.tasks.end()) {
    throw InputError(fmt::format("task {}: a library call cannot be exported", call->name));
  }
}

std::string describe_plan(const ExportRequest& request) {
  return fmt::format("the `{}` plan ({}) for {}", request.strategy, request.plan.summary,
                     request.file.path.filename().string());
}

std::string header(const ExportRequest& request, const Interface& interface) {
  const std::string origin =
      fmt::format("This is {}. {}", describe_plan(request), request.provenance);
  const std::string tuning = fmt::format(
      "The plan was made for this GPU: {}, compute capability {}.{}. On another of a later "
      "capability the driver compiles the embedded PTX, and the plan may not be the fastest.",
      request.device.name, request.device.compute_capability / 10,
      request.device.compute_capability % 10);
  return fill_in(header_template, {{"name", interface.name},
                                   {"origin", comment("//", origin)},
                                   {"tuning", comment("//", tuning)},
                                   {"includes", include_types(request.file, interface)},
                                   {"fields", declare_fields(request.file, interface)},
                                   {"accessors", declare_accessors(request.file, interface)}});
}

std::string source(const ExportRequest& request, const Interface& interface) {
  return fill_in(source_template, {{"name", interface.name},
                                   {"runtime", runtime_source()},
                                   {"tables", define_tables(request, interface)},
                                   {"accessors", define_accessors(request.file, interface)}});
}

std::string summary(const ExportRequest& request, const Interface& interface) {
  return fmt::format(
      "{0}.hpp declares {0}::Plan. To check and time it, in that folder:\n"
      "  nvcc {0}.cu {0}_test.cu -o {0}_test && ./{0}_test\n"
      "Yours to choose at run time: pointers, scalars, symbols and the stream.\n"
      "Fixed: grids, blocks, shared sizes, buffer sizes, offsets and the values of fills, and so\n"
      "the scalars that the header marks as fixed. The plan was made for this GPU: {1}.\n",
      interface.name, request.device.name);
}

}  // namespace
}  // namespace exporting

Exported export_plan(const ExportRequest& request) {
  using namespace exporting;
  require_exportable(request.file.mix, request.plan);
  const Interface interface = interface_of(request.file, request.name);
  Exported exported{{}, {}, summary(request, interface)};
  exported.sources.push_back({fmt::format("{}.hpp", interface.name), header(request, interface)});
  exported.sources.push_back({fmt::format("{}.cu", interface.name), source(request, interface)});
  exported.sources.push_back({fmt::format("{}_test.cu", interface.name),
                              self_test(request.file, interface, exported.data)});
  return exported;
}

}  // namespace fatkernel
