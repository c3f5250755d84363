// Whatever is not understood here gives an unknown value, or an access at an unknown address.
#include <algorithm>
#include <cstdlib>
#include <map>
#include <ranges>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "harness/ptx/footprint/address_code.hpp"
#include "harness/ptx/footprint/scopes.hpp"
#include "harness/ptx/operands.hpp"
#include "harness/support/text.hpp"

namespace fatkernel::ptx::address {
namespace {

using Code = Op::Code;

constexpr std::size_t most_ops = 400'000;

/// Of an integer or a predicate. Other types have no bits.
struct Type {
  std::uint8_t bits = 0;
  bool is_signed = false;
};

Type type_named(std::string_view name) {
  if (name == "pred") return {1};
  if (name.empty() || std::string_view("bus").find(name[0]) == std::string_view::npos) return {};
  for (const auto& [digits, bits] : {std::pair("8", 8), {"16", 16}, {"32", 32}, {"64", 64}}) {
    if (name.substr(1) == digits) return {static_cast<std::uint8_t>(bits), name[0] == 's'};
  }
  return {};
}

std::vector<std::string_view> modifiers_of(const Statement& statement) {
  std::vector<std::string_view> modifiers;
  for (const auto part : std::views::split(statement.word, '.') | std::views::drop(1))
    modifiers.emplace_back(part.begin(), part.end());
  return modifiers;
}

/// The elements of a load, a store or an atomic.
struct Elements {
  Type type{};
  std::uint32_t bytes = 0, count = 1;
};

Elements elements_of(const Statement& access) {
  static const std::map<std::string_view, std::uint32_t> other_bytes = {
      {"f16", 2}, {"bf16", 2}, {"f32", 4}, {"f16x2", 4}, {"bf16x2", 4}, {"f64", 8}, {"b128", 16}};
  Elements elements;
  for (const std::string_view modifier : modifiers_of(access)) {
    if (const Type type = type_named(modifier); type.bits >= 8) {
      elements = {type, type.bits / 8U, elements.count};
    } else if (const auto other = other_bytes.find(modifier); other != other_bytes.end()) {
      elements.bytes = other->second;
    } else if (modifier.size() == 2 && modifier[0] == 'v') {
      elements.count = modifier[1] - '0';
    }
  }
  return elements;
}

/// A sum of whole numbers with their signs, such as `+ -4`. With no tokens it is 0.
std::optional<std::uint64_t> integer_in(std::span<const std::string> tokens) {
  std::uint64_t sum = 0;
  bool is_negative = false;
  for (const std::string& token : tokens) {
    if (token == "-") is_negative = !is_negative;
    if (token == "+" || token == "-") continue;
    char* end = nullptr;
    const std::uint64_t value = std::strtoull(token.c_str(), &end, 0);
    if (!is_digit(token[0]) || (*end != '\0' && std::string_view(end) != "U")) return std::nullopt;
    sum += std::exchange(is_negative, false) ? -value : value;
  }
  return sum;
}

/// What stands between an operand's brackets or braces.
std::span<const std::string> inside_of(const Tokens& operand) {
  if (operand.size() < 2) return {};
  return std::span(operand).subspan(1, operand.size() - 2);
}

/// The lanes of `{a, b}`, or else the operand itself.
std::vector<Tokens> lanes_of(const Tokens& operand) {
  if (operand[0] != "{") return {operand};
  std::vector<Tokens> lanes(1);
  for (const std::string& token : inside_of(operand)) {
    if (token == ",") lanes.emplace_back();
    if (token != ",") lanes.back().push_back(token);
  }
  return lanes;
}

/// What the functions of one kernel share.
struct Output {
  const KernelFacts& kernel;
  AddressCode code{};
  std::map<std::tuple<Base, std::uint64_t, std::uint32_t>, Slot> constants{};
  std::uint64_t local_bytes = 0;
  std::size_t statements = 0;  ///< A helper's count once for each call.

  [[nodiscard]] bool is_too_long() const {
    return std::max(code.ops.size(), statements) >= most_ops;
  }

  Slot new_register() { return code.registers++; }

