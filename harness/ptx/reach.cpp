// Works out for every register what sorts of value it may hold and which pointers went into it. The
// order of the instructions is ignored, which can only make it find more.
#include "harness/ptx/reach.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <tuple>
#include <utility>

#include "harness/ptx/operands.hpp"
#include "harness/ptx/variables.hpp"
#include "harness/support/vectors.hpp"

namespace fatkernel::ptx {
namespace {

using Sorts = std::uint8_t;
constexpr Sorts number = 1;
constexpr Sorts zero = 2;       // An argument that may be a null pointer.
constexpr Sorts pointer = 4;    // An argument that is a known pointer, plus an offset.
constexpr Sorts unshared = 8;   // An address in shared or local memory, or of a literal.
constexpr Sorts argument = 16;  // An address among the kernel's parameters.
constexpr Sorts loaded = 32;    // 64 bits from memory, plus an offset.
constexpr Sorts stranger = 64;  // Likewise from an argument that is unknown.
constexpr Sorts numbers = number | zero;

struct Value {
  Sorts sorts = 0;
  /// Numbers keep these too, since a compiler may reach p as q + (p - q).
  std::set<std::size_t> words{};
  bool steps_back = false;
  /// The words that a narrow load may have taken a part of. As an index, that reaches none of them.
  std::set<std::size_t> parts_of{};

  Value& operator|=(const Value& other) {
    sorts |= other.sorts;
    words.insert(other.words.begin(), other.words.end());
    steps_back = steps_back || other.steps_back;
    parts_of.insert(other.parts_of.begin(), other.parts_of.end());
    return *this;
  }
  friend bool operator==(const Value&, const Value&) = default;
};

Sorts sum_of(Sorts one, Sorts other) {
  const bool plain = (one & numbers) != 0 && (other & numbers) != 0;
  return ((one | other) & ~numbers) | (plain ? number : 0);
}

bool is_any(const Statement& statement, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, statement.name()) > 0;
}

/// Whether its last type is wide enough for an address.
bool is_wide(const Statement& statement) {
  return statement.word.ends_with("64") || statement.word.ends_with("128");
}

/// A narrow load gives a number, though that may be a part of a pointer.
Value loaded_by(const Statement& load, Value value) {
  if (is_wide(load)) return value;
  value.sorts = number;
  value.parts_of.merge(std::exchange(value.words, {}));
  return value;
}

bool is_negative(const Tokens& operand) { return std::ranges::count(operand, "-") > 0; }

/// Whether it is made to pass a signal between this kernel and work that runs elsewhere.
bool signals(const Statement& statement) {
  if (statement.has("sys")) return true;
  if (statement.has("shared") || statement.has("local") || statement.has("cta")) return false;
  const auto has_any = [&](std::initializer_list<std::string_view> marks) {
    return std::ranges::any_of(marks, [&](std::string_view mark) { return statement.has(mark); });
  };
  if (is_any(statement, {"membar", "fence"})) return !statement.has("proxy");
  if (statement.is("st")) return has_any({"volatile", "release", "relaxed", "wt"});
  return is_any(statement, {"ld", "atom", "red"}) &&
         has_any({"acquire", "release", "acq_rel", "exch"});
}

/// Whether its place among other kernels may matter though they share no data: it may tell another
/// stream, GPU or the host that all before it is done, or time what stands around it.
bool is_observable(const KernelFacts& kernel) {
  bool has_input = false;
  for (const Function* function : kernel.functions) {
    for (const Statement& statement : function->body) {
      if (signals(statement) || reads_clock(statement)) return true;
      if (statement.has("shared") || statement.has("local") || statement.has("param")) continue;
      has_input = has_input || is_any(statement, {"ld", "ldu"});
    }
  }
  // The start of a kernel is a fence too. So an atomic that has nothing to add up is a flag.
  return has_global_atomic(kernel) && !has_input;
}

/// A signal has a value that the watcher expects, and so none that comes from memory.
bool only_accumulates(const KernelFacts& kernel) {
  if (kernel.functions.size() > 1 || !kernel.externals.empty()) return false;
  const std::vector<Statement>& body = kernel.functions.front()->body;
  std::set<std::string_view> read;
  std::set<std::string_view> data;
  const auto is_loaded = [&](std::string_view name) { return data.contains(name); };
  for (std::size_t known = 1; std::exchange(known, data.size()) != data.size();) {
    for (const Statement& statement : body) {
      const Names names = sources(statement);
      read.insert(names.begin(), names.end());
      const bool loads = statement.is("ld") && !statement.has("param") && !statement.has("const");
      if (!loads && std::ranges::none_of(names, is_loaded)) continue;
      for (const std::string_view name : destinations(statement)) data.insert(name);
    }
  }
  return std::ranges::all_of(body, [&](const Statement& statement) {
    if (statement.has("shared") || statement.has("local") || statement.has("param")) return true;
    if (!is_any(statement, {"atom", "red"})) return !is_any(statement, {"st", "wmma"});
    const Names results = destinations(statement);
    return !statement.has("cas") &&
           std::ranges::any_of(names_in(statement.operands.back()), is_loaded) &&
           std::ranges::none_of(results,
                                [&](std::string_view name) { return read.contains(name); });
  });
}

class Tracker {
 public:
  Tracker(const KernelFacts& kernel, std::span<const Word> words) : kernel_(kernel), words_(words) {
    for (const Function* function : kernel.functions) find_names(*function);
  }

