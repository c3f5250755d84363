#include "harness/fuse/effort.hpp"

#include <set>
#include <string>
#include <string_view>

namespace fatkernel::ptx {
namespace {

std::size_t accessed_bytes(const Statement& access) {
  std::size_t bytes = 1;
  for (const std::size_t width : {2, 4, 8, 16}) {
    if (access.word.ends_with(std::to_string(8 * width))) bytes = width;
  }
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
