#include "harness/fuse/effort.hpp"

#include <set>
#include <string_view>

#include "harness/fuse/operands.hpp"

namespace fatkernel::ptx {
namespace {

std::size_t accessed_bytes(const Statement& access) {
  const std::size_t bytes = lane_bytes(access);
  if (access.has("v4")) return 4 * bytes;
  return access.has("v2") ? 2 * bytes : bytes;
}

}  // namespace

Effort estimate_effort(const KernelFacts& kernel) {
  Effort effort;
  for (const Function* function : kernel.functions) {
    std::set<std::string_view> labels;
    for (const Statement& statement : function->body) {
      if (statement.kind == Statement::Kind::label) labels.insert(statement.word);
      if (statement.kind != Statement::Kind::instruction) continue;
      ++effort.instructions;
      if (statement.has("global") && !statement.is("cvta")) {
        effort.global_bytes += accessed_bytes(statement);
      }
      if (statement.is("bra") && !statement.operands.empty()) {
        effort.loops = effort.loops || labels.contains(statement.operands[0][0]);
      }
    }
  }
  return effort;
}

}  // namespace fatkernel::ptx
