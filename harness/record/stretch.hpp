// Turns the calls of a stretch into a Recording.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "harness/record/saved_memory.hpp"
#include "harness/record/stream_order.hpp"

namespace fatkernel::record {

/// Its functions throw InputError, as a phrase that starts with a verb. It is of no use after that.
class Stretch {
 public:
  /// Waits for the GPU's earlier work. The first two must outlive it.
  Stretch(AddressSpace& space, Gpu& gpu, void* context, std::size_t max_bytes);

  /// Before the call, which may then be committed if it succeeds.
  void prepare(const Work& work);
  void commit();

  StreamOrder& order() { return order_; }
  SavedMemory& memory() { return memory_; }
  /// After a wait that `order` found to be news. `call` is its name.
  void note_host_wait(const std::string& call);
  /// The host runs a function, for which the stream waits.
  void note_host_function();

  [[nodiscard]] std::size_t tasks() const { return recording_.tasks.size(); }
  [[nodiscard]] std::size_t launches() const { return launches_; }
  [[nodiscard]] bool has_host_wait() const { return has_host_wait_; }

  /// Without `keeps_tail`, the downloads and waits after the last other work are left out.
  Recording finish(bool keeps_tail) &&;

 private:
  struct Download {
    BufferId buffer;
    AddressRange range;
    TaskId task;
    std::size_t call = 0;
  };
  /// Its tasks' edges are among themselves, and count from its first.
  struct Pending {
    std::vector<RecordedTask> tasks{};
    std::vector<Download> downloads{};
    std::vector<const void*> events{};
    StreamKey stream{};
    bool is_graph = false, is_programmatic = false, waits_for_events = false, calls_host = false;
    bool blocks_host = false;
    bool has_waited = false;
  };

  std::size_t number_of(const std::shared_ptr<const KernelCode>& code);
  LaunchTask launch_of(const LaunchCall& call);
  const Mapping* mapping_of(const AddressRange& range);
  Address end_of_copy(const AddressRange& range, bool is_source, bool is_synchronous);
  void save_round_trips(const Work& work);
  void redirect_downloads();
  void add_tasks(const Operation& operation, bool is_synchronous);
  void append(Pending pending);

  AddressSpace& space_;
  Gpu& gpu_;
  void* context_;
  SavedMemory memory_;
  StreamOrder order_;
  Recording recording_;
  Pending pending_;
  std::vector<Download> under_way_;  // As far as the host knows.
  std::map<std::shared_ptr<const KernelCode>, std::size_t> kernels_;
  std::map<const ModuleCode*, std::size_t> modules_;
  std::vector<std::vector<TaskId>> call_ends_;  // Of each call that `order_` has.
  std::set<TaskId> plain_launches_;
  std::size_t launches_ = 0;
  bool has_host_wait_ = false;
};

}  // namespace fatkernel::record