  Slot constant(Constant value) {
    const auto [known, is_new] = constants.try_emplace({value.base, value.value, value.variable},
                                                       constant_mark + constants.size());
    if (is_new) code.constants.push_back(value);
    return known->second;
  }
};

/// Translates one function, once for each call of it.
class Translator {
 public:
  /// `frames` are the caller's, for the function's results and then its parameters.
  Translator(Output& output, const Function& function, std::span<const Slot> frames)
      : output_(output), ops_(output.code.ops), function_(function), scopes_(function) {
    std::size_t place = 0;
    for (const auto* list : {&function.results, &function.parameters}) {
      for (const Variable& variable : *list) {
        if (place < frames.size()) places_[&variable] = frames[place++];
      }
    }
    const std::set<std::string_view> fixed = set_once(function);
    for (const Statement& statement : function.body) {
      if (statement.kind != Statement::Kind::instruction || statement.is("call")) continue;
      for (const Tokens& operand : statement.operands) {
        if (!is_address(operand)) unbracketed_.insert(operand[0]);
      }
      if (!function.is_entry || !statement.is("mov") || statement.operands.size() != 2) continue;
      const auto& [to, from] = std::tie(statement.operands[0], statement.operands[1]);
      const auto parameter = std::ranges::find(function.parameters, from[0], &Variable::name);
      if (parameter != function.parameters.end() && from.size() == 1 && fixed.contains(to[0]))
        aliases_[to[0]] = output_.constant({Base::arguments, parameter->offset});
    }
  }

  // NOLINTNEXTLINE(misc-no-recursion): as deep as the calls go, and recursive kernels are refused.
  void run() {
    std::vector<std::size_t> starts;  // Of each statement, and of what follows the function.
    output_.statements += function_.body.size();
    for (; at_ < function_.body.size() && !output_.is_too_long(); ++at_) {
      starts.push_back(ops_.size());
      const Statement& statement = function_.body[at_];
      if (statement.kind != Statement::Kind::instruction) continue;
      const std::size_t skip = ops_.size();
      if (!statement.guard.empty()) {
        emit({.code = Code::branch,
              .in = {value_of({statement.guard}), no_slot, no_slot},
              .is_negated = !statement.guard_negated});
      }
      add(statement);
      if (!statement.guard.empty()) ops_[skip].taken = ops_.size();
    }
    starts.resize(function_.body.size() + 1, ops_.size());
    for (const auto& [op, statement] : jumps_) ops_[op].taken = starts[statement];
  }

 private:
  Slot emit(const Op& op) {
    ops_.push_back(op);
    return op.to;
  }

  Slot compute(Code code, Type type, Slot a, Slot b = no_slot, Slot c = no_slot) {
    last_computed_ = output_.new_register();
    return emit({code, last_computed_, {a, b, c}, type.bits, type.is_signed});
  }

  Slot number(std::uint64_t value) { return output_.constant({Base::number, value}); }
  Slot wild() { return output_.constant({}); }

  void jump_to(std::size_t statement, Slot condition = no_slot) {
    jumps_.emplace_back(ops_.size(), statement);
    const Code code = condition == no_slot ? Code::jump : Code::branch;
    emit({.code = code, .in = {condition, no_slot, no_slot}});
  }

  /// `no_slot` unless it names a register for one integer or predicate.
  Slot register_named(const std::string& name) {
    const Variable* variable = scopes_.variable(at_, name);
    if (variable == nullptr || variable->space != StateSpace::reg ||
        8 * variable->bytes > std::max<std::size_t>(type_named(variable->type).bits, 8)) {
      return no_slot;
    }
    const auto [known, is_new] = registers_.try_emplace({variable, name});
    if (is_new) known->second = output_.new_register();
    return known->second;
  }

  /// `no_slot` unless it names a call's parameter.
  Slot frame_named(std::string_view name) {
    const Variable* variable = scopes_.variable(at_, name);
    if (variable == nullptr || variable->space != StateSpace::param || is_argument(variable))
      return no_slot;
    const auto [known, is_new] = places_.try_emplace(variable);
    if (is_new) known->second = output_.new_register();
    return known->second;
  }

  [[nodiscard]] bool is_argument(const Variable* variable) const {
    return function_.is_entry && std::ranges::any_of(function_.parameters, [&](const Variable& p) {
             return &p == variable;
           });
  }

  Slot special_register(std::string_view name) {
    static const std::map<std::string_view, Slot> indices = {
        {"%tid", tid}, {"%ntid", ntid}, {"%ctaid", ctaid}, {"%nctaid", nctaid}};
    if (name == "%laneid") return laneid;
    if (name == "WARP_SZ") return number(32);
    const auto index = indices.find(base_of(name));
    const std::size_t axis = std::string_view("xyz").find(name.back());
    return index != indices.end() && axis < 3 ? index->second + axis : wild();
  }

