// The memory that a stretch can reach, as it was before and after. An allocation is saved when the
// first pointer to it is seen, in a call or in saved memory, since until then the stretch cannot
// have changed it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/record/address_space.hpp"

namespace fatkernel::record {

/// Its functions throw InputError, as a phrase that starts with a verb.
class SavedMemory {
 public:
  /// The first two must outlive it.
  SavedMemory(AddressSpace& space, Gpu& gpu, std::size_t max_bytes)
      : space_(space), gpu_(gpu), max_bytes_(max_bytes) {}

  /// Saves the mapping, unless it is saved, and all that it points to. `name` is for a buffer that
  /// has none yet.
  Address save(const Mapping& mapping, std::uintptr_t address, const std::string& name = {});
  void save_variable(const ModuleCode::Variable& variable, std::size_t module);
  [[nodiscard]] bool has(const Mapping& mapping) const { return ids_.contains(mapping.id); }
  /// Takes in the chunks that were mapped beside saved ones.
  void save_new_chunks();

  /// The host's side of a copy.
  BufferId add_upload(const AddressRange& from, Space space);
  BufferId add_download(std::size_t bytes, Space space);
  void set_downloaded(BufferId id, std::uintptr_t from);
  /// Leaves it empty.
  void discard(BufferId id);

  /// The host may now use the pinned and managed memory that kernels use, so that is saved as the
  /// GPU left it.
  void hand_to_host();
  /// Copies that do what the host has done to that memory since.
  std::vector<CopyTask> take_from_host();

  /// Saves what a mapping holds at the end of its life. It waits for the GPU.
  void release(const Mapping& mapping);
  /// Does that for all the rest.
  std::vector<Memory> finish() &&;

  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  struct Live {
    Mapping mapping;
    std::shared_ptr<const Bytes> handed_over{};
  };

  void count(std::size_t bytes);
  [[nodiscard]] std::shared_ptr<const Bytes> read(const AddressRange& range) const;
  BufferId add(const Mapping& mapping);
  void join_neighbours(BufferId id, const Mapping& mapping);
  /// Finds the pointers in the buffers that are added, until that adds no more.
  void follow_pointers();
  [[nodiscard]] Init final_contents(const Init& first, std::shared_ptr<const Bytes> data) const;
  void set_expect(BufferId id, const Live& live);

  AddressSpace& space_;
  Gpu& gpu_;
  std::size_t max_bytes_;
  std::size_t bytes_ = 0;
  std::size_t handed_over_bytes_ = 0;
  std::vector<Memory> memory_;
  std::size_t followed_ = 0;               // The first so many of those have their pointers.
  std::map<std::uint64_t, BufferId> ids_;  // By the mappings' ids.
  std::map<BufferId, Live> live_;
  AddressSpace released_;  // Kernels may have stored pointers to those.
  std::map<std::uint64_t, BufferId> released_ids_;
};

/// The C++ identifier that a mangled name ends in, without its template arguments.
std::string short_name(const std::string& symbol);

}  // namespace fatkernel::record
