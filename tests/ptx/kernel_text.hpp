#pragma once

#include <string>

#include <fmt/core.h>

#include "harness/ptx/facts.hpp"
#include "harness/ptx/reach.hpp"

namespace fatkernel::test {

/// A module whose kernel `k` has two pointers, loaded into %rd1 and %rd2, and then runs `code`.
inline std::string kernel_text(const std::string& code, const std::string& before = "",
                               const std::string& directives = "") {
  return fmt::format(R"(.version 9.0
.target sm_90
.address_size 64
{}
.visible .entry k(.param .u64 a, .param .u64 b) {}
{{
  .reg .pred %p<4>;
  .reg .b32 %r<9>;
  .reg .b64 %rd<9>;
  ld.param.u64 %rd1, [a];
  ld.param.u64 %rd2, [b];
  {}
  ret;
}})",
                     before, directives, code);
}

struct Examined {
  explicit Examined(std::string text)
      : module(ptx::parse("k.ptx", std::move(text))),
        facts(ptx::examine(module, *module.function("k"))) {}
  Examined(const Examined&) = delete;
  Examined& operator=(const Examined&) = delete;

  /// With a pointer in each of its first words.
  [[nodiscard]] ptx::Reach reach() const {
    return ptx::find_reach(facts, std::vector(8, ptx::Word::pointer));
  }

  ptx::Module module;
  ptx::KernelFacts facts;
};

}  // namespace fatkernel::test
