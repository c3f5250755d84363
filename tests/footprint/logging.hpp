// Rewrites PTX so that its kernels log their accesses to global memory.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include <fmt/core.h>

#include "harness/ptx/operands.hpp"
#include "harness/toolchain/assembler.hpp"
#include "tests/footprint/random_kernel.hpp"
#include "tests/support/corpus.hpp"

namespace fatkernel::test {

/// The variable `access_log` holds this many of RealAccess. `access_count` goes on counting.
inline constexpr std::size_t most_logged = 1 << 18;

/// A number, or for `cp.async` perhaps a register.
inline std::string bytes_accessed_by(const ptx::Statement& access) {
  if (access.is("cp")) return ptx::print(access.operands.at(access.operands.size() > 3 ? 3 : 2));
  const std::string type = access.word.substr(access.word.rfind('.'));
  int bits = std::stoi(type.substr(type.find_first_of("123456789")));
  if (type.ends_with("x2")) bits *= 2;
  for (const int lanes : {2, 4, 8}) bits *= access.has(fmt::format("v{}", lanes)) ? lanes : 1;
  return std::to_string(bits / 8);
}

/// What to run before the statement. It has no branch, so warps stay together as they did.
inline std::string logging_for(const ptx::Statement& statement, const ptx::Module& module) {
  const bool is_atomic = statement.is("atom") || statement.is("red");
  const bool copies = statement.is("cp") && statement.has("global");
  const bool reads = is_atomic || copies || statement.is("ld") || statement.is("ldu");
  const bool writes = is_atomic || statement.is("st");
  if (!reads && !writes) return "";
  for (const char* space : {"shared", "local", "param", "const"}) {
    if (statement.has(space) && !copies) return "";
  }
  const ptx::Tokens& address =
      statement.operands.at(ptx::is_address(statement.operands[1]) ? 1 : 0);
  std::string text = fmt::format(
      R"({{
  .reg .pred log$on;
  .reg .b32 log$a, log$b, log$block;
  .reg .b64 log$address, log$rest, log$place;
  {} log$address, {};
  add.s64 log$address, log$address, {};
  mov.u32 log$block, %ctaid.z;
  mov.u32 log$a, %nctaid.y;
  mov.u32 log$b, %ctaid.y;
  mad.lo.u32 log$block, log$block, log$a, log$b;
  mov.u32 log$a, %nctaid.x;
  mov.u32 log$b, %ctaid.x;
  mad.lo.u32 log$block, log$block, log$a, log$b;
  {}
)",
      module.variable(address[1]) != nullptr ? "cvta.global.u64" : "mov.b64", address[1],
      address.size() > 3 ? ptx::print(ptx::Tokens(address.begin() + 3, address.end() - 1)) : "0",
      statement.has("global") ? "setp.ne.u32 log$on, log$a, 0;"
                              : "isspacep.global log$on, log$address;");
  if (!statement.guard.empty()) {
    text += fmt::format("  @{}{} mov.pred log$on, 0;\n", statement.guard_negated ? "" : "!",
                        statement.guard);
  }
  for (const bool is_write : {false, true}) {
    if (!(is_write ? writes : reads)) continue;
    text += fmt::format(R"(  mov.u32 log$a, 0;
  @log$on atom.global.add.u32 log$a, [access_count], 1;
  min.u32 log$a, log$a, {};
  mov.u64 log$place, access_log;
  mad.wide.u32 log$place, log$a, 16, log$place;
  mov.u32 log$b, {};
  add.u32 log$b, log$b, {};
  mov.b64 log$rest, {{log$block, log$b}};
  @log$on st.global.v2.u64 [log$place], {{log$address, log$rest}};
)",
                        most_logged - 1, bytes_accessed_by(statement), is_write ? 1 << 16 : 0);
  }
  return text + "}\n";
}

inline std::string with_logging(const ptx::Module& module) {
  std::vector<const ptx::Function*> functions;
  for (const ptx::Function& function : module.functions) {
    if (function.is_defined) functions.push_back(&function);
  }
  std::ranges::sort(functions, {}, &ptx::Function::begin);
  std::string text = module.text.substr(0, module.header_end);
  text += fmt::format(
      "\n.visible .global .align 16 .b8 access_log[{}];\n.visible .global .align 4 .u32 "
      "access_count;\n",
      most_logged * sizeof(RealAccess));
  std::size_t copied = module.header_end;
  for (const ptx::Function* function : functions) {
    text += module.text.substr(copied, function->body_begin - copied) + "\n{\n";
    for (const ptx::Statement& statement : function->body)
      text += logging_for(statement, module) + ptx::print(statement);
    text += "}\n";
    copied = function->end;
  }
  return text;
}

inline MachineCode assemble_with_logging(const ptx::Module& module, int compute_capability) {
  const Assembler assembler{compute_capability, {}, test_cache()};
  return assembler.assemble_whole(with_logging(module), module.target);
}

/// The random kernels that run on the GPU.
struct RandomModule {
  RandomModule() {
    std::string text = RandomKernel::header;
    for (unsigned seed = 0; seed < 80; ++seed) text += kernels.emplace_back(seed).text();
    module = ptx::parse("random.ptx", text);
  }

  std::vector<RandomKernel> kernels;
  ptx::Module module;
};

/// A task's operands are its footprint's pointers, in order.
inline Footprint footprint_of(const MixFile& file, const Task& task) {
  const KernelLaunch& launch = *task.launch();
  const KernelPlace& place = file.kernels.places.at(launch.kernel);
  const ptx::Module& module = *file.kernels.modules[place.module];
  ptx::FootprintFinder finder(ptx::examine(module, *module.function(place.entry)));
  ptx::FootprintBudget budget;
  return *finder.of(launch, launch.pointer_offsets, budget);
}

inline MixFile load_fusable_corpus(const DeviceSpec& device) {
  return load_mix_file(corpus_folder() / "fusable.yaml", {.device = device, .cache = test_cache()});
}

}  // namespace fatkernel::test
