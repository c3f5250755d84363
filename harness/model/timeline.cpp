#include "harness/model/timeline.hpp"

#include <algorithm>
#include <array>

namespace fatkernel {

const char* name_of(Activity activity) {
  constexpr std::array names = {"kernel", "upload", "download", "local_copy", "library_call"};
  return names[static_cast<std::size_t>(activity)];
}

Activity activity_of(const Mix& mix, const Task& task) {
  if (!task.is_copy()) return task.launch() != nullptr ? Activity::kernel : Activity::library_call;
  const bool from_device = mix.buffers[task.operands[0].range.buffer].space == Space::device;
  const bool to_device = mix.buffers[task.operands[1].range.buffer].space == Space::device;
  if (from_device == to_device) return Activity::local_copy;
  return to_device ? Activity::upload : Activity::download;
}

void infer_copy_starts(Timeline& timeline) {
  for (const Activity direction : {Activity::upload, Activity::download}) {
    std::vector<StepSpan*> copies;
    for (StepSpan& span : timeline) {
      if (span.activity == direction) copies.push_back(&span);
    }
    std::ranges::stable_sort(copies, {}, &StepSpan::end_ns);
    std::uint64_t link_free_ns = 0;
    for (StepSpan* copy : copies) {
      copy->start_ns = std::max(copy->ready_ns, link_free_ns);
      link_free_ns = copy->end_ns;
    }
  }
}

}  // namespace fatkernel
