// The order that streams, events and the host's waits put a program's calls in.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "harness/record/calls.hpp"

namespace fatkernel::record {

/// Calls are numbered from 0 as they are added. What came before the first has ended.
class StreamOrder {
 public:
  struct Placed {
    std::size_t stream = 0;            ///< Numbered from 0, in order of first work.
    std::vector<std::size_t> after{};  ///< The calls that it waits for, less those implied.
  };

  Placed add(const StreamKey& stream);

  /// A null stream stands for all of them, and a null event for all their work so far.
  void record_event(const void* event, const StreamKey* stream);
  void wait_for_event(const StreamKey& stream, const void* event);

  /// Each says whether the host learned of the end of a call that it did not know of.
  bool host_waits(const StreamKey* stream);
  bool host_waits_for_event(const void* event);

  [[nodiscard]] bool has_ended(std::size_t call) const;

 private:
  /// By a stream's id, its latest call.
  using Clock = std::map<std::uint64_t, std::size_t>;

  struct Stream {
    StreamKey::Kind kind = StreamKey::Kind::non_blocking;
    Clock awaited{};  // By its next call.
  };
  struct Call {
    std::uint64_t stream;
    Clock before;
  };

  [[nodiscard]] Clock awaited_by(const StreamKey* stream) const;
  bool learn(const Clock& ended);

  std::map<std::uint64_t, Stream> streams_;
  std::map<std::uint64_t, std::size_t> numbers_;
  std::map<const void*, Clock> events_;
  std::vector<Call> calls_;
  Clock ended_;
};

}  // namespace fatkernel::record