  Reach track() {
    do {
      changed_ = false;
      visit_all();
    } while (changed_);
    settled_ = true;
    visit_all();
    reach_.is_observable = is_observable(kernel_);
    reach_.has_atomic = has_global_atomic(kernel_);
    reach_.only_accumulates = reach_.has_atomic && only_accumulates(kernel_);
    reach_.uses = to_vector(std::views::values(uses_));
    return std::move(reach_);
  }

 private:
  /// A register, or the contents of a call's parameter. Each call declares the latter anew.
  using Place = std::tuple<const Function*, std::string_view, const Statement*>;
  /// All of it as one. A struct argument is copied there if an array in it is indexed.
  static constexpr Place local_memory{nullptr, "", nullptr};

  void find_names(const Function& function) {
    const std::set<std::string_view> fixed = set_once(function);
    for (const Variable* variable : kernel_.variables)
      addresses_[{&function, variable->name}] = unshared;
    for (const Variable& parameter : function.parameters) {
      addresses_[{&function, parameter.name}] = function.is_entry ? argument : unshared;
      if (function.is_entry) aliases_[parameter.name] = &parameter;
    }
    for (const Statement& statement : function.body) {
      const Variable& variable = statement.variable;
      if (statement.kind == Statement::Kind::declaration && variable.space != StateSpace::reg) {
        addresses_[{&function, variable.name}] = unshared;
      }
      for (const std::string_view name : destinations(statement)) {
        assigned_.insert({&function, name});
      }
      if (!function.is_entry || statement.kind != Statement::Kind::instruction ||
          statement.operands.size() < 2 || is_address(statement.operands[1])) {
        continue;
      }
      const auto parameter =
          std::ranges::find(function.parameters, statement.operands[1][0], &Variable::name);
      if (parameter == function.parameters.end()) continue;
      indexed_.insert(&*parameter);
      if (statement.is("mov") && statement.operands[1].size() == 1 &&
          fixed.contains(statement.operands[0][0])) {
        aliases_[statement.operands[0][0]] = &*parameter;
      }
    }
  }

  void visit_all() {
    for (const Function* function : kernel_.functions) {
      function_ = function;
      of_call_.clear();
      for (const Statement& statement : function->body) {
        if (statement.kind == Statement::Kind::declaration &&
            statement.variable.space == StateSpace::param) {
          of_call_[statement.variable.name] = &statement;
        }
        if (statement.kind == Statement::Kind::instruction) visit(statement);
      }
    }
  }

  [[nodiscard]] Place place_of(std::string_view name) const {
    const auto declared = of_call_.find(name);
    return {function_, name, declared == of_call_.end() ? nullptr : declared->second};
  }

  void add(const Place& place, const Value& value) {
    Value& known = values_[place];
    const Value before = known;
    changed_ = (known |= value) != before || changed_;
  }

  void assign(const Statement& statement, const Value& value) {
    for (const std::string_view name : destinations(statement)) add(place_of(name), value);
  }

