// Follows one pointer from a kernel's parameters to the instructions that use it. The order of the
// instructions is ignored, which can only make it find more.
#include <algorithm>
#include <cstdint>
#include <map>
#include <ranges>
#include <utility>

#include "harness/ptx/facts.hpp"
#include "harness/ptx/operands.hpp"

namespace fatkernel::ptx {
namespace {

/// What a register or a call's parameter may hold.
using Marks = std::uint8_t;
constexpr Marks derived = 1;  // A value computed from the pointer.
constexpr Marks holder = 2;   // An address in the parameter that the pointer is a member of.

class Follower {
 public:
  Follower(const KernelFacts& kernel, const Variable& parameter, std::size_t offset)
      : kernel_(kernel), offset_(offset - parameter.offset) {
    const Function& entry = *kernel.functions.front();
    const std::set<std::string_view> fixed = set_once(entry);
    aliases_.insert(parameter.name);
    for (const Statement& statement : entry.body) {
      if (statement.is("mov") && statement.operands.size() == 2 &&
          statement.operands[1] == Tokens{parameter.name} &&
          fixed.contains(statement.operands[0][0])) {
        aliases_.insert(statement.operands[0][0]);
      }
    }
    marks_[{&entry, parameter.name}] = holder;
  }

  struct Uses {
    Access access;
    bool stores;
  };

  Uses follow() {
    do {
      changed_ = false;
      for (const Function* function : kernel_.functions) {
        function_ = function;
        of_call_.clear();
        for (const Statement& statement : function->body) visit(statement);
      }
    } while (changed_);
    if (!writes_) return {Access::read, false};
    return {reads_ ? Access::read_write : Access::write, stores_};
  }

 private:
  [[nodiscard]] Marks marks_of(const Names& names) const {
    Marks marks = 0;
    for (const std::string_view name : names) {
      if (const auto found = of_call_.find(name); found != of_call_.end()) marks |= found->second;
      if (const auto found = marks_.find({function_, name}); found != marks_.end()) {
        marks |= found->second;
      }
    }
    return marks;
  }

  void mark(const Function* function, const Names& names, Marks marks) {
    for (const std::string_view name : names) {
      if (function == function_ && of_call_.contains(name)) {
        of_call_[name] |= marks;
      } else if (marks != 0) {
        Marks& known = marks_[{function, name}];
        changed_ = changed_ || (known | marks) != known;
        known |= marks;
      }
    }
  }

  /// Whatever gets hold of it may do anything.
  void lose(Marks marks) {
    if (marks != 0) reads_ = writes_ = true;
  }

  [[nodiscard]] bool in_entry() const { return function_ == kernel_.functions.front(); }

  [[nodiscard]] bool is_call_parameter(std::string_view name) const {
    const auto among = [&](const std::vector<Variable>& variables) {
      return std::ranges::any_of(variables, [&](const Variable& variable) {
        return variable.space == StateSpace::param && variable.name == name;
      });
    };
    return of_call_.contains(name) ||
           (!in_entry() && (among(function_->parameters) || among(function_->results)));
  }

  void visit(const Statement& statement) {
    if (statement.kind == Statement::Kind::declaration &&
        statement.variable.space == StateSpace::param) {
      of_call_[statement.variable.name] = 0;
    }
    if (statement.kind != Statement::Kind::instruction) return;
    if (statement.is("call")) {
      visit_call(call_in(statement));
    } else if (std::ranges::any_of(statement.operands, is_address)) {
      visit_access(statement);
    } else if (!statement.is("setp") && !statement.is("isspacep")) {
      const Names names = sources(statement);
      for (const std::string_view name : names) {
        if (is_call_parameter(name)) lose(marks_of({name}));  // Its address is taken.
      }
      mark(function_, destinations(statement), marks_of(names));
    }
  }

