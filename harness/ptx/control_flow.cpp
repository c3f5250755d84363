#include "harness/ptx/control_flow.hpp"

#include <algorithm>
#include <set>
#include <vector>

#include "harness/ptx/flow_graph.hpp"
#include "harness/ptx/operands.hpp"

namespace fatkernel::ptx {
namespace {

using NameSet = std::set<std::string_view>;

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
        for (const std::size_t at : graph.parted_after(i)) parted[at] = true;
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

}  // namespace fatkernel::ptx
