#include "harness/fuse/control_flow.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "harness/fuse/operands.hpp"

namespace fatkernel::ptx {
namespace {

using NameSet = std::set<std::string_view>;

/// Inline assembly repeats its own.
using Labels = std::multimap<std::string_view, std::size_t>;

Labels labels_of(const Function& function) {
  Labels labels;
  for (std::size_t i = 0; i < function.body.size(); ++i) {
    if (function.body[i].kind == Statement::Kind::label) labels.emplace(function.body[i].word, i);
  }
  return labels;
}

/// Where a branch may lead. One through a table may lead to any label.
std::vector<std::size_t> targets_of(const Statement& statement, const Labels& labels) {
  std::vector<std::size_t> targets;
  auto [label, end] = std::pair(labels.begin(), labels.end());
  if (statement.is("bra") && !statement.operands.empty()) {
    std::tie(label, end) = labels.equal_range(statement.operands[0][0]);
  } else if (!statement.is("brx")) {
    return targets;
  }
  for (; label != end; ++label) targets.push_back(label->second);
  return targets;
}

/// The statements from a jump to wherever it may lead, both ends included.
struct Jump {
  std::size_t at, first, last;
};

std::vector<Jump> jumps_of(const Function& function) {
  const std::vector<Statement>& body = function.body;
  const Labels labels = labels_of(function);
  std::vector<Jump> jumps;
  for (std::size_t i = 0; i < body.size(); ++i) {
    std::vector<std::size_t> ends = targets_of(body[i], labels);
    if (body[i].is("ret") || body[i].is("exit")) ends.push_back(body.size());
    if (ends.empty()) continue;
    jumps.push_back({i, std::min(i, std::ranges::min(ends)), std::max(i, std::ranges::max(ends))});
  }
  return jumps;
}

/// Which statements may follow which. One more node stands for the function's end.
class FlowGraph {
 public:
  explicit FlowGraph(const Function& function)
      : end_(function.body.size()), next_(end_ + 1), meeting_(end_ + 1, unknown) {
    const std::vector<Statement>& body = function.body;
    const Labels labels = labels_of(function);
    for (std::size_t i = 0; i < end_; ++i) {
      const bool ends = body[i].is("ret") || body[i].is("exit");
      if (ends) next_[i].push_back(end_);
      for (const std::size_t target : targets_of(body[i], labels)) next_[i].push_back(target);
      if (next_[i].empty() || !body[i].guard.empty()) next_[i].push_back(i + 1);
    }
    find_meetings();
  }

  [[nodiscard]] bool forks(std::size_t at) const { return next_[at].size() > 1; }

  /// Marks what threads that part at `fork` may run before they are sure to meet again.
  void mark_parted(std::size_t fork, std::vector<bool>& parted) const {
    std::set<std::size_t> seen = {meeting_[fork], end_};
    for (std::vector<std::size_t> open = next_[fork]; !open.empty();) {
      const std::size_t at = open.back();
      open.pop_back();
      if (!seen.insert(at).second) continue;
      parted[at] = true;
      open.insert(open.end(), next_[at].begin(), next_[at].end());
    }
  }

 private:
  static constexpr std::size_t unknown = ~std::size_t{0};

  /// The nodes from which the end can be reached, each after one that follows it.
  [[nodiscard]] std::vector<std::size_t> order_from_end() const {
    std::vector<std::vector<std::size_t>> previous(end_ + 1);
    for (std::size_t at = 0; at < end_; ++at) {
      for (const std::size_t next : next_[at]) previous[next].push_back(at);
    }
    std::vector<std::size_t> order = {end_};
    std::vector<bool> seen(end_ + 1);
    for (std::size_t done = 0; done < order.size(); ++done) {
      for (const std::size_t at : previous[order[done]]) {
        if (!seen[at]) order.push_back(at);
        seen[at] = true;
      }
    }
    return order;
  }

  /// For each node, the first that every way from it to the end goes through: its post-dominator.
  void find_meetings() {
    const std::vector<std::size_t> order = order_from_end();
    std::vector<std::size_t> rank(end_ + 1);
    for (std::size_t i = 0; i < order.size(); ++i) rank[order[i]] = i;
    meeting_[end_] = end_;
    for (bool changed = true; changed;) {
      changed = false;
      for (const std::size_t at : std::span(order).subspan(1)) {
        std::size_t common = meeting_[at];
        for (std::size_t other : next_[at]) {
          if (meeting_[other] == unknown) continue;
          if (common == unknown) common = other;
          while (common != other) {
            std::size_t& farther = rank[common] > rank[other] ? common : other;
            farther = meeting_[farther];
          }
        }
        changed = std::exchange(meeting_[at], common) != common || changed;
      }
    }
  }

