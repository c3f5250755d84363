#include "harness/record/session.hpp"

#include <exception>
#include <utility>

#include <fmt/core.h>

#include "harness/support/arithmetic.hpp"
#include "harness/support/text.hpp"

namespace fatkernel::record {
namespace {

using Kind = Request::Kind;

/// Of a program's start.
constexpr std::size_t most_start_tasks = 2'000;
/// A larger one is not held in memory while a step is sought.
constexpr std::size_t most_held_bytes = 128 << 20;
/// Most of what a short step has to gain lies between its repeats.
constexpr std::size_t longest_short_step = 16, short_steps_tasks = 64;

std::string describe_contents(const Recording& recording) {
  std::size_t counts[3] = {};
  for (const RecordedTask& task : recording.tasks) ++counts[task.work.index()];
  std::size_t bytes = 0;
  for (const Memory& memory : recording.memory) bytes += memory.buffer.bytes();
  const std::string size = bytes < 10 << 20 ? fmt::format("{} KiB", divide_up(bytes, 1 << 10))
                                            : fmt::format("{} MiB", divide_up(bytes, 1 << 20));
  return fmt::format("{} of {}, {} and {}, with {} of memory",
                     counted(counts[0], "launch", "launches"),
                     counted(recording.kernels.size(), "kernel"),
                     counted(counts[1], "copy", "copies"), counted(counts[2], "memset"), size);
}

}  // namespace

Session::Session(Request request, std::filesystem::path folder, std::string program, Gpu& gpu)
    : request_(std::move(request)),
      folder_(std::move(folder)),
      program_(std::move(program)),
      gpu_(gpu) {
  guarded([&] { write_report(folder_, report_); });
}

bool Session::has_ranges() const {
  return request_.kind == Kind::nvtx_range || request_.kind == Kind::profiler_range;
}

Session::Interest Session::interest() const {
  if (is_done_) return Interest::none;
  if (stretch_) return Interest::order;
  const bool is_in_range = open_ranges_ > 0 && occurrences_ > request_.skip;
  return !has_ranges() || is_in_range ? Interest::work : Interest::resources;
}

void Session::guarded(const std::function<void()>& work) {
  try {
    if (!is_done_) work();
  } catch (const std::exception& error) {
    const bool is_input = dynamic_cast<const InputError*>(&error) != nullptr;
    const std::string message =
        fmt::format("the stretch {}{}", is_input ? "" : "could not be saved: ", error.what());
    const bool is_start = request_.kind == Kind::step && !loop_;
    if (!is_start || dynamic_cast<const TimeoutError*>(&error) != nullptr) return refuse(message);
    stretch_.reset();
    why_no_start_ = message;
  }
}

void Session::refuse(const std::string& message) {
  is_done_ = true;
  stretch_.reset();
  start_.reset();
  std::error_code ignored;
  if (has_saved_step_ && exists(folder_ / recording_name, ignored)) {
    report_.message += ". A longer loop came later, and is not recorded: " + message;
  } else {
    report_ = {Report::State::refused, message, report_.calls};
    std::filesystem::remove_all(folder_ / recording_name, ignored);
  }
  try {
    write_report(folder_, report_);
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): the program must go on.
  }
}

void Session::begin(const Call& call) {
  stretch_calls_ = 0;
  first_call_ = report_.calls;
  stretch_.emplace(space_, gpu_, call.context, request_.max_bytes);
}

void Session::choose_step(const Call& call) {
  const bool is_watching = report_.calls < StepFinder::most_calls;
  const std::optional<StepFinder::Loop> loop =
      steps_.add(call.signature, call.kind != Call::Kind::transfer);
  if (report_.calls == 0) first_thread_ = call.thread;
  has_threads_ = has_threads_ || call.thread != first_thread_;
  const auto has_enough_steps = [&] {
    if (stretch_calls_ % loop_->period != 0) return false;
    const std::size_t steps = stretch_calls_ / loop_->period;
    if (request_.count > 0) return steps >= request_.count;
    // One thread's wait does not end the others' step.
    return (stretch_->has_host_wait() && !has_threads_) || stretch_->tasks() >= short_steps_tasks ||
           stretch_->tasks() > steps * longest_short_step;
  };
  guarded([&] {
    if (!stretch_) return;
    const bool ends = loop_ ? !steps_.is_in_chosen_loop() || has_enough_steps()
                            : stretch_->tasks() >= most_start_tasks;
    if (loop && !loop_ && stretch_->memory().bytes() > most_held_bytes) {
      why_no_start_ = "the program ended before its step had run whole again; use --launches";
      stretch_.reset();
    } else if (ends || loop) {
      finish(false);
    }
  });
  guarded([&] {
    if (stretch_) return;
    if (loop) {
      loop_ = loop;
      begin(call);
    } else if (!is_watching) {
      end_program();
    } else if (call.kind != Call::Kind::transfer && !loop_ &&
               !std::exchange(has_tried_start_, true)) {
      begin(call);
    }
  });
}

bool Session::before(const Call& call, const std::function<Work()>& describe) {
  if (interest() < Interest::work) return false;
  if (request_.kind == Kind::step) choose_step(call);
  guarded([&] {
    const bool is_counted =
        (request_.kind == Kind::launches && call.kind != Call::Kind::transfer) ||
        (request_.kind == Kind::graph_launch && call.kind == Call::Kind::graph_launch);
    if (is_counted) ++occurrences_;
    if (!stretch_ && (has_ranges() || (is_counted && occurrences_ > request_.skip))) begin(call);
    if (stretch_) stretch_->prepare(describe());
  });
  ++report_.calls;
  ++stretch_calls_;
  return stretch_.has_value();
}

