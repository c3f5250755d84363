// Watches one process's calls, chooses the stretch, and leaves its recording in a folder.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <thread>

#include "harness/record/request.hpp"
#include "harness/record/step_finder.hpp"
#include "harness/record/stretch.hpp"

namespace fatkernel::record {

/// What is cheap to know of a call that queues work.
struct Call {
  enum class Kind : std::uint8_t { launch, graph_launch, transfer };
  Kind kind = Kind::launch;
  std::uint64_t signature = 0;  ///< The same in each repeat of a step.
  void* context = nullptr;
  std::thread::id thread{};
};

/// One thread at a time may use it. A stretch that cannot be recorded ends up in the report, and
/// throws nothing.
class Session {
 public:
  /// The calls that it needs to be told of. Each includes those before it.
  enum class Interest : std::uint8_t {
    none,
    resources,  ///< Memory, modules, graphs and ranges.
    work,
    order,  ///< Events and waits.
  };

  /// `gpu` must outlive it.
  Session(Request request, std::filesystem::path folder, std::string program, Gpu& gpu);

  [[nodiscard]] Interest interest() const;
  [[nodiscard]] const Request& request() const { return request_; }

  /// Whether the call is in a stretch. If so, `after` must come next.
  bool before(const Call& call, const std::function<Work()>& describe);
  void after(bool succeeded);

  /// Of the kind and name that were asked for. They may nest.
  void open_range();
  void close_range();

  /// Calls `use` if a stretch is being recorded.
  void in_stretch(const std::function<void(Stretch&)>& use);

  void add_memory(const Mapping& mapping);
  /// Before the mappings that overlap the range go.
  void release_memory(const AddressRange& range);
  void share_memory(std::uintptr_t address);

  /// The work of a context is at its end, though the program may go on to make another.
  void end_context();
  void end_program();
  void refuse(const std::string& message);

 private:
  [[nodiscard]] bool has_ranges() const;
  void choose_step(const Call& call);
  void begin(const Call& call);
  [[nodiscard]] std::string describe_stretch(bool is_program_end) const;
  void finish(bool is_program_end);
  void save(Recording recording);
  void guarded(const std::function<void()>& work);
  [[nodiscard]] std::string why_missed() const;

  Request request_;
  std::filesystem::path folder_;
  std::string program_;
  Gpu& gpu_;
  AddressSpace space_;
  StepFinder steps_;
  Report report_;
  bool is_done_ = false;
  std::optional<Stretch> stretch_;
  std::size_t stretch_calls_ = 0;
  std::size_t occurrences_ = 0;  // Of what the request passes over.
  std::size_t open_ranges_ = 0;

  // With no stretch named, the program's start is recorded in case no step repeats.
  std::optional<StepFinder::Loop> loop_;  // Of the stretch, unless that is the start.
  std::size_t first_call_ = 0;
  bool has_tried_start_ = false;
  bool has_saved_step_ = false;
  std::thread::id first_thread_;
  bool has_threads_ = false;
  std::optional<Recording> start_;
  std::string why_no_start_;
};

}  // namespace fatkernel::record