  Slot value_named(const std::string& name) {
    if (const auto alias = aliases_.find(name); alias != aliases_.end()) return alias->second;
    if (const Slot slot = register_named(name); slot != no_slot) return slot;
    const KernelFacts& kernel = output_.kernel;
    const Variable* variable = scopes_.variable(at_, name);
    if (variable == nullptr) {
      const auto found = std::ranges::find(kernel.variables, name, &Variable::name);
      if (found == kernel.variables.end()) return special_register(name);
      variable = *found;
    }
    if (is_argument(variable)) return output_.constant({Base::arguments, variable->offset});
    if (variable->space == StateSpace::local) {
      const auto [known, is_new] = places_.try_emplace(variable);
      if (is_new) known->second = output_.constant({Base::frame, output_.local_bytes});
      if (is_new) output_.local_bytes += variable->bytes;
      return known->second;
    }
    if (variable->space == StateSpace::reg) return wild();  // A double may hold a pointer's bits.
    if (variable->space != StateSpace::global || variable->is_literal())
      return output_.constant({Base::hidden});
    const auto place = std::ranges::find(kernel.device_variables, variable);
    if (place == kernel.device_variables.end()) return wild();
    return output_.constant(
        {Base::variable, 0, static_cast<std::uint32_t>(place - kernel.device_variables.begin())});
  }

  Slot value_of(const Tokens& operand) {
    if (operand.size() == 2 && operand[0] == "!")
      return compute(Code::bit_xor, {1}, value_named(operand[1]), number(1));
    const bool is_named = !operand.empty() && is_name(operand[0]);
    const auto integer = integer_in(std::span(operand).subspan(is_named ? 1 : 0));
    if (!integer || operand.empty()) return wild();
    if (!is_named) return number(*integer);
    const Slot named = value_named(operand[0]);
    return *integer == 0 ? named : compute(Code::add, {64}, named, number(*integer));
  }

  /// A load or a conversion fills a wider register according to its type.
  void assign(const Tokens& operand, Slot value, Type type) {
    const Slot to = operand.size() == 1 ? register_named(operand[0]) : no_slot;
    if (to == no_slot) return;
    const bool is_wider = type_named(scopes_.variable(at_, operand[0])->type).bits > type.bits;
    if (!is_wider && value == last_computed_ && ops_.back().to == value &&
        ops_.back().bits <= type.bits) {
      ops_.back().to = to;  // That saves a copy.
      return;
    }
    emit({is_wider ? Code::extend : Code::copy,
          to,
          {value, no_slot, no_slot},
          type.bits,
          type.is_signed});
  }

  void forget_results(const Statement& statement) {
    for (const std::string_view name : destinations(statement)) {
      if (const Slot to = register_named(std::string(name)); to != no_slot)
        emit({Code::unknown, to});
    }
  }

  void touch_anywhere(bool reads, bool writes) {
    if (reads) emit({.code = Code::read, .in = {wild(), no_slot, no_slot}});
    if (!writes) return;
    emit({.code = Code::write, .in = {wild(), no_slot, no_slot}});
    emit({Code::store, local_memory, {wild(), wild(), no_slot}});
  }

  void add(const Statement& statement) {  // NOLINT(misc-no-recursion)
    if (statement.is("bra")) {
      jump_to(scopes_.label(at_, statement.operands[0][0]));
    } else if (statement.is("brx") && !statement.operands.empty()) {
      add_switch(statement);
    } else if (statement.is("ret") || statement.is("exit")) {
      jump_to(function_.body.size());
    } else if (statement.is("call")) {
      add_call(statement);
    } else if (std::ranges::any_of(statement.operands, is_address)) {
      add_access(statement);
    } else if (!destinations(statement).empty() && !add_arithmetic(statement)) {
      forget_results(statement);
    }
  }

  /// Its table is the directive behind a label.
  void add_switch(const Statement& statement) {
    const std::vector<Statement>& body = function_.body;
    const std::size_t table = scopes_.label(at_, statement.operands.back()[0]) + 1;
    if (table >= body.size() || body[table].word != ".branchtargets") {
      output_.statements = most_ops;
      return;
    }
    const Slot index = value_of(statement.operands[0]);
    const std::vector<Tokens>& targets = body[table].operands;
    for (std::size_t i = 0; i < targets.size(); ++i) {
      // A range of labels, such as `L<4>`, is not understood.
      if (targets[i].size() > 1) output_.statements = most_ops;
      const bool is_last = i + 1 == targets.size();
      jump_to(scopes_.label(at_, targets[i][0]),
              is_last ? no_slot : compute(Code::equal, {32}, index, number(i)));
    }
  }

