#include "harness/record/stream_order.hpp"

#include <algorithm>
#include <utility>

namespace fatkernel::record {
namespace {

/// Returns whether that changed `clock`.
template <class Clock>
bool advance(Clock& clock, const Clock& other) {
  bool changed = false;
  for (const auto& [stream, call] : other) {
    const auto [known, is_new] = clock.try_emplace(stream, call);
    changed = changed || is_new || known->second < call;
    known->second = std::max(known->second, call);
  }
  return changed;
}

}  // namespace

StreamOrder::Clock StreamOrder::awaited_by(const StreamKey* stream) const {
  using enum StreamKey::Kind;
  Clock awaited;
  for (const auto& [id, other] : streams_) {
    const bool is_ordered = stream == nullptr || id == stream->id ||
                            (stream->kind == legacy && other.kind == blocking) ||
                            (stream->kind == blocking && other.kind == legacy);
    if (is_ordered) advance(awaited, other.awaited);
  }
  return awaited;
}

StreamOrder::Placed StreamOrder::add(const StreamKey& stream) {
  Clock awaited = awaited_by(&stream);
  advance(awaited, ended_);
  Clock before;
  for (const auto& [id, call] : awaited) advance(before, calls_[call].before);
  Placed placed{numbers_.try_emplace(stream.id, numbers_.size()).first->second};
  for (const auto& [id, call] : awaited) {
    const auto implied = before.find(id);
    if (id == stream.id || implied == before.end() || implied->second < call)
      placed.after.push_back(call);
  }
  std::ranges::sort(placed.after);
  advance(before, awaited);
  streams_[stream.id] = {stream.kind, {{stream.id, calls_.size()}}};
  calls_.push_back({stream.id, std::move(before)});
  return placed;
}

void StreamOrder::record_event(const void* event, const StreamKey* stream) {
  events_[event] = awaited_by(stream);
  // Even an event in the default stream stands between the work of the blocking ones.
  if (stream != nullptr) streams_[stream->id] = {stream->kind, events_[event]};
}

void StreamOrder::wait_for_event(const StreamKey& stream, const void* event) {
  const Clock awaited = event != nullptr ? events_[event] : awaited_by(nullptr);
  streams_[stream.id].kind = stream.kind;
  advance(streams_[stream.id].awaited, awaited);
}

bool StreamOrder::learn(const Clock& ended) {
  bool is_news = advance(ended_, ended);
  for (const auto& [id, call] : ended) is_news = advance(ended_, calls_[call].before) || is_news;
  return is_news;
}

bool StreamOrder::host_waits(const StreamKey* stream) {
  // Waiting for a blocking stream puts nothing in it, and so does not draw in the default stream.
  if (stream == nullptr || stream->kind == StreamKey::Kind::legacy)
    return learn(awaited_by(stream));
  const auto known = streams_.find(stream->id);
  return known != streams_.end() && learn(known->second.awaited);
}

bool StreamOrder::host_waits_for_event(const void* event) { return learn(events_[event]); }

bool StreamOrder::has_ended(std::size_t call) const {
  const auto latest = ended_.find(calls_[call].stream);
  return latest != ended_.end() && latest->second >= call;
}

}  // namespace fatkernel::record
