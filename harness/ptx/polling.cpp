#include <algorithm>
#include <iterator>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "harness/ptx/facts.hpp"
#include "harness/ptx/flow_graph.hpp"
#include "harness/ptx/operands.hpp"
#include "harness/support/text.hpp"

namespace fatkernel::ptx {
namespace {

using Places = std::set<std::string_view>;

constexpr std::string_view shared_memory = "shared memory";
constexpr std::string_view local_memory = "local memory";

/// Values also pass through a call's parameters, and through shared and local memory, each of which
/// counts as one place. Empty for any other statement.
std::string_view private_place(const Statement& statement) {
  const auto address = std::ranges::find_if(statement.operands, is_address);
  if (address == statement.operands.end()) return "";
  if (statement.has("shared")) return shared_memory;
  if (statement.has("local")) return local_memory;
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

bool is_barrier(const Statement& statement) {
  return statement.is("bar") || statement.is("barrier");
}

bool writes_memory(const Statement& statement) {
  return statement.is("st") && !statement.has("param");
}

/// Whether different operands may give the same result, so that a counter does not keep it new.
bool may_stand_still(const Statement& statement) {
  constexpr std::string_view steady[] = {"add", "sub", "mul",  "mad", "shl",
                                         "mov", "cvt", "cvta", "ld"};
  return !statement.guard.empty() || observes(statement) ||
         std::ranges::count(steady, statement.name()) == 0;
}

/// What a call may do.
struct Helpers {
  bool read = false;
  bool observe = false;
  bool refresh = false;
  bool write = false;
};

class LoopAnalysis {
 public:
  LoopAnalysis(const Function& function, const FlowGraph& graph, std::span<const std::size_t> loop,
               const Places& zeros)
      : body_(function.body),
        graph_(graph),
        loop_(loop),
        inside_(loop.begin(), loop.end()),
        zeros_(zeros) {}

  /// A loop that is only one way round another may be a `continue`. If it counts its turns, its
  /// ordinary loads are taken for that.
  bool waits(const Helpers& helpers, bool is_partial) {
    Places read;
    for (const std::size_t at : loop_) add(results_of(body_[at], helpers), read);
    if (!decides_exit(read, always)) return false;
    find_advancing();
    find_counters();
    find_moving();

    const bool is_refreshed = any_statement([&](const Statement& statement) {
      return refreshes(statement) || (helpers.refresh && statement.is("call"));
    });
    Places watched;   // Read so as to see a change.
    Places repeated;  // Read with an ordinary load, at an address that it has read before.
    for (const std::size_t at : loop_) {
      const Statement& statement = body_[at];
      const bool calls = statement.is("call");
      const Names results = results_of(statement, helpers);
      if (results.empty() || makes_progress(statement)) continue;
      if (is_refreshed || (calls ? helpers.observe : observes(statement))) {
        if (calls || statement.is("atom") || !has_any(sources(statement), moving_))
          add(results, watched);
      } else if (is_repeated(statement) && (!is_partial || counters_.empty())) {
        add(results, repeated);
      }
    }
    // What an atomic returns comes from memory, and not from its operands.
    const auto is_no_atomic = [](const Statement& statement) { return !statement.is("atom"); };
    Places from_repeated = repeated;
    spread(from_repeated, is_no_atomic);
    Places own_values = moving_;
    std::ranges::set_difference(advancing_, from_repeated,
                                std::inserter(own_values, own_values.end()));
    const auto unless_compared_with = [&](const Places& own) {
      return [&](const Statement& statement) {
        const bool compares = statement.is("setp") && statement.operands.size() == 3;
        return is_no_atomic(statement) && !(compares && has_any(sources(statement), own));
      };
    };
    // A retry loop may spin on what it watches before it gets to its compare-and-swap.
    const bool may_skip_swap = may_skip([](const Statement& s) { return s.has("cas"); });
    return decides_exit(watched, unless_compared_with(may_skip_swap ? Places() : swapped_)) ||
           decides_exit(repeated, unless_compared_with(own_values));
  }

 private:
  static void add(const Names& names, Places& places) { places.insert(names.begin(), names.end()); }
  static bool always(const Statement& /*statement*/) { return true; }

  /// Where it puts what it reads from global memory.
  static Names results_of(const Statement& statement, const Helpers& helpers) {
    if (statement.is("call") ? !helpers.read : !reads_global(statement)) return {};
    Names results = destinations(statement);
    if (statement.is("call") && helpers.write)
      results.insert(results.end(), {shared_memory, local_memory});
    return results;
  }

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
    Places changing;
    for (const std::size_t at : loop_) {
      const bool is_constant = sources(body_[at]).empty() || body_[at].is("cvta");
      if (!is_constant) add(outputs_of(body_[at]), changing);
    }
    Places set_in_turn;
    for (const std::size_t at : loop_) {
      const Statement& statement = body_[at];
      for (const std::string_view name : inputs_of(statement)) {
        if (changing.contains(name) && !set_in_turn.contains(name)) carried_.insert(name);
      }
      add(outputs_of(statement), set_in_turn);
    }
    advancing_ = carried_;
    spread(advancing_, always);
    for (const std::size_t at : loop_) {
      if (!makes_progress(body_[at])) continue;
      add(outputs_of(body_[at]), advancing_);
      if (body_[at].has("cas")) add(destinations(body_[at]), swapped_);
      spread(advancing_, always);
    }
  }

  /// The values that every turn adds to.
  void find_counters() {
    const auto is_inside = [&](std::size_t at) { return inside_.contains(at); };
    std::set<std::size_t> skippable;
    for (const std::size_t at : loop_) {
      if (!graph_.forks(at) || !std::ranges::all_of(graph_.next(at), is_inside)) continue;
      for (const std::size_t parted : graph_.parted_after(at)) skippable.insert(parted);
    }
    Places uncertain;
    for (const std::size_t at : loop_) {
      if (may_stand_still(body_[at]) || skippable.contains(at))
        add(outputs_of(body_[at]), uncertain);
    }
    spread(uncertain, always);
    for (const std::string_view name : carried_) {
      if (uncertain.contains(name)) continue;
      Places from_it = {name};
      spread(from_it, always);
      Places sums;
      for (const std::size_t at : loop_) {
        const bool adds = body_[at].is("add") || body_[at].is("sub") || body_[at].is("mad");
        if (adds && has_any(sources(body_[at]), from_it)) add(outputs_of(body_[at]), sums);
      }
      spread(sums, always);
      if (sums.contains(name)) counters_.insert(name);
    }
  }

  /// What is new in every turn, by a counter.
  void find_moving() {
    moving_ = counters_;
    spread(moving_, [](const Statement& s) { return !may_stand_still(s) && !s.is("ld"); });
  }

  /// Of an ordinary load or a call. Only a barrier makes it likely that the loop comes back to an
  /// address, unless the address never changes.
  [[nodiscard]] bool is_repeated(const Statement& read) const {
    const auto overwrites = [&](const Statement& other) {
      return read.is("ld") && other.is("st") && other.guard.empty() &&
             other.operands[0] == read.operands[1];
    };
    if (!has_any(sources(read), advancing_)) return may_skip(overwrites) || any_statement(observes);
    if (has_any(sources(read), moving_) || !any_statement(is_barrier)) return false;
    Places loaded;  // An address that comes from data leads on.
    for (const std::size_t at : loop_) {
      if (body_[at].is("ld") || body_[at].is("atom")) add(destinations(body_[at]), loaded);
    }
    spread(loaded, [](const Statement& statement) { return !statement.is("setp"); });
    return !has_any(sources(read), loaded);
  }

  [[nodiscard]] bool makes_progress(const Statement& atomic) const {
    if (!atomic.is("atom") || atomic.operands.size() < 3) return false;
    if (atomic.has("add") || atomic.has("inc") || atomic.has("dec")) return draws_ticket(atomic);
    if (!atomic.has("cas") || atomic.operands.back() == atomic.operands[2]) return false;
    // A probe of a hash table has a key to put in. A lock has a constant.
    const bool probes = advancing_.contains(address_in(atomic.operands[1]).base) &&
                        !is_constant(atomic.operands.back()[0]);
    return probes || expects_what_it_read(atomic);
  }

  [[nodiscard]] bool is_constant(std::string_view operand) const {
    const auto sets_it = [&](const Statement& statement) {
      return statement.is("mov") && statement.operands[0][0] == operand &&
             sources(statement).empty();
    };
    return !is_name(operand) || std::ranges::any_of(body_, sets_it);
  }

  /// An addition may also just read, or take a semaphore or a lock and give it back.
  [[nodiscard]] bool draws_ticket(const Statement& atomic) const {
    const std::string& amount = atomic.operands[2][0];
    if (zeros_.contains(amount)) return false;
    Places drawn = {atomic.operands[0][0]};
    spread(drawn, [](const Statement& statement) { return !statement.is("setp"); });
    const auto uses_it = [&](const Statement& other) {
      return (other.is("call") || std::ranges::any_of(other.operands, is_address)) &&
             has_any(sources(other), drawn);
    };
    const auto undoes_it = [&](const Statement& other) {
      if (&other == &atomic || (!other.is("atom") && !other.is("red"))) return false;
      return std::ranges::count(other.operands, atomic.operands[1]) > 0 ||
             other.operands.back()[0] == "-";
    };
    return any_statement(uses_it) ||
           (atomic.has("add") && is_digit(amount[0]) && !any_statement(undoes_it));
  }

  /// If so, a compare-and-swap fails only where another has succeeded.
  [[nodiscard]] bool expects_what_it_read(const Statement& swap) const {
    Places traced = {swap.operands[2][0]};
    bool is_read = false;
    for (Names open(traced.begin(), traced.end()); !open.empty();) {
      const std::string_view name = open.back();
      open.pop_back();
      for (const std::size_t at : loop_) {
        const Statement& setter = body_[at];
        if (std::ranges::count(destinations(setter), name) == 0) continue;
        if (reads_global(setter) && (observes(setter) || setter.operands[1] == swap.operands[1])) {
          is_read = true;
          continue;
        }
        if (!setter.is("mov") && !setter.is("selp") && !setter.is("cvt")) return false;
        for (const Tokens& operand :
             std::span(setter.operands).subspan(1, setter.is("selp") ? 2 : 1)) {
          if (names_in(operand).empty()) return false;
          for (const std::string_view source : names_in(operand)) {
            if (traced.insert(source).second) open.push_back(source);
          }
        }
      }
    }
    return is_read;
  }

  /// Whether a turn can end without having run a statement that passes the test.
  template <class Test>
  [[nodiscard]] bool may_skip(Test test) const {
    std::set<std::size_t> reached = {loop_.front()};
    for (const std::size_t at : loop_) {
      if (!reached.contains(at) || test(body_[at])) continue;
      if (std::ranges::count(graph_.next(at), loop_.front()) > 0) return true;
      reached.insert(graph_.next(at).begin(), graph_.next(at).end());
    }
    return false;
  }

  /// Whatever is set on only one side of a branch depends on that branch's condition too.
  template <class Passes>
  [[nodiscard]] bool decides_exit(Places places, Passes passes) const {
    if (places.empty()) return false;
    const auto is_outside = [&](std::size_t at) { return !inside_.contains(at); };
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
  std::set<std::size_t> inside_;
  const Places& zeros_;
  Places carried_;  // From one turn to the next.
  Places counters_;
  Places moving_;
  Places advancing_;
  Places swapped_;  // The results of compare-and-swaps that get somewhere.
};

bool has_polling_loop(const Function& function, const Helpers& helpers) {
  const std::set<std::string_view> fixed = set_once(function);
  const Places literals = {"0", "0f00000000", "0f80000000", "0d0000000000000000",
                           "0d8000000000000000"};
  Places zeros = literals;
  for (const Statement& statement : function.body) {
    if (statement.is("mov") && statement.operands.size() == 2 &&
        literals.contains(statement.operands[1][0]) && fixed.contains(statement.operands[0][0])) {
      zeros.insert(statement.operands[0][0]);
    }
  }
  const FlowGraph graph(function);
  return std::ranges::any_of(graph.loops(), [&](const std::vector<std::size_t>& loop) {
    return LoopAnalysis(function, graph, loop, zeros).waits(helpers, false) ||
           std::ranges::any_of(graph.ways_round(loop), [&](const std::vector<std::size_t>& way) {
             return LoopAnalysis(function, graph, way, zeros).waits(helpers, true);
           });
  });
}

}  // namespace

bool polls_global_memory(std::span<const Function* const> functions) {
  const auto any_helper = [&](auto test) {
    return std::ranges::any_of(functions.subspan(1), [&](const Function* helper) {
      return std::ranges::any_of(helper->body, test);
    });
  };
  const Helpers helpers{any_helper(reads_global), any_helper(observes), any_helper(refreshes),
                        any_helper(writes_memory)};
  return std::ranges::any_of(
      functions, [&](const Function* function) { return has_polling_loop(*function, helpers); });
}

}  // namespace fatkernel::ptx