void Session::after(bool succeeded) {
  in_stretch([&](Stretch& stretch) {
    if (succeeded) stretch.commit();
    if (request_.kind == Kind::graph_launch ||
        (request_.kind == Kind::launches && occurrences_ >= request_.skip + request_.count)) {
      finish(false);
    }
  });
}

void Session::in_stretch(const std::function<void(Stretch&)>& use) {
  guarded([&] {
    if (stretch_) use(*stretch_);
  });
}

void Session::open_range() {
  if (open_ranges_++ == 0) ++occurrences_;
}

void Session::close_range() {
  if (open_ranges_ == 0) return;
  if (--open_ranges_ == 0) in_stretch([&](Stretch&) { finish(false); });
}

void Session::add_memory(const Mapping& mapping) {
  if (mapping.range.bytes() > 0) space_.add(mapping);
}

void Session::release_memory(const AddressRange& range) {
  in_stretch([&](Stretch& stretch) {
    for (const Mapping& mapping : space_.overlapping(range)) stretch.memory().release(mapping);
  });
  space_.remove(range);
}

void Session::share_memory(std::uintptr_t address) {
  const Mapping* const mapping = space_.holding(address);
  if (mapping == nullptr) return;
  const AddressRange range = mapping->range;
  release_memory(range);
  space_.add({range, Mapping::Kind::shared});
}

std::string Session::describe_stretch(bool is_program_end) const {
  const char* const cut = is_program_end ? ", which was still open at the end" : "";
  switch (request_.kind) {
    case Kind::nvtx_range:
      return fmt::format("occurrence {} of the NVTX range \"{}\"{}", occurrences_, request_.range,
                         cut);
    case Kind::profiler_range:
      return fmt::format("range {} from cudaProfilerStart to cudaProfilerStop{}", occurrences_,
                         cut);
    case Kind::launches:
      return fmt::format("launches {} to {}", request_.skip + 1, occurrences_);
    case Kind::graph_launch:
      return fmt::format("graph launch {}", occurrences_);
    case Kind::step:
      break;
  }
  if (!loop_) return "the work from the first launch on, since no step was seen to repeat";
  const std::size_t period = loop_->period;
  const std::size_t first = ((first_call_ - loop_->start) / period) + 1;
  const std::size_t last = first + (stretch_calls_ / period) - 1;
  const std::string repeats = first == last ? fmt::format("repeat {}", first)
                                            : fmt::format("repeats {} to {}", first, last);
  return fmt::format("{}{} of a step of {}, after a warm-up of {}", repeats,
                     stretch_calls_ % period == 0 ? "" : ", and a part of the next,",
                     counted(period, "call"), counted(first_call_, "call"));
}

void Session::finish(bool is_program_end) {
  const bool is_start = request_.kind == Kind::step && !loop_;
  if (stretch_->launches() == 0 || (loop_ && stretch_calls_ < loop_->period))
    return stretch_.reset();
  const bool keeps_tail =
      !is_start && request_.kind != Kind::launches && (!is_program_end || loop_);
  const bool is_held = is_start && stretch_->memory().bytes() <= most_held_bytes;
  Recording recording = std::move(*stretch_).finish(keeps_tail);
  stretch_.reset();
  recording.program = program_;
  recording.stretch = describe_stretch(is_program_end);
  if (is_held) {
    start_ = std::move(recording);
    return;
  }
  start_.reset();
  save(std::move(recording));
  has_saved_step_ = !is_start;
  is_done_ = is_done_ || request_.kind != Kind::step;
}

/// An earlier recording stays whole until this one is.
void Session::save(Recording recording) {
  namespace fs = std::filesystem;
  try {
    const fs::path draft = folder_ / "draft";
    write_recording(draft, recording);
    write_report(folder_, {});
    fs::remove_all(folder_ / recording_name);
    fs::rename(draft, folder_ / recording_name);
    report_ = {Report::State::recorded,
               fmt::format("{}: {}", recording.stretch, describe_contents(recording)),
               report_.calls};
    write_report(folder_, report_);
  } catch (const std::exception& error) {
    refuse(error.what());
  }
}

void Session::end_context() {
  in_stretch([&](Stretch&) { finish(true); });
}

std::string Session::why_missed() const {
  const auto too_few = [&](const std::string& what) {
    return occurrences_ == 0 ? fmt::format("the program had no {}", what)
                             : fmt::format("the program had only {} {}, and --skip is {}",
                                           occurrences_, what, request_.skip);
  };
  if (request_.kind == Kind::graph_launch) return too_few("graph launches");
  if (!has_ranges()) return why_no_start_.empty() ? too_few("kernel launches") : why_no_start_;
  const std::string ranges = request_.kind == Kind::nvtx_range
                                 ? fmt::format("NVTX ranges named \"{}\"", request_.range)
                                 : "calls of cudaProfilerStart";
  if (occurrences_ <= request_.skip) return too_few(ranges);
  return fmt::format(
      "the program launched no kernel in its {}; a launch that is captured runs only with its "
      "graph",
      ranges);
}

void Session::end_program() {
  end_context();
  if (is_done_) return;
  if (start_) save(*std::exchange(start_, std::nullopt));
  if (report_.state == Report::State::watching)
    report_ = {Report::State::missed, why_missed(), report_.calls};
  guarded([&] { write_report(folder_, report_); });
  is_done_ = true;
}

}  // namespace fatkernel::record