  void add_call(const Statement& statement) {  // NOLINT(misc-no-recursion)
    const Call call = call_in(statement);
    const std::vector<const Function*>& functions = output_.kernel.functions;
    const auto callee = std::ranges::find(functions, call.callee, &Function::name);
    std::vector<Slot> frames;
    for (const Names* names : {&call.results, &call.arguments}) {
      for (const std::string_view name : *names) frames.push_back(frame_named(name));
    }
    for (const Slot frame : std::span(frames).first(call.results.size())) {
      if (frame != no_slot) emit({Code::store, frame, {wild(), wild(), no_slot}});
    }
    forget_results(statement);
    if (callee != functions.end() && std::ranges::count(frames, no_slot) == 0 &&
        frames.size() == (*callee)->results.size() + (*callee)->parameters.size()) {
      Translator(output_, **callee, frames).run();
    } else if (call.callee != "__assertfail") {
      touch_anywhere(true, call.callee != "vprintf");
    }
  }

  void add_access(const Statement& statement) {
    const std::vector<Tokens>& operands = statement.operands;
    const bool is_atomic = statement.is("atom") || statement.is("red");
    const bool loads = statement.is("ld") || statement.is("ldu");
    if (statement.is("cp") && statement.has("global") && operands.size() > 2) {
      add_copy(statement);
    } else if (statement.has("shared") || statement.has("const") || statement.is("prefetch") ||
               statement.is("prefetchu") || statement.is("ldmatrix") || statement.is("stmatrix") ||
               statement.is("mbarrier")) {
      forget_results(statement);
    } else if (const Elements elements = elements_of(statement);
               (loads || is_atomic || statement.is("st")) && elements.bytes > 0 &&
               operands.size() > 1) {
      const Tokens& address = *std::ranges::find_if(operands, is_address);
      if (!statement.has("local") && !statement.has("param")) {
        if (loads || is_atomic) touch(Code::read, address, elements.bytes * elements.count);
        if (!loads) touch(Code::write, address, elements.bytes * elements.count);
      }
      if (!statement.has("global")) follow_contents(statement, address, elements, loads);
      if (statement.has("global") || is_atomic) forget_results(statement);
    } else {
      const bool only_reads = statement.has("load") || statement.is("tex") ||
                              statement.is("tld4") || statement.is("suld");
      touch_anywhere(true, !only_reads);
      forget_results(statement);
    }
  }

  /// A fourth operand of `cp.async` says how many bytes it reads, or whether it reads any.
  void add_copy(const Statement& statement) {
    const std::vector<Tokens>& operands = statement.operands;
    const bool is_limited =
        operands.size() > (statement.word.find("cache_hint") == std::string::npos ? 3 : 4);
    if (const auto bytes = integer_in(operands[is_limited ? 3 : 2])) {
      if (*bytes > 0) touch(Code::read, operands[1], *bytes);
      return;
    }
    const std::size_t skip = ops_.size();
    emit({.code = Code::branch, .in = {wild(), no_slot, no_slot}});
    touch(Code::read, operands[1], integer_in(operands[2]).value_or(16));
    ops_[skip].taken = ops_.size();
  }

  /// An access with the address's base in its first input.
  Op at_address(Code code, const Tokens& address, std::size_t bytes) {
    const auto inside = inside_of(address);
    const auto offset = inside.empty() ? std::nullopt : integer_in(inside.subspan(1));
    return {.code = code,
            .in = {offset ? value_of({inside[0]}) : wild(), no_slot, no_slot},
            .bytes = static_cast<std::uint32_t>(bytes),
            .offset = static_cast<std::int64_t>(offset.value_or(0))};
  }

  void touch(Code code, const Tokens& address, std::size_t bytes) {
    emit(at_address(code, address, bytes));
  }