  Value value_of(const Tokens& operand) {
    const Names names = names_in(operand);
    Value value{.sorts = names.empty() ? number : Sorts(), .steps_back = is_negative(operand)};
    for (const std::string_view name : names) {
      const auto address = addresses_.find({function_, name});
      if (address != addresses_.end()) value.sorts |= address->second;
      // Its address is taken, and that is one in local memory.
      if (is_call_parameter(name)) {
        add(local_memory, Value(values_[place_of(name)]));
        escape(values_[place_of(name)]);
      }
      if (assigned_.contains({function_, name})) {
        value |= values_[place_of(name)];
      } else if (address == addresses_.end()) {
        value.sorts |= number;  // A special register.
      }
    }
    return value;
  }

  /// Whatever gets hold of the value may do anything through its pointers.
  void escape(Value value) {
    if (!settled_) return;
    if ((value.sorts & argument) != 0) value |= any_argument("");
    reach_.escaped.merge(value.words);
    reach_.escaped.merge(value.parts_of);
  }

  void escape_operands(const Statement& statement, std::size_t first) {
    for (const Tokens& operand : statement.operands | std::views::drop(first)) {
      escape(value_of(operand));
    }
  }

  void give_up(const char* reason) {
    if (settled_ && reach_.beyond.empty()) reach_.beyond = reason;
  }

  void visit(const Statement& statement) {
    if (statement.is("call")) {
      visit_call(statement);
    } else if (is_any(statement, {"tex", "tld4", "txq", "suld", "sust", "sured", "suq"})) {
      give_up("it uses a texture or a surface");
      escape_operands(statement, 0);
      assign(statement, {loaded});
    } else if (std::ranges::any_of(statement.operands, is_address)) {
      visit_access(statement);
    } else if (!destinations(statement).empty()) {
      assign(statement, result_of(statement));
    }
  }

  Value result_of(const Statement& statement) {
    if (is_any(statement, {"setp", "set", "isspacep"})) return {number};
    std::vector<Sorts> sorts;
    Value result{.steps_back = is_any(statement, {"sub", "subc", "neg", "not"})};
    for (const Tokens& operand : statement.operands | std::views::drop(1)) {
      const Value value = value_of(operand);
      // `p ? p + i : nullptr` is p or nothing, since following null would fault.
      sorts.push_back(statement.is("selp") && operand == Tokens{"0"} ? 0 : value.sorts);
      result |= value;
    }
    if (statement.word == "mul.wide.u32" || statement.word == "cvt.u64.u32")
      result.steps_back = false;
    result.sorts =
        is_wide(statement) || statement.has("wide") ? sorts_of(statement, sorts) : number;
    return result;
  }

  /// Whatever scales, narrows or scrambles its operands gives a number: an index, but no base.
  static Sorts sorts_of(const Statement& statement, std::span<const Sorts> in) {
    if (in.size() == 1 && statement.is("cvta")) {
      if (statement.has("param")) return in[0];
      if (!statement.has("global")) return unshared;
      return (in[0] & zero) != 0 ? (in[0] & ~zero) | pointer : in[0];
    }
    if (in.size() == 1 && statement.is("mov")) {
      if (statement.operands[1][0] == "{") return loaded;  // Two halves, as from a shuffle.
      return statement.operands[0][0] == "{" ? number : in[0];
    }
    if (in.size() == 2 && is_any(statement, {"add", "addc", "and", "or", "xor"})) {
      return sum_of(in[0], in[1]);
    }
    if (in.size() == 2 && is_any(statement, {"sub", "subc"})) {
      const bool is_distance = (in[1] & ~numbers) != 0;
      return sum_of(in[0], in[1]) | (is_distance ? number : 0);
    }
    if (in.size() == 3 && is_any(statement, {"mad", "madc"})) return sum_of(number, in[2]);
    if (in.size() >= 2 && is_any(statement, {"selp", "slct", "min", "max"})) return in[0] | in[1];
    return number;
  }

