#include "harness/ptx/effort.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <map>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "harness/ptx/facts.hpp"
#include "harness/ptx/flow_graph.hpp"
#include "harness/ptx/operands.hpp"
#include "harness/support/text.hpp"

namespace fatkernel::ptx {

/// An index into a thread's values. Constants have one too. The first twelve are the x, y and z of
/// %tid, %ntid, %ctaid and %nctaid.
using Slot = std::uint32_t;

struct Operation {
  // clang-format off
  enum class Code : std::uint8_t {
    unknown, copy, add, sub, mul, mul_high, mad, div, rem, min, max, bit_and, bit_or, bit_xor,
    bit_not, neg, shl, shr, select, equal, unequal, less, less_equal, greater, greater_equal,
    argument, load, cached_load, store, atomic, barrier, branch, call, print, leave
  };
  // clang-format on

  Code code = Code::unknown;
  std::uint8_t bits = 64;  ///< Of its operands.
  std::uint8_t result_bits = 64;
  bool is_signed = false;
  std::uint8_t bytes = 0;    ///< That it moves to or from global memory.
  std::uint16_t cycles = 0;  ///< Until its result is there.
  std::optional<Slot> guard{};
  bool guard_negated = false;
  std::vector<Slot> results{};
  std::vector<Slot> inputs{};  ///< For an access, first the address's base.
  std::int64_t offset = 0;     ///< Of an access from that base, or of an argument among the others.
  /// Of a branch or a call.
  std::size_t target = 0;
  /// What a branch does if its condition is not known: it stays in its loop, or goes the longer
  /// way.
  bool presumed_taken = false;
  bool is_in_loop = false;
};

/// A kernel in a form that the host can step through quickly. Only integers have values.
struct DecodedKernel {
  std::vector<Operation> operations{};                         ///< The entry's first.
  std::vector<std::optional<std::uint64_t>> initial_values{};  ///< One for each slot.
};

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
      } else if (call_in(statement).callee == "vprintf") {
        operation.code = Code::print;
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

/// The kernel must have no refusal.
DecodedKernel decode(const KernelFacts& kernel) { return Decoder(kernel).run(); }

using Integer = std::optional<std::uint64_t>;

/// A thread that runs more takes several microseconds at the least.
constexpr std::size_t most_followed_instructions = 5000;

constexpr std::size_t l1_cycles = 35;
constexpr std::size_t l2_cycles = 290;
constexpr std::size_t branch_cycles = 10;

std::uint64_t extended(std::uint64_t value, int bits, bool is_signed) {
  const int unused = 64 - bits;
  return is_signed ? static_cast<std::int64_t>(value << unused) >> unused
                   : (value << unused) >> unused;
}

Integer compute(const Operation& operation, const std::array<Integer, 3>& inputs) {
  using enum Operation::Code;
  if (operation.code == select)
    return inputs[2] ? inputs[(*inputs[2] & 1) != 0 ? 0 : 1] : Integer();
  // A bound ends a loop even if loaded data is its other condition.
  if (operation.code == bit_and && (inputs[0] == 0 || inputs[1] == 0)) return 0;
  if (operation.code == bit_or && operation.bits == 1 && (inputs[0] == 1 || inputs[1] == 1))
    return 1;
  if (!inputs[0] || !inputs[1] || !inputs[2]) return std::nullopt;
  const std::uint64_t a = extended(*inputs[0], operation.bits, operation.is_signed);
  const std::uint64_t b = extended(*inputs[1], operation.bits, operation.is_signed);
  __extension__ using Wide = __int128;
  const Wide x = operation.is_signed ? Wide{static_cast<std::int64_t>(a)} : Wide{a};
  const Wide y = operation.is_signed ? Wide{static_cast<std::int64_t>(b)} : Wide{b};
  // clang-format off
  switch (operation.code) {
    case copy: return a;
    case add: return a + b;
    case sub: return a - b;
    case mul: return a * b;
    case mul_high: return operation.bits < 64 ? Integer((x * y) >> operation.bits) : Integer();
    case mad: return (a * b) + *inputs[2];
    case div: return y != 0 ? Integer(x / y) : Integer();
    case rem: return y != 0 ? Integer(x % y) : Integer();
    case min: return std::min(x, y);
    case max: return std::max(x, y);
    case bit_and: return a & b;
    case bit_or: return a | b;
    case bit_xor: return a ^ b;
    case bit_not: return ~a;
    case neg: return -a;
    case shl: return b < 64 ? a << b : 0;
    case shr: return x >> std::min<std::uint64_t>(b, 64);
    case equal: return x == y;
    case unequal: return x != y;
    case less: return x < y;
    case less_equal: return x <= y;
    case greater: return x > y;
    case greater_equal: return x >= y;
    default: return std::nullopt;
  }
  // clang-format on
}

/// One thread. Its instructions overlap as far as their operands allow, except that none passes a
/// branch or a barrier, and no ordinary load passes a store.
class Thread {
 public:
  /// Places run from 0 to 1. Without one, the index is unknown.
  Thread(const DecodedKernel& code, const KernelLaunch& launch,
         std::optional<double> place_in_block, std::optional<double> place_in_grid)
      : operations_(code.operations),
        arguments_(launch.arguments),
        values_(code.initial_values),
        ready_(values_.size()) {
    set_indices(0, launch.block, place_in_block);
    set_indices(6, launch.grid, place_in_grid);
  }

  Effort run() {
    std::vector<std::size_t> returns;
    for (std::size_t at = 0; effort_.instructions < most_followed_instructions;) {
      const Operation& operation = operations_[at++];
      saw_loop = saw_loop || operation.is_in_loop;
      effort_.instructions += operation.cycles > 0 ? 1 : 0;
      Integer runs = operation.guard ? values_[*operation.guard] : 1;
      if (runs) runs = (*runs & 1) != (operation.guard_negated ? 1 : 0);
      switch (operation.code) {
        case Operation::Code::branch:
          floor_ = std::max(start_of(operation), last_start_) + branch_cycles;
          if (runs.value_or(operation.presumed_taken) != 0) at = operation.target;
          if (!runs) is_sure_ = false;
          break;
        case Operation::Code::print:
          effort_.prints = effort_.prints || (is_sure_ && runs == 1);
          break;
        case Operation::Code::call:
          returns.push_back(std::exchange(at, operation.target));
          break;
        case Operation::Code::leave:
          if (runs != 1) break;
          if (returns.empty()) return finished(true);
          at = returns.back();
          returns.pop_back();
          break;
        default:
          if (runs != 0) execute(operation, runs.has_value());
      }
    }
    return finished(false);
  }

  bool saw_loop = false;

 private:
  void set_indices(Slot first, Extent extent, std::optional<double> place) {
    for (const unsigned side : {extent.x, extent.y, extent.z}) {
      values_[first] = place ? Integer(*place * (side - 1)) : Integer();
      values_[first++ + 3] = side;
    }
  }

  Effort finished(bool is_bounded) {
    effort_.cycles = std::max({effort_.cycles, floor_, 2 * effort_.instructions});
    effort_.is_bounded = is_bounded;
    return effort_;
  }

  [[nodiscard]] std::size_t start_of(const Operation& operation) const {
    std::size_t start = std::max(floor_, operation.guard ? ready_[*operation.guard] : 0);
    for (const Slot input : operation.inputs) start = std::max(start, ready_[input]);
    return start;
  }

  /// Whether the thread has lately read the same line, which is then in L1.
  bool is_cached(const Operation& load) {
    const Integer base = values_[load.inputs[0]];
    if (!base) return false;
    const std::uint64_t line = (*base + load.offset) / 128;
    return std::exchange(lines_[line % lines_.size()], line) == line;
  }

  void execute(const Operation& operation, bool surely) {
    using enum Operation::Code;
    std::size_t start = start_of(operation);
    std::size_t cycles = operation.cycles;
    if (operation.code == load || operation.code == atomic) start = std::max(start, last_store_);
    if (operation.code == store || operation.code == atomic)
      last_store_ = std::max(start, last_store_);
    if (operation.code == load || operation.code == cached_load) {
      cycles = is_cached(operation) ? l1_cycles : l2_cycles;
    }
    if (operation.code == atomic) cycles = 2 * l2_cycles;
    if (operation.code == barrier) floor_ = effort_.cycles + cycles;
    last_start_ = std::max(last_start_, start);
    effort_.global_bytes += operation.bytes;
    effort_.cycles = std::max(effort_.cycles, start + cycles);

    std::array<Integer, 3> inputs = {0, 0, 0};
    for (std::size_t i = 0; i < std::min(operation.inputs.size(), inputs.size()); ++i) {
      inputs[i] = values_[operation.inputs[i]];
    }
    for (std::size_t lane = 0; lane < operation.results.size(); ++lane) {
      Integer value;
      if (surely && operation.code != unknown) {
        value = operation.code == argument ? read_argument(operation, lane)
                                           : compute(operation, inputs);
      }
      if (value) value = extended(*value, operation.result_bits, false);
      values_[operation.results[lane]] = value;
      ready_[operation.results[lane]] = start + cycles;
    }
  }

  [[nodiscard]] Integer read_argument(const Operation& load, std::size_t lane) const {
    const std::size_t bytes = load.bits / 8;
    const std::size_t offset = load.offset + (lane * bytes);
    if (offset >= arguments_.size() || bytes > arguments_.size() - offset) return std::nullopt;
    std::uint64_t value = 0;
    std::memcpy(&value, &arguments_[offset], bytes);
    return extended(value, load.bits, load.is_signed);
  }

  const std::vector<Operation>& operations_;
  const std::vector<std::byte>& arguments_;
  std::vector<Integer> values_;
  std::vector<std::size_t> ready_;  // The cycle from which each value is there.
  std::array<std::uint64_t, 61> lines_{};
  bool is_sure_ = true;  // No branch so far has depended on what is not known.
  std::size_t floor_ = 0;
  std::size_t last_start_ = 0;
  std::size_t last_store_ = 0;
  Effort effort_;
};

}  // namespace

EffortEstimator::EffortEstimator(const KernelFacts& kernel)
    : code_(std::make_shared<const DecodedKernel>(decode(kernel))) {}

Effort EffortEstimator::of(const KernelLaunch& launch) const {
  Effort most;
  bool saw_loop = false;
  for (const auto& [in_block, in_grid] : {std::pair(0.0, 0.0), {1, 0}, {0.5, 0.5}, {0, 1}}) {
    Thread thread(*code_, launch, in_block, in_grid);
    Effort effort = thread.run();
    effort.prints = most.prints = effort.prints || most.prints;
    if (!effort.is_bounded) return effort;
    if (effort.cycles >= most.cycles) most = effort;
    saw_loop = saw_loop || thread.saw_loop;
  }
  if (!saw_loop) {
    // Other threads may enter a loop, unless the arguments keep all of them out.
    Thread any(*code_, launch, std::nullopt, std::nullopt);
    any.run();
    most.is_bounded = !any.saw_loop;
  }
  return most;
}

}  // namespace fatkernel::ptx
