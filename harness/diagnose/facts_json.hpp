// RunFacts as a file, stored beside a raw trace. docs/files.md describes it.
#pragma once

#include <string>

#include "harness/diagnose/run_facts.hpp"

namespace fatkernel {

std::string format_facts(const RunFacts& facts);

/// For the project's own recordings: it does not check that the facts agree with each other.
RunFacts parse_facts(const std::string& text);

}  // namespace fatkernel