  std::size_t end_;
  std::vector<std::vector<std::size_t>> next_;
  std::vector<std::size_t> meeting_;
};

bool reads_any(const Statement& statement, const NameSet& names) {
  return std::ranges::any_of(sources(statement), [&](auto name) { return names.contains(name); });
}

/// Whether it added any.
bool add_destinations(const Statement& statement, NameSet& names) {
  const std::size_t before = names.size();
  for (const std::string_view name : destinations(statement)) names.insert(name);
  return names.size() > before;
}

/// Whether threads may get different results from it, though their operands are the same.
bool varies_by_itself(const Statement& statement, const Function& entry) {
  if (statement.is("ld")) {
    const std::string_view base =
        statement.operands.size() > 1 ? address_in(statement.operands[1]).base : "";
    return !statement.has("const") &&
           std::ranges::count(entry.parameters, base, &Variable::name) == 0;
  }
  return statement.is("call") || statement.is("activemask") || synchronises(statement) ||
         std::ranges::any_of(statement.operands, is_address);
}

/// Whether it may see what another block writes meanwhile.
bool observes(const Statement& statement) {
  if (statement.has("shared") || statement.has("local")) return false;
  return statement.is("atom") ||
         (statement.is("ld") &&
          (statement.has("volatile") || statement.has("acquire") || statement.has("relaxed")));
}

/// Whether an atomic gets somewhere by itself: it draws a ticket, or it is a compare-and-swap that
/// tries another value or place in each turn. `changing` is what the loop sets.
bool makes_progress(const Statement& atomic, const NameSet& zeros, const NameSet& changing) {
  if (!atomic.is("atom") || atomic.operands.size() < 3) return false;
  const std::string& value = atomic.operands[2][0];
  if (atomic.has("add") || atomic.has("inc") || atomic.has("dec")) return !zeros.contains(value);
  const bool only_reads = atomic.operands.back() == atomic.operands[2];
  return atomic.has("cas") && !only_reads &&
         (changing.contains(value) || changing.contains(address_in(atomic.operands[1]).base));
}

/// The registers whose values in a loop may come from another block.
NameSet polled_in(std::span<const Statement> loop, const NameSet& zeros, bool helpers_observe) {
  NameSet changing;
  for (const Statement& statement : loop) {
    const bool is_constant = sources(statement).empty() || statement.is("cvta");
    if (!is_constant) add_destinations(statement, changing);
  }
  const bool shares = std::ranges::any_of(loop, synchronises);
  NameSet polled;
  for (bool changed = true; changed;) {
    changed = false;
    for (const Statement& statement : loop) {
      const bool polls = observes(statement) ? !makes_progress(statement, zeros, changing)
                                             : helpers_observe && statement.is("call");
      // One thread may poll for its block.
      const bool relays =
          shares && !polled.empty() && statement.is("ld") && statement.has("shared");
      if (polls || relays || reads_any(statement, polled)) {
        changed = add_destinations(statement, polled) || changed;
      }
    }
  }
  return polled;
}

bool has_polling_loop(const Function& function, bool helpers_observe) {
  const std::vector<Statement>& body = function.body;
  const NameSet fixed = set_once(function);
  NameSet zeros = {"0"};
  for (const Statement& statement : body) {
    if (statement.is("mov") && statement.operands.size() == 2 &&
        statement.operands[1] == Tokens{"0"} && fixed.contains(statement.operands[0][0])) {
      add_destinations(statement, zeros);
    }
  }
  const std::vector<Jump> jumps = jumps_of(function);
  return std::ranges::any_of(jumps, [&](const Jump& loop) {
    const NameSet polled = polled_in(std::span(body).subspan(loop.first, loop.at - loop.first),
                                     zeros, helpers_observe);
    return !polled.empty() && std::ranges::any_of(jumps, [&](const Jump& jump) {
      const bool inside = loop.first <= jump.at && jump.at <= loop.at;
      const bool decides = jump.first <= loop.first || jump.last >= loop.at;
      return inside && decides && reads_any(body[jump.at], polled);
    });
  });
}

}  // namespace

bool synchronises(const Statement& statement) {
  static const NameSet names = {"bar",      "barrier", "elect",     "ldmatrix", "match",
                                "mbarrier", "mma",     "movmatrix", "redux",    "shfl",
                                "stmatrix", "vote",    "wmma"};
  return statement.kind == Statement::Kind::instruction && names.contains(statement.name());
}

bool may_skip_synchronisation(const Function& entry) {
  const std::vector<Statement>& body = entry.body;
  if (std::ranges::none_of(body, synchronises)) return false;
  const FlowGraph graph(entry);
  std::set<std::size_t> parting;
  NameSet varying = {"%tid",         "%laneid",         "%warpid",        "%lanemask_eq",
                     "%lanemask_le", "%lanemask_lt",    "%lanemask_ge",   "%lanemask_gt",
                     "%clock",       "%clock_hi",       "%clock64",       "%globaltimer",
                     "%smid",        "%globaltimer_lo", "%globaltimer_hi"};
  std::vector<bool> parted(body.size());  // Only some threads may get here.
  for (bool changed = true; changed;) {
    changed = false;
    for (std::size_t i = 0; i < body.size(); ++i) {
      if (graph.forks(i) && reads_any(body[i], varying) && parting.insert(i).second) {
        graph.mark_parted(i, parted);
        changed = true;
      }
      if (synchronises(body[i]) && (parted[i] || varying.contains(body[i].guard))) return true;
      if (parted[i] || varies_by_itself(body[i], entry) || reads_any(body[i], varying)) {
        changed = add_destinations(body[i], varying) || changed;
      }
    }
  }
  return false;
}

bool polls_global_memory(std::span<const Function* const> functions) {
  const auto observing = [](const Function* function) {
    return std::ranges::any_of(function->body, observes);
  };
  const bool helpers_observe = std::ranges::any_of(functions.subspan(1), observing);
  return std::ranges::any_of(functions, [&](const Function* function) {
    return (helpers_observe || observing(function)) && has_polling_loop(*function, helpers_observe);
  });
}

}  // namespace fatkernel::ptx
