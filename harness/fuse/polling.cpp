#include "harness/fuse/polling.hpp"

#include <algorithm>
#include <iterator>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "harness/fuse/flow_graph.hpp"
#include "harness/fuse/operands.hpp"
#include "harness/model/characters.hpp"

namespace fatkernel::ptx {
namespace {

using Places = std::set<std::string_view>;

/// Values also pass through a call's parameters, and through shared and local memory, each of which
/// counts as one place. Empty for any other statement.
std::string_view private_place(const Statement& statement) {
  const auto address = std::ranges::find_if(statement.operands, is_address);
  if (address == statement.operands.end()) return "";
  if (statement.has("shared")) return "shared memory";
  if (statement.has("local")) return "local memory";
  return statement.has("param") || statement.has("const") ? address_in(*address).base : "";
}

Names inputs_of(const Statement& statement) {
  Names names = sources(statement);
  const std::string_view place = private_place(statement);
  if (statement.is("st")) {
    std::erase(names, place);
  } else if (!place.empty()) {
    names.push_back(place);
  }
  return names;
}

Names outputs_of(const Statement& statement) {
  Names names = destinations(statement);
  if (!statement.is("ld") && !private_place(statement).empty()) {
    names.push_back(private_place(statement));
  }
  return names;
}

bool has_any(const Names& names, const Places& places) {
  return std::ranges::any_of(names, [&](std::string_view name) { return places.contains(name); });
}

bool reads_global(const Statement& statement) {
  return (statement.is("ld") || statement.is("ldu") || statement.is("atom") ||
          statement.is("suld")) &&
         statement.operands.size() > 1 && private_place(statement).empty();
}

/// Whether it is written so as to see what others write meanwhile.
bool observes(const Statement& statement) {
  constexpr std::string_view marks[] = {"volatile", "acquire", "relaxed", "cv", "cg"};
  return reads_global(statement) &&
         (statement.is("atom") ||
          std::ranges::any_of(marks, [&](std::string_view mark) { return statement.has(mark); }));
}

/// Whether it lets an ordinary load see that too, or gives others the time to write.
bool refreshes(const Statement& statement) {
  return statement.is("membar") || statement.is("fence") || statement.is("nanosleep");
}

/// What a call may do.
struct Helpers {
  bool read = false;
  bool observe = false;
  bool refresh = false;
};

class LoopAnalysis {
 public:
  LoopAnalysis(const Function& function, const FlowGraph& graph, std::span<const std::size_t> loop,
               const Places& zeros)
      : body_(function.body), graph_(graph), loop_(loop), zeros_(zeros) {
    for (const std::size_t at : loop) {
      const bool is_constant = sources(body_[at]).empty() || body_[at].is("cvta");
      if (!is_constant) add(outputs_of(body_[at]), changing_);
    }
    find_advancing();
  }

  [[nodiscard]] bool waits(const Helpers& helpers) const {
    const bool is_refreshed = any_statement([&](const Statement& statement) {
      return refreshes(statement) || (helpers.refresh && statement.is("call"));
    });
    Places watched;   // Read so as to see a change, at any address.
    Places repeated;  // Read with an ordinary load, at the same address in each turn.
    for (const std::size_t at : loop_) {
      const Statement& statement = body_[at];
      const bool calls = statement.is("call");
      if (calls ? !helpers.read : !reads_global(statement) || makes_progress(statement)) continue;
      if (is_refreshed || (calls ? helpers.observe : observes(statement))) {
        add(destinations(statement), watched);
      } else if (!has_any(sources(statement), advancing_)) {
        add(destinations(statement), repeated);
      }
    }
    // What an atomic returns comes from memory, and not from its operands.
    const auto is_no_atomic = [](const Statement& statement) { return !statement.is("atom"); };
    Places from_repeated = repeated;
    spread(from_repeated, is_no_atomic);
    Places counters;
    std::ranges::set_difference(advancing_, from_repeated, std::inserter(counters, counters.end()));
    const auto unless_compared_with = [&](const Places& own) {
      return [&](const Statement& statement) {
        const bool compares = statement.is("setp") && statement.operands.size() == 3;
        return is_no_atomic(statement) && !(compares && has_any(sources(statement), own));
      };
    };
    // A retry loop may spin on what it watches before it gets to its compare-and-swap.
    return decides_exit(watched, unless_compared_with(may_skip_swap() ? Places() : swapped_)) ||
           decides_exit(repeated, unless_compared_with(counters));
  }

 private:
  static void add(const Names& names, Places& places) { places.insert(names.begin(), names.end()); }

  template <class Test>
  [[nodiscard]] bool any_statement(Test test) const {
    return std::ranges::any_of(loop_, [&](std::size_t at) { return test(body_[at]); });
  }

