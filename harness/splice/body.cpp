#include "harness/splice/body.hpp"

#include <algorithm>
#include <bit>
#include <set>
#include <span>

#include <fmt/format.h>

#include <fatkernel/detail/lookup.hpp>

#include "harness/ptx/operands.hpp"
#include "harness/support/arithmetic.hpp"

namespace fatkernel::ptx {
namespace {

static_assert(sizeof(detail::TaskShape) == 16 && offsetof(RecordHead, block_records) == 16 &&
                  offsetof(RecordHead, dynamic_shared_bytes) == 24,
              "snippets.ptx.in has these numbers");
constexpr std::size_t arguments_offset = sizeof(detail::TaskShape) + sizeof(RecordHead);

/// Larger arguments stay in the record until they are used, or they would take many registers.
constexpr std::size_t most_hoisted_bytes = 64;

/// In a packed block, the address of the group's own shared memory.
constexpr const char* group_shared = "%fk$shared_at";

/// In chains, a body's barrier is for its group alone. A kernel that can loop has only barrier 0.
void keep_to_group(Statement& statement, bool is_packed) {
  if ((!statement.is("bar") && !statement.is("barrier")) || statement.has("warp")) return;
  const auto id = statement.operands.begin() + (statement.has("red") ? 1 : 0);
  *id = {is_packed ? "%fk$barrier" : "1"};
  statement.operands.insert(id + 1, {"%fk$threads"});
}

/// The register of the `context` snippet that stands for a token, or else nothing.
std::string virtual_register(const std::string& token) {
  if (token == "%dynamic_smem_size") return "%fk$dynamic_smem_size";
  const std::string_view base = base_of(token);
  if (!is_index(base) || base == token || token.back() == 'w') return "";
  return fmt::format("%fk${}_{}", base.substr(1), token.back());
}

/// `mov.v4.u32 {a, b, c, d}, %tid` becomes four moves.
std::vector<Statement> without_vector_moves(const std::vector<Statement>& body) {
  std::vector<Statement> result;
  for (const Statement& statement : body) {
    if (!statement.is("mov") || statement.operands.size() != 2 ||
        !is_index(statement.operands[1][0])) {
      result.push_back(statement);
      continue;
    }
    const Names lanes = names_in(statement.operands[0]);
    for (std::size_t lane = 0; lane < 4; ++lane) {
      const std::string to = lanes.size() == 4 ? std::string(lanes[lane])
                                               : fmt::format("{}.{}", lanes.at(0), "xyzw"[lane]);
      if (to == "_") continue;
      Statement& move = result.emplace_back(statement);
      move.word = fmt::format("mov{}", statement.word.substr(statement.word.rfind('.')));
      move.operands = {{to}, {fmt::format("{}.{}", statement.operands[1][0], "xyzw"[lane])}};
    }
  }
  return result;
}

class BodyPrinter {
 public:
  BodyPrinter(const Body& body, std::size_t number, Variant variant)
      : kernel_(*body.facts),
        entry_(*kernel_.functions.front()),
        module_(body.module),
        number_(number),
        variant_(variant),
        shared_(shared_overlay(kernel_)),
        local_(local_overlay(kernel_)) {
    for (const Function* helper : helpers()) {
      for (const Statement& statement : without_vector_moves(helper->body)) {
        for (const Tokens& operand : statement.operands) {
          for (const std::string& token : operand) passed_.insert(virtual_register(token));
        }
      }
    }
    passed_.erase("");
    if (variant.packed && !helpers().empty()) passed_.insert(group_shared);
  }

  [[nodiscard]] PrintedBody print() const {
    PrintedBody printed{print_helpers(), "", ""};
    const std::set<std::string_view> fixed = set_once(entry_);
    std::vector<const Variable*> leading;  // Declared before anything else.
    bool leads = true;
    int depth = 0;
    const auto is_movable = [&](std::string_view name) {
      return fixed.contains(name) &&
             std::ranges::any_of(leading, [&](const Variable* v) { return declares(*v, name); });
    };
    const std::vector<Statement> body = without_vector_moves(entry_.body);
    for (const Statement& statement : body) {
      leads = leads && statement.kind == Statement::Kind::declaration;
      if (leads) leading.push_back(&statement.variable);
      depth += statement.kind == Statement::Kind::open ? 1 : 0;
      depth -= statement.kind == Statement::Kind::close ? 1 : 0;
      // The compiler reads an argument wherever it needs one, since alone that costs nothing.
      const bool hoisted = depth == 0 && statement.guard.empty() && loads_by_name(statement) &&
                           entry_.parameter_bytes() <= most_hoisted_bytes &&
                           std::ranges::all_of(destinations(statement), is_movable);
      (leads || hoisted ? printed.loads : printed.rest) += rewrite(statement, true);
    }
    printed.rest += has_epilogue(variant_) ? "  bra fk$leave;\n" : "  ret;\n";
    return printed;
  }

