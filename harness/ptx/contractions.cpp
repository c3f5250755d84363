// The sites and their spellings are guesses: rounding.cpp keeps a form only if it gives the
// original's machine code. Only `close_rounding` must be right.
#include "harness/ptx/contractions.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/core.h>

#include "harness/ptx/operands.hpp"

namespace fatkernel::ptx {
namespace {

std::string_view type_of(const Statement& statement) {
  return std::string_view(statement.word).substr(statement.word.rfind('.') + 1);
}

bool is_open(const Statement& statement, std::string_view name) {
  return statement.is(name) && leaves_rounding_open(statement) && statement.operands.size() == 3;
}

bool is_open_sum(const Statement& statement) {
  return is_open(statement, "add") || is_open(statement, "sub");
}

/// The assembler makes each of these end in a multiplication.
bool is_approximate_quotient(const Statement& statement) {
  if (type_of(statement) != "f32" || !(statement.has("approx") || statement.has("full"))) {
    return false;
  }
  return statement.is("div") ? statement.operands.size() == 3
                             : statement.is("rcp") && !statement.has("ftz");
}

bool is_product(const Statement& statement) {
  return (is_open(statement, "mul") && !statement.has("sat")) || is_approximate_quotient(statement);
}

bool is_zero(const Tokens& operand) {
  return operand.size() == 1 && (operand[0].starts_with("0f") || operand[0].starts_with("0d")) &&
         operand[0].find_first_not_of('0', 2) == std::string::npos;
}

/// Follows operands back to the statements that compute them.
class Producers {
 public:
  explicit Producers(const Function& function) : body_(function.body) {
    for (std::size_t i = 0; i < body_.size(); ++i) {
      for (const std::string_view name : destinations(body_[i])) setters_[name].push_back(i);
    }
  }

  /// Looks through copies and negations. Nothing if there is not just one such statement.
  [[nodiscard]] std::optional<Contraction> of(std::size_t consumer, std::size_t operand) const {
    Contraction found{consumer, operand};
    for (std::size_t place = operand;; place = 1) {
      const std::optional<std::size_t> setter = setter_of(found.producer, place);
      if (!setter) return std::nullopt;
      found.producer = *setter;
      if (!passes_on(body_[*setter])) return found;
      found.negated = found.negated != body_[*setter].is("neg");
    }
  }

  [[nodiscard]] bool is_constant(std::size_t user, std::size_t operand) const {
    const Tokens& tokens = body_[user].operands[operand];
    if (tokens.size() == 1 && tokens[0].starts_with('0')) return true;
    const std::optional<std::size_t> setter = setter_of(user, operand);
    return setter && passes_on(body_[*setter]) && is_constant(*setter, 1);
  }

  static bool passes_on(const Statement& statement) {
    return (statement.is("mov") || statement.is("neg")) && statement.operands.size() == 2 &&
           statement.operands[0].size() == 1;
  }

 private:
  [[nodiscard]] std::optional<std::size_t> setter_of(std::size_t user, std::size_t operand) const {
    const Tokens& tokens = body_[user].operands[operand];
    const auto all = tokens.size() == 1 ? setters_.find(tokens[0]) : setters_.end();
    if (all == setters_.end() || all->second.front() >= user) return std::nullopt;
    const std::size_t last = *std::prev(std::ranges::lower_bound(all->second, user));
    const auto is_label = [](const Statement& s) { return s.kind == Statement::Kind::label; };
    const bool is_sure =
        all->second.size() == 1 ||
        std::ranges::none_of(std::span(body_).subspan(last, user - last), is_label);
    return is_sure && body_[last].guard.empty() ? std::optional(last) : std::nullopt;
  }