  /// Adds what the loop computes from `places`, through the statements that `passes` accepts.
  template <class Passes>
  void spread(Places& places, Passes passes) const {
    for (std::size_t before = 0; std::exchange(before, places.size()) != places.size();) {
      for (const std::size_t at : loop_) {
        if (has_any(inputs_of(body_[at]), places) && passes(body_[at])) {
          add(outputs_of(body_[at]), places);
        }
      }
    }
  }

  /// What differs from turn to turn by the loop's own doing: it is carried over, or is a ticket.
  void find_advancing() {
    Places set_in_turn;
    for (const std::size_t at : loop_) {
      const Statement& statement = body_[at];
      for (const std::string_view name : inputs_of(statement)) {
        if (changing_.contains(name) && !set_in_turn.contains(name)) advancing_.insert(name);
      }
      if (makes_progress(statement)) {
        add(outputs_of(statement), advancing_);
        if (statement.has("cas")) add(destinations(statement), swapped_);
      }
      add(outputs_of(statement), set_in_turn);
    }
    spread(advancing_, [](const Statement&) { return true; });
  }

  /// Whether it draws a ticket, or is a compare-and-swap that tries another value or place in each
  /// turn.
  [[nodiscard]] bool makes_progress(const Statement& atomic) const {
    if (!atomic.is("atom") || atomic.operands.size() < 3) return false;
    const std::string& value = atomic.operands[2][0];
    if (atomic.has("add") || atomic.has("inc") || atomic.has("dec")) {
      // An amount that may be 0 or less reads or takes a semaphore, unless the result is put to
      // use.
      const auto uses_result = [&](const Statement& other) {
        return !other.is("setp") && std::ranges::count(sources(other), atomic.operands[0][0]) > 0;
      };
      const bool counts_up = !atomic.has("add") || is_digit(value[0]);
      return !zeros_.contains(value) && (counts_up || any_statement(uses_result));
    }
    const bool only_reads = atomic.operands.back() == atomic.operands[2];
    return atomic.has("cas") && !only_reads &&
           (changing_.contains(value) || changing_.contains(address_in(atomic.operands[1]).base));
  }

  /// Whether a turn can end without having run a compare-and-swap.
  [[nodiscard]] bool may_skip_swap() const {
    std::set<std::size_t> reached = {loop_.front()};
    for (const std::size_t at : loop_) {
      if (!reached.contains(at) || body_[at].has("cas")) continue;
      if (std::ranges::count(graph_.next(at), loop_.front()) > 0) return true;
      reached.insert(graph_.next(at).begin(), graph_.next(at).end());
    }
    return false;
  }

  /// Whatever is set on only one side of a branch depends on that branch's condition too.
  template <class Passes>
  [[nodiscard]] bool decides_exit(Places places, Passes passes) const {
    if (places.empty()) return false;
    const std::set<std::size_t> inside(loop_.begin(), loop_.end());
    const auto is_outside = [&](std::size_t at) { return !inside.contains(at); };
    std::set<std::size_t> forks;
    for (bool grew = true; std::exchange(grew, false);) {
      spread(places, passes);
      for (const std::size_t at : loop_) {
        if (!graph_.forks(at) || !has_any(sources(body_[at]), places)) continue;
        if (std::ranges::any_of(graph_.next(at), is_outside)) return true;
        if (!forks.insert(at).second) continue;
        for (const std::size_t parted : graph_.parted_after(at)) {
          if (!is_outside(parted)) add(outputs_of(body_[parted]), places);
        }
        grew = true;
      }
    }
    return false;
  }

  const std::vector<Statement>& body_;
  const FlowGraph& graph_;
  std::span<const std::size_t> loop_;
  const Places& zeros_;
  Places changing_;
  Places advancing_;
  Places swapped_;  // The results of compare-and-swaps that get somewhere.
};

bool has_polling_loop(const Function& function, const Helpers& helpers) {
  const std::set<std::string_view> fixed = set_once(function);
  Places zeros = {"0"};
  for (const Statement& statement : function.body) {
    if (statement.is("mov") && statement.operands.size() == 2 &&
        statement.operands[1] == Tokens{"0"} && fixed.contains(statement.operands[0][0])) {
      zeros.insert(statement.operands[0][0]);
    }
  }
  const FlowGraph graph(function);
  return std::ranges::any_of(graph.loops(), [&](const std::vector<std::size_t>& loop) {
    return LoopAnalysis(function, graph, loop, zeros).waits(helpers);
  });
}

}  // namespace

bool polls_global_memory(std::span<const Function* const> functions) {
  const auto any_helper = [&](auto test) {
    return std::ranges::any_of(functions.subspan(1), [&](const Function* helper) {
      return std::ranges::any_of(helper->body, test);
    });
  };
  const Helpers helpers{any_helper(reads_global), any_helper(observes), any_helper(refreshes)};
  return std::ranges::any_of(
      functions, [&](const Function* function) { return has_polling_loop(*function, helpers); });
}

}  // namespace fatkernel::ptx