 private:
  [[nodiscard]] std::span<const Function* const> helpers() const {
    return std::span(kernel_.functions).subspan(1);
  }

  [[nodiscard]] std::string helper_name(std::string_view name) const {
    return fmt::format("fk${}${}", number_, name);
  }

  /// Helpers get the virtual registers that any of them reads as parameters of the same names.
  [[nodiscard]] std::string print_helpers() const {
    std::vector<std::string> parameters;
    parameters.reserve(passed_.size());
    for (const std::string& name : passed_) parameters.push_back(".reg .b32 " + name);
    std::string prototypes;
    std::string definitions;
    for (const Function* helper : helpers()) {
      const std::string head =
          print_head(*helper, helper_name(helper->name), parameters) + print_directives(*helper);
      prototypes += head + ";\n";
      definitions += head + "{\n";
      for (const Statement& statement : without_vector_moves(helper->body)) {
        definitions += rewrite(statement, false);
      }
      definitions += "}\n";
    }
    return prototypes + definitions;
  }

  [[nodiscard]] const Variable* parameter_named(std::string_view name) const {
    const auto found = std::ranges::find(entry_.parameters, name, &Variable::name);
    return found == entry_.parameters.end() ? nullptr : &*found;
  }

  [[nodiscard]] static std::string_view parameter_base(const Statement& statement) {
    const bool loads =
        statement.is("ld") && statement.has("param") && statement.operands.size() > 1;
    return loads ? address_in(statement.operands[1]).base : "";
  }

  [[nodiscard]] bool loads_by_name(const Statement& statement) const {
    return parameter_named(parameter_base(statement)) != nullptr;
  }

  /// A call's own parameters are always named, so an address in a register is the entry's.
  [[nodiscard]] bool reads_arguments(const Statement& statement) const {
    if (statement.is("cvta")) return statement.has("param");
    const std::string_view base = parameter_base(statement);
    return !base.empty() && std::ranges::none_of(entry_.body, [&](const Statement& other) {
      return other.variable.space == StateSpace::param && other.variable.name == base;
    });
  }

  [[nodiscard]] std::string rewrite(Statement statement, bool in_entry) const {
    if (statement.kind == Statement::Kind::declaration) {
      const std::string& name = statement.variable.name;
      const bool moved =
          shared_.offsets.contains(name) || (in_entry && local_.offsets.contains(name));
      return moved ? "" : ptx::print(statement);
    }
    if (statement.kind != Statement::Kind::instruction) return ptx::print(statement);
    if (is_own_launch_control(statement)) return "";
    if (variant_.coherent) make_coherent(statement);
    if (variant_.chains) keep_to_group(statement, variant_.packed);
    if (in_entry && has_epilogue(variant_)) leave_by_label(statement);
    if (in_entry && reads_arguments(statement)) read_from_record(statement);
    if (statement.is("call")) redirect_call(statement);
    std::string setup;
    for (Tokens& operand : statement.operands) {
      virtualise(operand, statement);
      setup += relocate(operand, statement, in_entry);
    }
    if (setup.empty()) return ptx::print(statement);
    return fmt::format("{{\n  .reg .b64 %fk$address;\n{}{}}}\n", setup, ptx::print(statement));
  }

  /// A record among the parameters has a generic address, and any other a global one.
  void read_from_record(Statement& statement) const {
    const bool is_generic = variant_.table_bytes > 0;
    const char* const global = statement.is("ld") ? ".global.nc" : ".global";
    std::string& word = statement.word;
    const std::size_t begin = word.find(".param");
    word.replace(begin, word.find('.', begin + 1) - begin, is_generic ? "" : global);
    if (is_generic && statement.is("cvta")) word = "mov.u64";
  }

  void redirect_call(Statement& call) const {
    const std::size_t place = callee_place(call);
    std::string& callee = call.operands[place][0];
    if (std::ranges::count(helpers(), callee, &Function::name) == 0) return;
    callee = helper_name(callee);
    if (call.operands.size() == place + 1) call.operands.push_back({"(", ")"});
    Tokens& arguments = call.operands[place + 1];
    for (const std::string& name : passed_) {
      if (arguments.size() > 2) arguments.insert(arguments.end() - 1, ",");
      arguments.insert(arguments.end() - 1, name);
    }
  }

  static void virtualise(Tokens& operand, Statement& statement) {
    for (std::string& token : operand) {
      if (std::string name = virtual_register(token); !name.empty()) {
        token = std::move(name);
        // Only a special register may be moved into a narrower one.
        if (statement.is("mov") && statement.word.ends_with("16")) statement.word = "cvt.u16.u32";
      } else if (is_index(base_of(token))) {
        token = '0';
      }
    }
  }

