#include "harness/measure/suspect_outputs.hpp"

#include <algorithm>
#include <map>

#include <fmt/core.h>

namespace fatkernel {
namespace {

struct Output {
  Region region;
  Findings findings;
};

std::string warning_for(const Mix& mix, const Buffer& buffer, const std::vector<Output>& outputs) {
  const auto none = [&](bool Findings::* finding) {
    return std::ranges::none_of(outputs, [&](const Output& o) { return o.findings.*finding; });
  };
  const auto writer = [&](const Output& o) { return mix.tasks[o.region.last_writer].name; };
  const bool poisoned = buffer.init.kind == Init::Kind::poison;
  if (none(&Findings::changed)) {
    // A kernel may well only read a variable, or set it back to what it was.
    if (buffer.borrowed != nullptr) return "";
    return fmt::format("{} is untouched by task {}{}", buffer.name, writer(outputs.front()),
                       poisoned ? "" : "; if it is only read, list it under `reads`");
  }
  if (none(&Findings::not_zero) || none(&Findings::not_nan)) {
    return fmt::format("{} is all {} after task {}; are its inputs and symbols set?", buffer.name,
                       none(&Findings::not_zero) ? "zero" : "NaN", writer(outputs.front()));
  }
  const auto idle = std::ranges::find_if(outputs, [](auto& o) { return !o.findings.changed; });
  if (!poisoned || idle == outputs.end()) return "";
  return fmt::format("{}[{}] to [{}] are untouched by task {}", buffer.name,
                     idle->region.range.offset, idle->region.range.end() - 1, writer(*idle));
}

}  // namespace

std::vector<std::string> find_suspect_outputs(const MixMemory& memory, cudaStream_t stream) {
  const Mix& mix = memory.mix();
  std::vector<Region> written = regions(mix);
  std::erase_if(written, [&](const Region& region) {
    return !region.written() || mix.buffers[region.range.buffer].expect ||
           std::holds_alternative<Fill>(mix.tasks[region.last_writer].work);
  });
  std::vector<Segment> segments;
  segments.reserve(written.size());
  for (const Region& region : written) segments.push_back(memory.segment(region.range));
  const std::vector<Findings> findings = Segments(std::move(segments)).inspect(stream);

  std::map<BufferId, std::vector<Output>> outputs;
  for (std::size_t i = 0; i < written.size(); ++i) {
    outputs[written[i].range.buffer].push_back({written[i], findings[i]});
  }
  std::vector<std::string> warnings;
  for (const auto& [buffer, parts] : outputs) {
    std::string warning = warning_for(mix, mix.buffers[buffer], parts);
    if (!warning.empty()) warnings.push_back(std::move(warning));
  }
  return warnings;
}

}  // namespace fatkernel
