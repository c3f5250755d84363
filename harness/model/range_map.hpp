#pragma once

#include <cstddef>
#include <iterator>
#include <map>
#include <vector>

#include "harness/model/mix.hpp"

namespace fatkernel {

/// Gives every element of a mix's buffers a value, stored once for each run of like elements.
template <class Value>
class RangeMap {
 public:
  /// Each key is the offset at which a piece begins. A last key marks the buffer's end.
  using Pieces = std::map<std::size_t, Value>;

  RangeMap(const Mix& mix, const Value& initial) {
    for (const Buffer& buffer : mix.buffers) {
      buffers_.push_back({{0, initial}, {buffer.size, initial}});
    }
  }

  /// For buffers of unknown sizes.
  RangeMap(std::size_t buffers, const Value& initial)
      : buffers_(buffers, {{0, initial}, {~std::size_t{0}, initial}}) {}

  /// Calls `visit(value)` for each piece of `range`, first cutting pieces at its ends.
  template <class Visit>
  void update(const Range& range, Visit visit) {
    const auto last = cut(range.buffer, range.end());
    for (auto piece = cut(range.buffer, range.offset); piece != last; ++piece) visit(piece->second);
  }

  /// The same without cutting, so a piece may reach beyond `range`.
  template <class Visit>
  void look_at(const Range& range, Visit visit) const {
    if (range.size == 0) return;
    const Pieces& pieces = buffers_[range.buffer];
    auto piece = std::prev(pieces.upper_bound(range.offset));
    for (; piece->first < range.end(); ++piece) visit(piece->second);
  }

  /// Makes `range` one piece.
  void assign(const Range& range, const Value& value) {
    if (range.size == 0) return;
    const auto last = cut(range.buffer, range.end());
    const auto first = cut(range.buffer, range.offset);
    buffers_[range.buffer].erase(std::next(first), last);
    first->second = value;
  }

  [[nodiscard]] const Pieces& pieces(BufferId buffer) const { return buffers_[buffer]; }

 private:
  Pieces::iterator cut(BufferId buffer, std::size_t offset) {
    Pieces& pieces = buffers_[buffer];
    return pieces.try_emplace(offset, std::prev(pieces.upper_bound(offset))->second).first;
  }

  std::vector<Pieces> buffers_;
};

}  // namespace fatkernel