  const std::vector<Statement>& body_;
  std::map<std::string_view, std::vector<std::size_t>> setters_;
};

void add_sites(const Function& function, std::size_t number, std::vector<ContractionSite>& sites) {
  const std::vector<Statement>& body = function.body;
  const Producers producers(function);
  const std::size_t first_site = sites.size();
  std::map<std::size_t, int> uses;
  std::map<std::size_t, int> merging_uses;
  for (std::size_t i = 0; i < body.size(); ++i) {
    const Statement& consumer = body[i];
    if (consumer.kind != Statement::Kind::instruction || Producers::passes_on(consumer)) continue;
    ContractionSite site{number, i};
    for (std::size_t operand = 1; operand < consumer.operands.size(); ++operand) {
      const std::optional<Contraction> found = producers.of(i, operand);
      if (!found) continue;
      ++uses[found->producer];
      const Statement& producer = body[found->producer];
      const bool tests_sum = consumer.is("setp") && operand == 1 && consumer.operands.size() > 2 &&
                             is_zero(consumer.operands[2]) && is_open_sum(producer) &&
                             !found->negated;
      if ((tests_sum || (is_open_sum(consumer) && is_product(producer))) &&
          type_of(producer) == type_of(consumer)) {
        site.ways.push_back(found);
        if (consumer.is("sub") && operand == 2) site.ways.back()->negated = !found->negated;
        site.ways.back()->second_takes_sign =
            producers.is_constant(found->producer, producer.operands.size() - 1);
        ++merging_uses[found->producer];
      }
    }
    if (!site.ways.empty()) sites.push_back(std::move(site));
  }
  // ptxas merges a product if that makes it needless, and a sum into a strict comparison.
  for (ContractionSite& site : std::span(sites).subspan(first_site)) {
    const Statement& consumer = body[site.consumer];
    const auto unlikely = std::ranges::stable_partition(site.ways, [&](const auto& way) {
      if (consumer.has("ftz") != body[way->producer].has("ftz")) return false;
      if (!consumer.is("setp")) return uses[way->producer] == merging_uses[way->producer];
      return !consumer.has("ftz") && (consumer.has("gt") || consumer.has("lt") ||
                                      consumer.has("geu") || consumer.has("leu"));
    });
    site.ways.insert(unlikely.begin(), std::nullopt);
    for (std::optional<Contraction> way : std::vector(site.ways)) {
      if (!way || !way->negated) continue;
      way->second_takes_sign = !way->second_takes_sign;
      site.ways.push_back(way);
    }
  }
}

/// The toolkit's double-precision functions compute some values both with and without `.rn`. With
/// it on both, ptxas would compute them once, and the code would no longer equal the original's. So
/// such a twin stays as it is where no merging can come of that: it is a product, or a sum of two
/// values that are no products.
bool must_stay_apart(const Function& function, const Producers& producers, std::size_t place) {
  const Statement& open = function.body[place];
  if (type_of(open) != "f64" || open.operands.size() != 3) return false;
  const auto is_twin = [&](const Statement& other) {
    return other.is(open.name()) && other.word.ends_with(".rn.f64") && other.operands.size() == 3 &&
           other.operands[1] == open.operands[1] && other.operands[2] == open.operands[2];
  };
  const auto is_no_product = [&](std::size_t operand) {
    const std::optional<Contraction> found = producers.of(place, operand);
    if (!found) return false;
    const Statement& producer = function.body[found->producer];
    if (producer.is("ld")) {
      const std::string_view base = address_in(producer.operands.back()).base;
      return function.is_entry &&
             std::ranges::count(function.parameters, base, &Variable::name) > 0;
    }
    return producer.is("fma") || producer.is("add") || producer.is("sub") || producer.is("cvt");
  };
  return std::ranges::any_of(function.body, is_twin) &&
         (open.is("mul") || (is_no_product(1) && is_no_product(2)));
}

std::vector<Statement> statements_of(const std::string& code) {
  const std::string text = ".version 9.0 .target sm_75 .address_size 64 .func f() {" + code + "}";
  return std::move(parse("a contraction", text).functions.front().body);
}

/// Turns a dividend and a divisor into the two factors of their quotient, in ptxas's own steps. A
/// divisor that is too small or too large for the reciprocal is scaled, and the dividend with it.
std::string factors_of_quotient(const Statement& quotient, const std::string& dividend,
                                const std::string& divisor) {
  const char* const ftz = quotient.has("ftz") ? ".ftz" : "";
  const auto scale = [&](const std::string& value) {
    std::string code;
    const auto by = [&](const char* test, const char* factor) {
      code += fmt::format("@{} mul.rn{}.f32 {}, {}, {};", test, ftz, value, value, factor);
    };
    if (quotient.has("full")) by("%fk$large", "0f3E800000");
    if (!quotient.has("ftz")) by("%fk$small", "0f4B800000");
    return code;
  };
  const std::string tests = fmt::format(
      ".reg .pred %fk$small, %fk$large; .reg .f32 %fk$size; abs.f32 %fk$size, {};"
      "setp.gt{}.f32 %fk$large, %fk$size, 0f7E800000; setp.lt.f32 %fk$small, %fk$size, 0f00800000;",
      divisor, ftz);
  const std::string invert = fmt::format("rcp.approx.ftz.f32 {0}, {0};", divisor);
  if (quotient.is("div")) return "{" + tests + scale(divisor) + invert + scale(dividend) + "}";
  return fmt::format(
      "{{ {0} selp.f32 {1}, 0f4B800000, 0f3F800000, %fk$small;"
      "selp.f32 {1}, 0f3E800000, {1}, %fk$large; mul.rn.f32 {2}, {2}, {1}; {3} }}",
      tests, dividend, divisor, invert);
}

/// Edits one function.
class Writer {
 public:
  Writer(const Function& function, bool padded) : function_(function), padded_(padded) {}