  /// For an access that may be to the arguments or a frame, whose contents are followed.
  void follow_contents(const Statement& statement, const Tokens& address, Elements elements,
                       bool loads) {
    Op op = at_address(loads ? Code::load : Code::store, address, elements.bytes);
    Slot frame = frame_named(address[1]);
    if (frame != no_slot) {
      // What is written through a parameter's address is not followed.
      const bool is_followed = !unbracketed_.contains(address[1]) && op.in[0] != wild();
      op.in[0] = is_followed ? output_.constant({Base::frame}) : wild();
    }
    if (frame == no_slot) frame = local_memory;
    const std::vector<Tokens> lanes = lanes_of(statement.operands[loads ? 0 : 1]);
    const bool is_plain =
        elements.type.bits > 0 && lanes.size() == elements.count && (loads || statement.is("st"));
    std::vector<Slot> loaded;
    for (std::size_t lane = 0; lane < elements.count; ++lane, op.offset += elements.bytes) {
      if (loads && is_plain) {
        op.to = loaded.emplace_back(output_.new_register());
        op.in[1] = frame;
        emit(op);
      } else if (!loads) {
        op.to = frame;
        op.in[1] = is_plain ? value_of(lanes[lane]) : wild();
        emit(op);
      }
    }
    if (loads && !is_plain) forget_results(statement);
    for (std::size_t i = 0; i < loaded.size(); ++i) assign(lanes[i], loaded[i], elements.type);
  }

  /// False, with no register set, unless it is an integer instruction that is understood.
  bool add_arithmetic(const Statement& statement) {
    const std::vector<std::string_view> modifiers = modifiers_of(statement);
    Type type = modifiers.empty() ? Type() : type_named(modifiers.back());
    const std::vector<Tokens>& operands = statement.operands;
    if (type.bits == 0 || operands.size() < 2 || statement.has("sat") || statement.has("relu") ||
        statement.has("pack")) {
      return false;
    }
    if (statement.is("mov") && (operands[0][0] == "{" || operands[1][0] == "{"))
      return modifiers.size() == 1 && add_packing(operands[0], operands[1], type);
    if (operands[0].size() != 1) return false;
    std::vector<Slot> in;
    for (const Tokens& operand : operands | std::views::drop(1)) in.push_back(value_of(operand));
    in.resize(4, no_slot);
    Slot result = no_slot;
    if (statement.is("cvt") && modifiers.size() == 2) {
      const Type from = std::exchange(type, type_named(modifiers[0]));
      if (type.bits > 0)
        result = type.bits > from.bits ? compute(Code::extend, from, in[0]) : in[0];
    } else if (statement.is("cvta")) {
      const bool is_hidden = statement.has("shared") || statement.has("const");
      result = is_hidden ? output_.constant({Base::hidden}) : in[0];
    } else if (statement.is("setp")) {
      result = compare(modifiers, std::exchange(type, {1}), in);
    } else if (statement.is("mul") || statement.is("mad")) {
      result = multiply(statement, type, in);
    } else if (statement.is("bfe") || statement.is("bfi")) {
      result = move_field(statement, type, in);
    } else {
      result = apply(statement.name(), type, in);
    }
    if (result != no_slot) assign(operands[0], result, type);
    return result != no_slot;
  }

  Slot apply(std::string_view name, Type type, std::span<const Slot> in) {
    static const std::map<std::string_view, Code> binary = {
        {"add", Code::add},   {"sub", Code::sub},     {"div", Code::div},    {"rem", Code::rem},
        {"min", Code::min},   {"max", Code::max},     {"shl", Code::shl},    {"shr", Code::shr},
        {"or", Code::bit_or}, {"and", Code::bit_and}, {"xor", Code::bit_xor}};
    if (name == "mov") return in[0];
    if (name == "not") return compute(Code::sub, type, number(~std::uint64_t{0}), in[0]);
    if (name == "neg" || name == "abs") {
      const Slot negated = compute(Code::sub, type, number(0), in[0]);
      return name == "neg" ? negated : compute(Code::max, type, in[0], negated);
    }
    if (name == "selp" && in[2] != no_slot) return compute(Code::select, type, in[0], in[1], in[2]);
    const auto code = binary.find(name);
    if (code == binary.end() || in[1] == no_slot || in[2] != no_slot) return no_slot;
    return compute(code->second, type, in[0], in[1]);
  }

  Slot compare(std::span<const std::string_view> modifiers, Type type, std::span<const Slot> in) {
    struct Test {
      Code code;
      bool is_swapped, is_negated;
    };
    static const std::map<std::string_view, Test> tests = {
        {"eq", {Code::equal, false, false}}, {"ne", {Code::equal, false, true}},
        {"lt", {Code::less, false, false}},  {"ge", {Code::less, false, true}},
        {"gt", {Code::less, true, false}},   {"le", {Code::less, true, true}},
        {"lo", {Code::less, false, false}},  {"hs", {Code::less, false, true}},
        {"hi", {Code::less, true, false}},   {"ls", {Code::less, true, true}}};
    const auto test = tests.find(modifiers[0]);
    if (test == tests.end() || in[1] == no_slot) return no_slot;
    const auto [code, is_swapped, is_negated] = test->second;
    const Slot result = compute(code, type, in[is_swapped ? 1 : 0], in[is_swapped ? 0 : 1]);
    ops_.back().is_negated = is_negated;
    if (in[2] == no_slot) return result;
    return apply(modifiers[1], {1}, std::array{result, in[2], no_slot});
  }

