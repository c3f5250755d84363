#include "harness/fuse/control_flow.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "harness/fuse/operands.hpp"

namespace fatkernel::ptx {
namespace {

using NameSet = std::set<std::string_view>;

/// The statements from a jump to wherever it may lead, both ends included.
struct Jump {
  std::size_t at, first, last;
};

std::vector<Jump> jumps_of(const Function& function) {
  const std::vector<Statement>& body = function.body;
  std::multimap<std::string_view, std::size_t> labels;  // Inline assembly repeats its own.
  for (std::size_t i = 0; i < body.size(); ++i) {
    if (body[i].kind == Statement::Kind::label) labels.emplace(body[i].word, i);
  }
  std::vector<Jump> jumps;
  for (std::size_t i = 0; i < body.size(); ++i) {
    if (body[i].is("ret") || body[i].is("exit")) jumps.push_back({i, i, body.size() - 1});
    if (body[i].is("brx")) jumps.push_back({i, 0, body.size() - 1});
    if (!body[i].is("bra") || body[i].operands.empty()) continue;
    Jump& jump = jumps.emplace_back(i, i, i);
    for (auto [label, end] = labels.equal_range(body[i].operands[0][0]); label != end; ++label) {
      jump = {i, std::min(jump.first, label->second), std::max(jump.last, label->second)};
    }
  }
  return jumps;
}

/// Grows a jump's span until no jump inside it leads out. Threads that part at the jump then meet
/// again at the span's end.
Jump closure(Jump span, const std::vector<Jump>& jumps) {
  for (std::size_t length = 0; length != span.last - span.first;) {
    length = span.last - span.first;
    for (const Jump& inner : jumps) {
      if (inner.at < span.first || inner.at > span.last) continue;
      span = {span.at, std::min(span.first, inner.first), std::max(span.last, inner.last)};
    }
  }
  return span;
}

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

bool is_poll(const Statement& statement) {
  if (statement.has("shared") || statement.has("local")) return false;
  if (statement.is("atom")) {
    return (statement.has("add") || statement.has("or")) && statement.operands.size() > 2 &&
           statement.operands[2] == Tokens{"0"};
  }
  return statement.is("ld") &&
         (statement.has("volatile") || statement.has("acquire") || statement.has("relaxed"));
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
  const std::vector<Jump> jumps = jumps_of(entry);
  NameSet varying = {"%tid",         "%laneid",         "%warpid",        "%lanemask_eq",
                     "%lanemask_le", "%lanemask_lt",    "%lanemask_ge",   "%lanemask_gt",
                     "%clock",       "%clock_hi",       "%clock64",       "%globaltimer",
                     "%smid",        "%globaltimer_lo", "%globaltimer_hi"};
  std::vector<bool> parted(body.size());  // Only some threads may get here.
  for (bool changed = true; changed;) {
    changed = false;
    for (const Jump& jump : jumps) {
      if (parted[jump.at] || !reads_any(body[jump.at], varying)) continue;
      const Jump span = closure(jump, jumps);
      for (std::size_t i = span.first; i <= span.last; ++i) parted[i] = true;
      changed = true;
    }
    for (std::size_t i = 0; i < body.size(); ++i) {
      if (synchronises(body[i]) && (parted[i] || varying.contains(body[i].guard))) return true;
      if (parted[i] || varies_by_itself(body[i], entry) || reads_any(body[i], varying)) {
        changed = add_destinations(body[i], varying) || changed;
      }
    }
  }
  return false;
}

bool polls_global_memory(const Function& function) {
  const std::vector<Statement>& body = function.body;
  if (std::ranges::none_of(body, is_poll)) return false;
  const std::vector<Jump> jumps = jumps_of(function);
  return std::ranges::any_of(jumps, [&](const Jump& loop) {
    if (loop.first == loop.at) return false;
    NameSet polled;
    for (bool changed = true; changed;) {
      changed = false;
      for (std::size_t i = loop.first; i < loop.at; ++i) {
        if (is_poll(body[i]) || reads_any(body[i], polled)) {
          changed = add_destinations(body[i], polled) || changed;
        }
      }
    }
    return std::ranges::any_of(jumps, [&](const Jump& jump) {
      const bool inside = loop.first <= jump.at && jump.at <= loop.at;
      const bool decides = jump.first <= loop.first || jump.last >= loop.at;
      return inside && decides && reads_any(body[jump.at], polled);
    });
  });
}

}  // namespace fatkernel::ptx