  void visit_call(const Statement& statement) {
    const Call call = call_in(statement);
    const auto found = std::ranges::find(kernel_.functions, call.callee, &Function::name);
    if (found == kernel_.functions.end() || (*found)->parameters.size() != call.arguments.size()) {
      if (call.callee == "vprintf") {
        read_printed_strings();
      } else if (call.callee != "__assertfail") {
        give_up("it calls an outside function");
      }
      const bool is_indirect =
          std::ranges::count(kernel_.externals, call.callee, &Function::name) == 0;
      reach_.is_untraced |= is_indirect;
      for (const std::string_view name : call.arguments) escape(values_[place_of(name)]);
      assign(statement, {loaded});
      return;
    }
    const Function* callee = *found;
    for (std::size_t i = 0; i < call.arguments.size(); ++i) {
      const std::string_view name = call.arguments[i];
      const Variable& parameter = callee->parameters[i];
      if (!of_call_.contains(name) || parameter.space != StateSpace::param) {
        give_up("it passes arguments in registers");
        escape(values_[place_of(name)]);
      }
      add({callee, parameter.name, nullptr}, Value(values_[place_of(name)]));
    }
    for (const Variable& result : callee->results) {
      assign(statement, Value(values_[{callee, result.name, nullptr}]));
    }
  }

  /// printf's arguments are in local memory, and any pointer among them may be to a string.
  void read_printed_strings() {
    if (settled_) reach_.printed.merge(Value(values_[local_memory]).words);
  }

  [[nodiscard]] bool is_call_parameter(std::string_view name) const {
    const auto among = [&](const std::vector<Variable>& variables) {
      return std::ranges::count(variables, name, &Variable::name) > 0;
    };
    return of_call_.contains(name) ||
           (!function_->is_entry && (among(function_->parameters) || among(function_->results)));
  }

  void visit_access(const Statement& statement) {
    const std::vector<Tokens>& operands = statement.operands;
    const Tokens& address = *std::ranges::find_if(operands, is_address);
    const std::string_view base = address_in(address).base;
    if (statement.is("st") && operands.size() == 2 && is_call_parameter(base)) {
      add(place_of(base), value_of(operands[1]));
    } else if (statement.is("ld") && is_call_parameter(base)) {
      Value value = values_[place_of(base)];
      if (!is_wide(statement)) value.sorts = number;
      assign(statement, value);
    } else if (statement.is("cp") && statement.has("async") && !statement.has("bulk")) {
      if (operands.size() > 1) touch(operands[1], true, false);  // From global to shared memory.
    } else if (!is_any(statement, {"prefetch", "prefetchu"})) {
      visit_memory_access(statement, address);
    }
  }

  void visit_memory_access(const Statement& statement, const Tokens& address) {
    const bool is_matrix = statement.is("wmma");
    const bool loads = is_any(statement, {"ld", "ldu"}) || (is_matrix && statement.has("load"));
    const bool stores = statement.is("st") || (is_matrix && statement.has("store"));
    const bool is_private = statement.has("shared") || statement.has("local") ||
                            statement.has("const") || statement.has("param");
    if (std::ranges::count_if(statement.operands, is_address) > 1) {
      give_up("it copies memory in bulk");
      escape_operands(statement, 0);
      for (const Tokens& end : statement.operands | std::views::filter(is_address)) {
        reach_.is_untraced |= (value_of(end).sorts & (loaded | stranger)) != 0;
      }
    }
    if (!is_private) touch(address, !stores, !loads);
    if (!loads) escape_operands(statement, (&address - statement.operands.data()) + 1);
    if (!loads && may_be_local(statement, address)) {
      const bool is_plain = statement.is("st") && statement.operands.size() > 1;
      Value value = is_plain ? value_of(statement.operands[1]) : Value{loaded};
      if (!is_wide(statement)) value.sorts = number;
      if (value.sorts != zero) add(local_memory, value);  // Following a null pointer would fault.
    }
    if (loads && statement.has("local")) {
      assign(statement, loaded_by(statement, values_[local_memory]));
    } else if (loads && statement.operands.size() > 1) {
      load_words(statement, address);
    } else {
      assign(statement, {is_wide(statement) ? loaded : number});
    }
  }

  bool may_be_local(const Statement& access, const Tokens& address) {
    if (access.has("global") || access.has("shared")) return false;
    return access.has("local") || (value_of(address).sorts & unshared) != 0;
  }

  [[nodiscard]] Value word_at(std::size_t offset) const {
    const std::size_t word = offset / word_bytes;
    if (offset % word_bytes != 0 || word >= words_.size()) return {stranger};
    if (words_[word] == Word::pointer) return {pointer, {word}};
    if (words_[word] == Word::unknown) return {stranger};
    return {words_[word] == Word::zero ? zero : number};
  }

