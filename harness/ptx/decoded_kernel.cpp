#include "harness/ptx/decoded_kernel.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>

#include "harness/ptx/control_flow.hpp"
#include "harness/ptx/flow_graph.hpp"
#include "harness/ptx/operands.hpp"
#include "harness/support/text.hpp"

namespace fatkernel::ptx {
namespace {

using Code = Operation::Code;

/// Of a type such as "s32". 0 unless it holds an integer or a predicate.
std::uint8_t integer_bits(std::string_view type) {
  if (type == "pred") return 1;
  for (const std::uint8_t bits : {8, 16, 32, 64}) {
    if (type.substr(1) == std::to_string(bits) && type[0] != 'f') return bits;
  }
  return 0;
}

Code arithmetic_of(const Statement& statement) {
  static const std::map<std::string_view, Code> by_name = {
      {"mov", Code::copy},  {"cvt", Code::copy},    {"cvta", Code::copy},   {"add", Code::add},
      {"sub", Code::sub},   {"mul", Code::mul},     {"mad", Code::mad},     {"div", Code::div},
      {"rem", Code::rem},   {"min", Code::min},     {"max", Code::max},     {"and", Code::bit_and},
      {"or", Code::bit_or}, {"xor", Code::bit_xor}, {"not", Code::bit_not}, {"neg", Code::neg},
      {"shl", Code::shl},   {"shr", Code::shr},     {"selp", Code::select}};
  static const std::map<std::string_view, Code> by_test = {
      {"eq", Code::equal},        {"ne", Code::unequal},    {"lt", Code::less},
      {"lo", Code::less},         {"le", Code::less_equal}, {"ls", Code::less_equal},
      {"gt", Code::greater},      {"hi", Code::greater},    {"ge", Code::greater_equal},
      {"hs", Code::greater_equal}};
  const auto is_plain = [](const Tokens& operand) {
    return operand.size() == 1 || operand[0] == "-";
  };
  if (!std::ranges::all_of(statement.operands, is_plain)) return Code::unknown;
  if (statement.is("setp")) {
    const auto test = by_test.find(std::string_view(statement.word).substr(5, 2));
    return test != by_test.end() && statement.operands.size() == 3 ? test->second : Code::unknown;
  }
  if (statement.has("hi")) return statement.is("mul") ? Code::mul_high : Code::unknown;
  const auto found = by_name.find(statement.name());
  return found == by_name.end() ? Code::unknown : found->second;
}

/// Roughly those of an H100.
std::uint16_t cycles_of(const Statement& statement) {
  constexpr std::string_view special[] = {"ex2",  "lg2",   "sin", "cos",
                                          "tanh", "rsqrt", "mma", "wmma"};
  if (statement.is("div") || statement.is("rem") || statement.is("sqrt") || statement.is("rcp")) {
    return statement.word.ends_with("64") ? 250 : 60;
  }
  if (synchronises(statement) || std::ranges::count(special, statement.name()) > 0) return 25;
  if (statement.is("mov") || statement.is("cvta")) return 0;
  return statement.has("f64") ? 8 : 4;
}

class Decoder {
 public:
  explicit Decoder(const KernelFacts& kernel) : kernel_(kernel) {
    for (const char* index : {"%tid", "%ntid", "%ctaid", "%nctaid"}) {
      for (const char* axis : {".x", ".y", ".z"}) slot_of({std::string(index) + axis});
    }
    std::size_t start = 0;
    for (const Function* function : kernel.functions) {
      starts_[function->name] = start;
      start += count_instructions(*function).back() + 1;
    }
  }

  DecodedKernel run() {
    for (const Function* function : kernel_.functions) add(*function);
    return std::move(code_);
  }

 private:
  /// For each statement and the end, how many instructions stand before it.
  static std::vector<std::size_t> count_instructions(const Function& function) {
    std::vector<std::size_t> counts = {0};
    for (const Statement& statement : function.body) {
      counts.push_back(counts.back() + (statement.kind == Statement::Kind::instruction ? 1 : 0));
    }
    return counts;
  }

  Slot slot_of(const Tokens& operand) {
    const std::string text = print(operand);
    const bool is_common = !is_name(text) || is_index(base_of(text));
    const auto [place, is_new] =
        slots_.try_emplace({is_common ? nullptr : function_, text}, slots_.size());
    if (is_new) {
      auto& value = code_.initial_values.emplace_back();
      if (is_digit(operand.back()[0])) value = std::strtoull(text.c_str(), nullptr, 0);
    }
    return place->second;
  }