  void write(std::size_t place, const std::optional<Contraction>& way) {
    Statement consumer = function_.body[place];
    std::string code;
    const auto negate = [&](std::string& value, const char* name) {
      code += fmt::format(".reg .b{0} {1}; neg.{2} {1}, {3};", bits_of(consumer), name,
                          type_of(consumer), value);
      value = name;
    };
    if (!way) {
      if (leaves_rounding_open(consumer)) consumer.word.insert(3, ".rn");
    } else if (auto [first, second] = keep_operands(way->producer); consumer.is("setp")) {
      if (function_.body[way->producer].is("add")) negate(second, "%fk$bound");
      consumer.operands[1] = {first};
      consumer.operands[2] = {second};
    } else {
      std::string addend = print(consumer.operands[3 - way->operand]);
      if (consumer.is("sub") && way->operand == 1) negate(addend, "%fk$addend");
      if (way->negated) negate(way->second_takes_sign ? second : first, "%fk$factor");
      if (padded_ && code.empty()) {
        negate(first, "%fk$minus");
        negate(first, "%fk$plus");
      }
      consumer.word.replace(0, 3, "fma.rn");
      consumer.operands = {consumer.operands[0], {first}, {second}, {addend}};
    }
    replaced_[place] = "{" + code + print(consumer) + "}";
  }

  [[nodiscard]] Function finish() const {
    Function result = function_;
    result.body = statements_of(declarations_);
    for (std::size_t i = 0; i < function_.body.size(); ++i) {
      const auto before = inserted_.find(i);
      const auto instead = replaced_.find(i);
      const auto add = [&](const std::string& code) {
        std::ranges::move(statements_of(code), std::back_inserter(result.body));
      };
      if (before != inserted_.end()) add(before->second);
      if (instead != replaced_.end()) {
        add(instead->second);
      } else {
        result.body.push_back(function_.body[i]);
      }
    }
    return result;
  }

 private:
  static int bits_of(const Statement& statement) {
    const std::string_view type = type_of(statement);
    if (type.ends_with("16")) return 16;
    return type == "f64" || type == "f32x2" ? 64 : 32;
  }

  /// Copies a producer's two operands to registers that nothing else sets, and names those.
  std::pair<std::string, std::string> keep_operands(std::size_t place) {
    const Statement& producer = function_.body[place];
    std::string first = fmt::format("%fk$first{}", place);
    std::string second = fmt::format("%fk$second{}", place);
    if (inserted_.contains(place)) return {first, second};
    const int bits = bits_of(producer);
    declarations_ += fmt::format(".reg .b{} {}, {};", bits, first, second);
    std::string& code = inserted_[place] =
        fmt::format("mov.b{0} {1}, {2}; mov.b{0} {3}, {4};", bits, first,
                    print(producer.operands[1]), second, print(producer.operands.back()));
    if (is_approximate_quotient(producer)) {
      code += factors_of_quotient(producer, first, second);
      replaced_[place] = fmt::format("mul{}.f32 {}, {}, {};", producer.has("ftz") ? ".ftz" : "",
                                     print(producer.operands[0]), first, second);
    }
    return {first, second};
  }