  /// Any word of a parameter that is indexed, or is called `name`. One that is no pointer would
  /// fault.
  [[nodiscard]] Value any_argument(std::string_view name) const {
    Value any;
    for (const Variable& parameter : kernel_.functions.front()->parameters) {
      if (!indexed_.contains(&parameter) && parameter.name != name) continue;
      for (std::size_t at = 0; at + word_bytes <= parameter.bytes; at += word_bytes) {
        any |= word_at(parameter.offset + at);
      }
    }
    any.sorts = (any.sorts & pointer) != 0 ? any.sorts & ~numbers : any.sorts | number;
    return any;
  }

  void load_words(const Statement& load, const Tokens& address) {
    const auto [base, offset] = address_in(address);
    const auto alias = aliases_.find(base);
    if (function_->is_entry && alias != aliases_.end() && offset && !load.word.ends_with("128")) {
      std::size_t at = alias->second->offset + *offset;
      for (const std::string& token : load.operands[0]) {
        if (token == ",") at += lane_bytes(load);
        if (!is_name(token)) continue;
        add(place_of(base_of(token)),
            loaded_by(load, word_at(is_wide(load) ? at : at - (at % word_bytes))));
      }
      return;
    }
    const Sorts from = value_of(address).sorts;
    if ((from & ~argument) != 0 || !is_wide(load)) assign(load, loaded_by(load, {loaded}));
    if ((from & argument) != 0) assign(load, loaded_by(load, any_argument(base)));
  }

  void touch(const Tokens& address, bool reads, bool writes) {
    if (!settled_) return;
    Value value = value_of(address);
    if (reads) reach_.in_load_index.insert(value.parts_of.begin(), value.parts_of.end());
    if (writes) reach_.in_store_index.insert(value.parts_of.begin(), value.parts_of.end());
    if ((value.sorts & (loaded | numbers)) != 0) value.words.merge(value.parts_of);
    if ((value.sorts & loaded) != 0) give_up("it follows a pointer that it loads from memory");
    if ((value.sorts & stranger) != 0) give_up("it follows a pointer to memory that is not known");
    if (value.sorts == 0 || (value.sorts & numbers) != 0) {
      give_up("an address of it cannot be traced to its arguments");
    }
    reach_.is_untraced |= (value.sorts & (loaded | stranger | numbers)) != 0;
    for (const std::size_t word : value.words) {
      PointerUse& use = uses_.try_emplace(word, PointerUse{.steps_back = true}).first->second;
      use = {word, use.reads || reads, use.writes || writes, use.steps_back && value.steps_back};
    }
  }

  const KernelFacts& kernel_;
  std::span<const Word> words_;
  /// What a variable's or a parameter's name stands for outside brackets.
  std::map<std::pair<const Function*, std::string_view>, Sorts> addresses_;
  std::set<std::pair<const Function*, std::string_view>> assigned_;
  std::map<std::string_view, const Variable*> aliases_;  // For the entry's parameters' addresses.
  std::set<const Variable*> indexed_;                    // Those whose address is taken.

  const Function* function_ = nullptr;
  std::map<std::string_view, const Statement*> of_call_;
  std::map<Place, Value> values_;
  bool changed_ = false;
  bool settled_ = false;

  std::map<std::size_t, PointerUse> uses_;
  Reach reach_;
};

}  // namespace

bool has_global_atomic(const KernelFacts& kernel) {
  return std::ranges::any_of(kernel.functions, [](const Function* function) {
    return std::ranges::any_of(function->body, [](const Statement& statement) {
      return is_any(statement, {"atom", "red"}) && !statement.has("shared");
    });
  });
}

PointerUse Reach::use_of(std::size_t word) const {
  const auto found = std::ranges::find(uses, word, &PointerUse::word);
  return found != uses.end() ? *found : PointerUse{word};
}

Access Reach::access_through(std::size_t word) const {
  if (escaped.contains(word)) return Access::read_write;
  const PointerUse use = use_of(word);
  if (!use.writes && !in_store_index.contains(word)) return Access::read;
  return use.reads || in_load_index.contains(word) ? Access::read_write : Access::write;
}

Reach find_reach(const KernelFacts& kernel, std::span<const Word> words) {
  Reach reach = Tracker(kernel, words).track();
  if (!program_variables(kernel).empty())
    reach.beyond = "it uses a __device__ or __constant__ variable";
  if (!kernel.refusal.empty()) reach.beyond = kernel.refusal;
  return reach;
}

}  // namespace fatkernel::ptx