  /// `type` becomes the result's.
  Slot multiply(const Statement& statement, Type& type, std::span<const Slot> in) {
    if (in[1] == no_slot) return no_slot;
    Slot product = no_slot;
    if (statement.has("lo") || type.bits == 64) {
      product = compute(statement.has("lo") ? Code::mul : Code::mul_high, type, in[0], in[1]);
    } else {
      const Slot first = compute(Code::extend, type, in[0]);
      product = compute(Code::mul, {64}, first, compute(Code::extend, type, in[1]));
      if (statement.has("hi"))
        product = compute(Code::shr, {64, type.is_signed}, product, number(type.bits));
      if (statement.has("wide")) type.bits *= 2;
    }
    return in[2] == no_slot ? product : compute(Code::add, type, product, in[2]);
  }

  /// For `bfe` and `bfi` of a fixed field.
  Slot move_field(const Statement& statement, Type type, std::span<const Slot> in) {
    const std::size_t count = statement.operands.size();
    const auto position = integer_in(statement.operands[count - 2]).value_or(64);
    const auto length = integer_in(statement.operands[count - 1]).value_or(64);
    if (length == 0 || position >= 64 || length >= 64 || position + length > type.bits)
      return no_slot;
    if (type.is_signed) {  // LLVM divides so.
      const Slot on_top = compute(Code::shl, type, in[0], number(type.bits - position - length));
      return compute(Code::shr, type, on_top, number(type.bits - length));
    }
    const std::uint64_t mask = (std::uint64_t{1} << length) - 1;
    if (statement.is("bfe")) {
      const Slot shifted = compute(Code::shr, type, in[0], number(position));
      return compute(Code::bit_and, type, shifted, number(mask));
    }
    const Slot field = compute(Code::bit_and, type, in[0], number(mask));
    const Slot shifted = compute(Code::shl, type, field, number(position));
    const Slot rest = compute(Code::bit_and, type, in[1], number(~(mask << position)));
    return compute(Code::add, type, shifted, rest);
  }

  /// `mov.b64 {low, high}, whole` and its inverse.
  bool add_packing(const Tokens& to, const Tokens& from, Type type) {
    const bool unpacks = to[0] == "{";
    const std::vector<Tokens> lanes = lanes_of(unpacks ? to : from);
    const Type part{static_cast<std::uint8_t>(type.bits / lanes.size())};
    if (part.bits == 0 || (unpacks ? from : to).size() != 1) return false;
    Slot whole = unpacks ? value_of(from) : number(0);
    for (std::size_t i = 0; i < lanes.size(); ++i) {
      const Slot shift = number(i * part.bits);
      if (unpacks) {
        assign(lanes[i], compute(Code::shr, type, whole, shift), part);
      } else {
        const Slot lane = compute(Code::extend, part, value_of(lanes[i]));
        whole = compute(Code::add, type, whole, compute(Code::shl, type, lane, shift));
      }
    }
    if (!unpacks) assign(to, whole, type);
    return true;
  }

  Output& output_;
  std::vector<Op>& ops_;
  const Function& function_;
  Scopes scopes_;
  std::size_t at_ = 0;
  Slot last_computed_ = no_slot;
  std::map<std::pair<const Variable*, std::string>, Slot> registers_;
  std::map<const Variable*, Slot> places_;  // A parameter's frame, or a local array's address.
  std::map<std::string_view, Slot>
      aliases_;                             // Registers that only ever hold a parameter's address.
  std::set<std::string_view> unbracketed_;  // Names that stand as plain operands.
  std::vector<std::pair<std::size_t, std::size_t>> jumps_;  // Operations, and their statements.
};

}  // namespace

std::optional<AddressCode> translate(const KernelFacts& kernel) {
  Output output{kernel};
  Translator(output, *kernel.functions.front(), {}).run();
  if (output.is_too_long()) return std::nullopt;
  output.code.ops.push_back({Code::end});
  return std::move(output.code);
}

}  // namespace fatkernel::ptx::address