  /// Points the operand at its variable's new place, and returns what must run first for that.
  std::string relocate(Tokens& operand, const Statement& statement, bool in_entry) const {
    const auto token = operand.begin() + (is_address(operand) ? 1 : 0);
    const auto move_to = [&](const char* base, std::size_t offset) {
      *token = std::to_string(offset);
      operand.insert(token, {base, "+"});
      return "";
    };
    // A register can have an offset only inside brackets.
    const auto add_up = [&](std::string setup) {
      if (is_address(operand) || operand.size() == 1) return setup;
      setup += fmt::format("  add.u64 %fk$address, {}, {};\n", operand[0],
                           ptx::print(Tokens(operand.begin() + 2, operand.end())));
      operand = {"%fk$address"};
      return setup;
    };
    if (shared_.offsets.contains(*token)) {
      const std::size_t offset = shared_.offsets.at(*token);
      if (!variant_.packed) return move_to("fk$shared", offset);
      if (is_address(operand) && statement.has("shared")) return move_to(group_shared, offset);
      move_to("%fk$address", offset);
      std::string setup = add_up(fmt::format("  cvt.u64.u32 %fk$address, {};\n", group_shared));
      if (is_address(operand)) return setup + "  cvta.shared.u64 %fk$address, %fk$address;\n";
      if (statement.word.ends_with("64")) return setup;
      operand = {"%fk$narrow"};
      return setup + "  .reg .b32 %fk$narrow;\n  cvt.u32.u64 %fk$narrow, %fk$address;\n";
    }
    if (in_entry && local_.offsets.contains(*token)) {
      return move_to("fk$local", local_.offsets.at(*token));
    }
    if (const Variable* parameter = in_entry ? parameter_named(*token) : nullptr) {
      return add_up(move_to("%fk$record", arguments_offset + parameter->offset));
    }
    const auto found = std::ranges::find(kernel_.variables, *token, &Variable::name);
    if (found == kernel_.variables.end()) return "";
    const Variable& variable = **found;
    const std::string stand_in = stand_in_name(module_, variable);
    const bool by_address = variable.space == StateSpace::global && !variable.is_literal();
    *token = by_address ? "%fk$address" : stand_in;
    return by_address ? add_up(fmt::format("  ld.const.u64 %fk$address, [{}];\n", stand_in)) : "";
  }

  const KernelFacts& kernel_;
  const Function& entry_;
  std::size_t module_;
  std::size_t number_;
  Variant variant_;
  Overlay shared_;
  Overlay local_;
  std::set<std::string> passed_;
};

}  // namespace

RecordHead RecordHead::of(const KernelLaunch& launch, std::uint32_t coarsening) {
  const auto over = [](unsigned side) {
    return static_cast<std::uint32_t>(divide_up(1 << 20, side));
  };
  return {{over(launch.block.x), over(launch.block.y)},
          {~0U / launch.grid.x, ~0U / launch.grid.y},
          nullptr,
          static_cast<std::uint32_t>(launch.dynamic_shared_bytes),
          coarsening};
}

void Overlay::add(const Variable& variable) {
  // Kernels cast arrays to wider types and pass them to wmma, trusting to where they happen to lie.
  const std::size_t own =
      std::max(variable.alignment, std::min<std::size_t>(std::bit_floor(variable.bytes), 32));
  bytes = divide_up(bytes, own) * own;
  offsets[variable.name] = bytes;
  bytes += variable.bytes;
  alignment = std::max(alignment, own);
}

Overlay shared_overlay(const KernelFacts& kernel) {
  std::vector<const Variable*> variables = kernel.variables;
  for (const Function* function : kernel.functions) {
    for (const Statement& statement : function->body) variables.push_back(&statement.variable);
  }
  std::erase_if(variables, [](const Variable* v) { return v->space != StateSpace::shared; });
  const auto dynamic =
      std::ranges::stable_partition(variables, [](const Variable* v) { return !v->is_extern; });
  Overlay overlay;
  for (const Variable* variable : std::span(variables.begin(), dynamic.begin())) {
    overlay.add(*variable);
  }
  std::size_t alignment = detail::alignment;
  for (const Variable* variable : dynamic) alignment = std::max(alignment, variable->alignment);
  overlay.bytes = divide_up(overlay.bytes, alignment) * alignment;
  overlay.alignment = std::max(overlay.alignment, alignment);
  for (const Variable* variable : dynamic) overlay.offsets[variable->name] = overlay.bytes;
  return overlay;
}

Overlay local_overlay(const KernelFacts& kernel) {
  Overlay overlay;
  for (const Statement& statement : kernel.functions.front()->body) {
    if (statement.variable.name.starts_with("__local_depot")) overlay.add(statement.variable);
  }
  return overlay;
}

std::string stand_in_name(std::size_t module, const Variable& variable) {
  return fmt::format("fk$m{}${}", module, variable.name);
}

PrintedBody print_body(const Body& body, std::size_t number, Variant variant) {
  return BodyPrinter(body, number, variant).print();
}

}  // namespace fatkernel::ptx