  void add(const Function& function) {
    function_ = &function;
    const std::size_t end = function.body.size();
    const std::vector<std::size_t> counts = count_instructions(function);
    const FlowGraph graph(function);
    std::vector<int> depths(end + 1);
    for (const std::vector<std::size_t>& loop : graph.loops()) {
      for (const std::size_t at : loop) ++depths[at];
    }
    std::vector<std::size_t> ahead(end + 1);  // The longest way to the end, taking no loop twice.
    for (const std::size_t at : graph.running_order() | std::views::reverse) {
      for (const std::size_t next : graph.next(at))
        ahead[at] = std::max(ahead[at], ahead[next] + 1);
    }
    for (std::size_t at = 0; at < end; ++at) {
      const Statement& statement = function.body[at];
      if (statement.kind != Statement::Kind::instruction) continue;
      Operation& operation = code_.operations.emplace_back(decode(statement));
      operation.is_in_loop = depths[at] > 0;
      if (operation.code != Code::branch) continue;
      const auto appeal = [&](std::size_t next) {
        return std::pair(depths[next] >= depths[at], next <= at ? end : ahead[next]);
      };
      const std::size_t target = std::ranges::max(graph.next(at), {}, appeal);
      operation.presumed_taken = target != at + 1;
      operation.target =
          starts_.at(function.name) + counts[statement.is("brx") ? target : graph.next(at).front()];
    }
    code_.operations.push_back({Code::leave});
  }

  Operation decode(const Statement& statement) {
    Operation operation{.cycles = cycles_of(statement), .guard_negated = statement.guard_negated};
    if (!statement.guard.empty()) operation.guard = slot_of({statement.guard});
    for (const std::string_view name : destinations(statement)) {
      operation.results.push_back(slot_of({std::string(name)}));
    }
    if (statement.is("bra") || statement.is("brx")) {
      operation.code = Code::branch;
    } else if (statement.is("ret") || statement.is("exit")) {
      operation.code = Code::leave;
    } else if (statement.is("call")) {
      if (const auto callee = starts_.find(call_in(statement).callee); callee != starts_.end()) {
        operation.code = Code::call;
        operation.target = callee->second;
      }
    } else if (std::ranges::any_of(statement.operands, is_address)) {
      decode_access(statement, operation);
    } else {
      decode_arithmetic(statement, operation);
    }
    return operation;
  }

  void decode_arithmetic(const Statement& statement, Operation& operation) {
    const std::string_view word = statement.word;
    const std::size_t last = word.rfind('.');
    operation.bits = operation.result_bits = integer_bits(word.substr(last + 1));
    operation.is_signed = word[last + 1] == 's';
    if (statement.has("wide")) operation.result_bits *= 2;
    if (statement.is("cvt")) {
      const std::size_t before = word.rfind('.', last - 1) + 1;
      operation.result_bits = integer_bits(word.substr(before, last - before));
    }
    if (operation.bits > 0 && operation.result_bits > 0) operation.code = arithmetic_of(statement);
    if (statement.is("bar") || statement.is("barrier")) operation.code = Code::barrier;
    for (const Tokens& operand : statement.operands | std::views::drop(1)) {
      operation.inputs.push_back(slot_of(operand[0] == "{" ? Tokens{operand[1]} : operand));
    }
  }

  void decode_access(const Statement& access, Operation& operation) {
    const Tokens& address = *std::ranges::find_if(access.operands, is_address);
    operation.inputs = {slot_of({address[1]})};
    for (const std::string_view name : sources(access)) {
      operation.inputs.push_back(slot_of({std::string(name)}));
    }
    if (address.size() > 4) {
      const Tokens offset(address.begin() + 3, address.end() - 1);
      operation.offset = std::strtoll(print(offset).c_str(), nullptr, 0);
    }
    const std::vector<Variable>& parameters = kernel_.functions.front()->parameters;
    const auto parameter = std::ranges::find(parameters, address[1], &Variable::name);
    if (access.is("ld") && parameter != parameters.end()) {
      operation.code = Code::argument;
      operation.offset += static_cast<std::int64_t>(parameter->offset);
      operation.bits = static_cast<std::uint8_t>(8 * std::min<std::size_t>(lane_bytes(access), 8));
      operation.is_signed = access.word[access.word.rfind('.') + 1] == 's';
    } else if (access.has("shared") || access.has("local") || access.has("const")) {
      operation.cycles = 25;
    } else if (!access.has("param")) {
      const std::size_t lanes = access.has("v4") ? 4 : access.has("v2") ? 2 : 1;
      operation.bytes = static_cast<std::uint8_t>(lanes * lane_bytes(access));
      const Code load = access.has("nc") ? Code::cached_load : Code::load;
      operation.code = operation.results.empty() ? Code::store : load;
      if (access.is("atom")) operation.code = Code::atomic;
    }
  }

  const KernelFacts& kernel_;
  const Function* function_ = nullptr;
  std::map<std::string_view, std::size_t> starts_;
  std::map<std::pair<const Function*, std::string>, Slot> slots_;
  DecodedKernel code_;
};

}  // namespace

DecodedKernel decode(const KernelFacts& kernel) { return Decoder(kernel).run(); }

}  // namespace fatkernel::ptx