  const Function& function_;
  bool padded_;
  std::string declarations_;
  std::map<std::size_t, std::string> inserted_;  // Code that goes before a statement.
  std::map<std::size_t, std::string> replaced_;
};

}  // namespace

bool leaves_rounding_open(const Statement& statement) {
  if (!statement.is("mul") && !statement.is("add") && !statement.is("sub")) return false;
  const std::string_view type = type_of(statement);
  return (type.starts_with('f') || type.starts_with("bf")) && !statement.has("rn") &&
         !statement.has("rz") && !statement.has("rm") && !statement.has("rp");
}

bool merges_despite_rn(const Function& function) {
  constexpr std::string_view scales[] = {"0f3E000000", "0f3E800000", "0f3F000000", "0f40000000",
                                         "0f40800000", "0f41000000", "0fBE000000", "0fBE800000",
                                         "0fBF000000", "0fC0000000", "0fC0800000", "0fC1000000"};
  const auto may_merge = [&](const Statement& s) {
    if (s.operands.size() != 3) return false;
    if (type_of(s) == "f32x2") return s.is("add") || s.is("sub");
    return (s.is("mul") || is_approximate_quotient(s)) &&
           std::ranges::count(scales, s.operands[2][0]) > 0;
  };
  if (std::ranges::none_of(function.body, may_merge)) return false;
  const Producers producers(function);
  for (std::size_t i = 0; i < function.body.size(); ++i) {
    if (!may_merge(function.body[i])) continue;
    for (const std::size_t operand : {1, 2}) {
      const std::optional<Contraction> found = producers.of(i, operand);
      if (!found) continue;
      const Statement& producer = function.body[found->producer];
      if (producer.is("mul") ? type_of(producer) == "f32x2" : is_approximate_quotient(producer))
        return true;
    }
  }
  return false;
}

void close_rounding(Function& function) {
  const Producers producers(function);
  std::vector<std::size_t> open;
  for (std::size_t i = 0; i < function.body.size(); ++i) {
    if (leaves_rounding_open(function.body[i]) && !must_stay_apart(function, producers, i)) {
      open.push_back(i);
    }
  }
  for (const std::size_t i : open) function.body[i].word.insert(3, ".rn");
}

bool square_without_abs(Function& function) {
  const Function original = function;
  const Producers producers(original);
  const std::set<std::string_view> fixed = set_once(original);
  bool changed = false;
  for (std::size_t i = 0; i < function.body.size(); ++i) {
    Statement& square = function.body[i];
    if (!is_open(square, "mul") || square.operands[1] != square.operands[2]) continue;
    for (auto found = producers.of(i, 1); found; found = producers.of(found->producer, 1)) {
      const Statement& producer = original.body[found->producer];
      if (!producer.is("abs") || !fixed.contains(producer.operands.back()[0])) break;
      square.operands[1] = square.operands[2] = producer.operands.back();
      changed = true;
    }
  }
  return changed;
}

std::vector<ContractionSite> find_contraction_sites(std::span<const Function> functions) {
  std::vector<ContractionSite> sites;
  for (std::size_t i = 0; i < functions.size(); ++i) add_sites(functions[i], i, sites);
  return sites;
}

std::vector<Function> write_out(std::span<const Function> functions,
                                std::span<const ContractionSite> sites,
                                std::span<const std::size_t> choices, bool padded) {
  std::vector<Function> written;
  for (std::size_t number = 0; number < functions.size(); ++number) {
    Writer writer(functions[number], padded);
    for (std::size_t i = 0; i < choices.size(); ++i) {
      if (sites[i].function == number) writer.write(sites[i].consumer, sites[i].ways[choices[i]]);
    }
    written.push_back(writer.finish());
  }
  return written;
}

}  // namespace fatkernel::ptx
