#include "harness/toolchain/rounding.hpp"

#include <algorithm>
#include <span>

#include "harness/ptx/contractions.hpp"
#include "harness/ptx/excerpt.hpp"
#include "harness/support/vectors.hpp"
#include "harness/toolchain/cubin.hpp"

namespace fatkernel::ptx {
namespace {

std::vector<Function> copies_of(const KernelFacts& kernel) {
  return to_vector(kernel.functions, [](const Function* function) { return *function; });
}

class RoundingSearch {
 public:
  /// `start` has the kernel's functions, or forms of them that may give the same code.
  RoundingSearch(const Module& module, const KernelFacts& kernel, const Assemble& assemble,
                 std::span<const Function> start)
      : module_(module),
        kernel_(kernel),
        assemble_(assemble),
        start_(start),
        sites_(find_contraction_sites(start)),
        choices_(sites_.size()),
        original_(code_of(copies_of(kernel))) {}

  /// Starts from the likeliest choices, and mends the first wrong one until none is left.
  std::optional<std::vector<Function>> run(std::size_t most_trials) {
    for (std::size_t right = 0; !original_.empty() && trials_ < most_trials;) {
      if (auto pinned = try_written_out(sites_.size(), true)) {
        return std::ranges::any_of(*pinned, merges_despite_rn) ? std::nullopt : pinned;
      }
      const std::size_t wrong = first_wrong_site(right);
      if (wrong == sites_.size() || !mend(wrong)) break;
      right = wrong + 1;
    }
    return std::nullopt;
  }

 private:
  /// With the first `count` sites written out, if that gives the original's code.
  std::optional<std::vector<Function>> try_written_out(std::size_t count, bool closed = false) {
    const std::span choices = std::span(choices_).first(count);
    for (const bool padded : {false, true}) {
      std::vector<Function> functions = write_out(start_, sites_, choices, padded);
      if (closed) std::ranges::for_each(functions, close_rounding);
      if (matches(functions)) return functions;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::string code_of(const std::vector<Function>& functions) const {
    const KernelFacts* const kernel = &kernel_;
    const std::string cubin = assemble_(print_excerpt(module_, {&kernel, 1}, functions));
    return cubin.empty() ? "" : machine_code_of(cubin, kernel_);
  }

  bool matches(const std::vector<Function>& functions) {
    ++trials_;
    // Not every type has every instruction that a contraction is written with.
    return code_of(functions) == original_;
  }

  /// Bisects. The first `right` sites are known to be right, and so may all be.
  std::size_t first_wrong_site(std::size_t right) {
    for (std::size_t wrong = sites_.size(); right < wrong;) {
      const std::size_t middle = (right + wrong) / 2;
      if (try_written_out(middle + 1)) {
        right = middle + 1;
      } else {
        wrong = middle;
      }
    }
    return right;
  }

  bool mend(std::size_t site) {
    while (++choices_[site] < sites_[site].ways.size()) {
      if (try_written_out(site + 1)) return true;
    }
    return false;
  }

  const Module& module_;
  const KernelFacts& kernel_;
  const Assemble& assemble_;
  std::span<const Function> start_;
  std::vector<ContractionSite> sites_;
  std::vector<std::size_t> choices_;
  std::string original_;
  std::size_t trials_ = 0;
};

}  // namespace

bool has_open_rounding(const KernelFacts& kernel) {
  return std::ranges::any_of(kernel.functions, [](const Function* function) {
    return std::ranges::any_of(function->body, leaves_rounding_open) ||
           merges_despite_rn(*function);
  });
}

std::optional<std::vector<Function>> pin_rounding(const Module& module, const KernelFacts& kernel,
                                                  const Assemble& assemble,
                                                  std::size_t most_trials) {
  std::vector<Function> start = copies_of(kernel);
  if (auto pinned = RoundingSearch(module, kernel, assemble, start).run(most_trials)) return pinned;
  if (std::ranges::count_if(start, square_without_abs) == 0) return std::nullopt;
  return RoundingSearch(module, kernel, assemble, start).run(most_trials);
}

}  // namespace fatkernel::ptx
