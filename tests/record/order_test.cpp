#include <random>
#include <set>

#include <gmock/gmock.h>

#include "harness/record/step_finder.hpp"
#include "harness/record/stream_order.hpp"

namespace fatkernel::record {
namespace {

/// The last loop that is chosen, and the call at which it is.
std::optional<std::pair<StepFinder::Loop, std::size_t>> last_choice(const std::string& calls) {
  StepFinder finder;
  std::optional<std::pair<StepFinder::Loop, std::size_t>> last;
  for (std::size_t i = 0; i < calls.size(); ++i) {
    if (const auto loop = finder.add(calls[i], calls[i] != '.')) last = {*loop, i};
  }
  return last;
}

std::size_t last_period(const std::string& calls) {
  const auto last = last_choice(calls);
  return last ? last->first.period : 0;
}

std::string times(std::size_t count, const std::string& text) {
  std::string all;
  for (std::size_t i = 0; i < count; ++i) all += text;
  return all;
}

TEST(StepFinder, PrefersAModelsStepToItsLayersAndTheMainLoopToAWarmUp) {
  const std::string step = "e" + times(12, "abc") + "l" + times(12, "wxyz") + "o";
  EXPECT_EQ(last_period("init" + times(3, step)), step.size());
  EXPECT_EQ(last_period(times(30, "w") + times(30, "abc")), 3);
  EXPECT_EQ(last_period(times(100, "abc") + times(120, "z")), 3);
}

TEST(StepFinder, ChoosesNoLoopOfCopiesAndNoneThatIsASmallPartOfTheProgram) {
  EXPECT_EQ(last_period("a" + times(100, ".")), 0);
  EXPECT_EQ(last_period("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOP" + times(14, "0")), 0);
}

TEST(StepFinder, FindsARandomStepAtTheStartOfARepeat) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    const auto draw = [&](std::size_t count, char first) {
      std::string text;
      while (text.size() < count) text += static_cast<char>(first + (random() % 20));
      return text;
    };
    const std::string warm_up = draw(random() % 50, 'A'), step = draw(random() % 300, 'a') + '!';
    const auto last = last_choice(warm_up + times(100, step));
    if (!last) FAIL() << seed;
    EXPECT_EQ(last->first.period, step.size()) << seed;
    EXPECT_EQ((last->second - warm_up.size()) % step.size(), 0) << seed;
    EXPECT_GE(last->second, warm_up.size() + (2 * step.size())) << seed;
  }
}

/// The rules of CUDA's guide, kept as the set of all the calls that each thing comes after.
TEST(StreamOrder, ImpliesJustTheOrderOfRandomStreamsEventsAndWaits) {
  using enum StreamKey::Kind;
  using Calls = std::set<std::size_t>;
  const std::vector<StreamKey> streams = {
      {0, legacy}, {1, blocking}, {2, blocking}, {3, non_blocking}, {4, non_blocking}};
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    StreamOrder order;
    std::vector<Calls> of_stream(streams.size()), of_event(3), found;
    Calls of_host;
    const auto join = [](Calls& into, const Calls& from) { into.insert(from.begin(), from.end()); };
    const auto catch_up = [&](const StreamKey& own) -> Calls& {
      for (const StreamKey& other : streams) {
        if (own.kind != non_blocking && other.kind != non_blocking && own.kind != other.kind)
          join(of_stream[own.id], of_stream[other.id]);
      }
      return of_stream[own.id];
    };
    for (int turn = 0; turn < 80; ++turn) {
      const StreamKey& stream = streams[random() % streams.size()];
      Calls& event = of_event[random() % of_event.size()];
      const unsigned what = random() % 12;
      if (what < 2) {
        order.record_event(&event, &stream);
        event = catch_up(stream);
      } else if (what < 4) {
        order.wait_for_event(stream, &event);
        join(of_stream[stream.id], event);
      } else if (what == 4 && stream.kind != legacy) {
        order.host_waits(&stream);
        join(of_host, of_stream[stream.id]);
      } else if (what == 5) {
        order.host_waits_for_event(&event);
        join(of_host, event);
      } else {
        Calls& wanted = catch_up(stream);
        join(wanted, of_host);
        Calls implied;
        for (const std::size_t earlier : order.add(stream).after) {
          implied.insert(earlier);
          join(implied, found[earlier]);
        }
        ASSERT_EQ(implied, wanted) << "seed " << seed << ", turn " << turn;
        wanted.insert(found.size());
        found.push_back(implied);
      }
    }
  }
}

}  // namespace
}  // namespace fatkernel::record