  void visit_call(const Call& call) {
    const auto found = std::ranges::find(kernel_.functions, call.callee, &Function::name);
    if (found == kernel_.functions.end() || (*found)->parameters.size() != call.arguments.size()) {
      lose(marks_of(call.arguments));
      return;
    }
    const Function* callee = *found;
    for (std::size_t i = 0; i < call.arguments.size(); ++i) {
      mark(callee, {callee->parameters[i].name}, marks_of({call.arguments[i]}));
    }
    for (const Variable& result : callee->results) {
      mark(function_, call.results, marks_[{callee, result.name}]);
    }
  }

  void visit_access(const Statement& statement) {
    const std::vector<Tokens>& operands = statement.operands;
    const auto marks_from = [&](std::size_t first) {
      Marks marks = 0;
      for (const Tokens& operand : operands | std::views::drop(first)) {
        marks |= marks_of(names_in(operand));
      }
      return marks;
    };
    const bool is_matrix = statement.is("wmma");
    if (statement.is("st") || statement.is("atom") || statement.is("red")) {
      const Tokens& address = *std::ranges::find_if(operands, is_address);
      stores_ = stores_ || (!statement.has("param") && marks_of(names_in(address)) == derived);
    }
    if (operands.size() > 1 &&
        (statement.is("ld") || statement.is("ldu") || (is_matrix && statement.has("load")))) {
      visit_load(statement);
    } else if (statement.is("st") || (is_matrix && statement.has("store"))) {
      const std::string_view base = address_in(operands[0]).base;
      if (is_call_parameter(base)) {
        mark(function_, {base}, marks_from(1));
        return;
      }
      writes_ = writes_ || marks_of(names_in(operands[0])) != 0;
      lose(marks_from(1));
    } else if (statement.is("cp") && statement.has("async") && !statement.has("bulk")) {
      reads_ = reads_ || marks_from(0) != 0;  // It copies from global to shared memory.
      lose(marks_from(0) & holder);
    } else if (!statement.is("prefetch") && !statement.is("prefetchu")) {
      lose(marks_from(0));
    }
  }

  void visit_load(const Statement& load) {
    const auto [base, offset] = address_in(load.operands[1]);
    const Marks marks = marks_of(names_in(load.operands[1]));
    const Names lanes = names_in(load.operands[0]);
    if (is_call_parameter(base)) {
      mark(function_, lanes, marks);
    } else if (in_entry() && load.has("param") && aliases_.contains(base) && offset) {
      const std::size_t bytes = lane_bytes(load);
      for (std::size_t lane = 0; lane < lanes.size(); ++lane) {
        const std::size_t begin = *offset + (lane * bytes);
        if (begin < offset_ + sizeof(void*) && offset_ < begin + bytes) {
          mark(function_, {lanes[lane]}, derived);
        }
      }
    } else {
      reads_ = reads_ || (marks & derived) != 0;
      if ((marks & holder) != 0) mark(function_, lanes, derived);
    }
  }

  const KernelFacts& kernel_;
  std::size_t offset_;                  // Of the pointer in the parameter.
  std::set<std::string_view> aliases_;  // For the parameter's address.
  const Function* function_ = nullptr;
  std::map<std::pair<const Function*, std::string_view>, Marks> marks_;
  std::map<std::string_view, Marks> of_call_;  // Each call declares these anew.
  bool changed_ = false;
  bool reads_ = false;
  bool writes_ = false;
  bool stores_ = false;
};

Follower::Uses uses_of(const KernelFacts& kernel, std::size_t parameter_offset) {
  for (const Variable& parameter : kernel.functions.front()->parameters) {
    if (parameter.offset <= parameter_offset &&
        parameter_offset < parameter.offset + parameter.bytes) {
      return Follower(kernel, parameter, parameter_offset).follow();
    }
  }
  return {Access::read_write, false};
}

}  // namespace

Access access_through(const KernelFacts& kernel, std::size_t parameter_offset) {
  return uses_of(kernel, parameter_offset).access;
}

bool stores_through(const KernelFacts& kernel, std::size_t parameter_offset) {
  return uses_of(kernel, parameter_offset).stores;
}

}  // namespace fatkernel::ptx
