// Stored traces in the Chrome trace format, which Perfetto opens. docs/commands.md describes it.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "harness/report/stored_trace.hpp"

namespace fatkernel {

class ChromeTrace {
 public:
  explicit ChromeTrace(const RunContext& context);

  /// Adds a process. Throws InputError if the file would be over 1 GiB.
  void add(const Row& row, const StoredTrace& stored);

  [[nodiscard]] std::size_t slice_count() const { return slice_count_; }
  [[nodiscard]] std::string finish() &&;

 private:
  struct Slice;
  void add_sms(const StoredTrace& stored);
  void add_steps(const Timeline& timeline);
  template <class Describe>
  void add_tracks(const std::string& name, std::vector<Slice> slices, Describe describe);
  void add_metadata(const char* name, std::size_t thread, const std::string& arguments);

  std::string text_;
  std::size_t process_ = 0;
  std::size_t last_id_ = 0;  // Viewers take an id to be one thread or process in the whole file.
  std::size_t slice_count_ = 0;
};

/// What a row's process shows: "blocks", "merged stretches", "steps" or two of them.
std::string contents_of(const StoredTrace& stored);

}  // namespace fatkernel
