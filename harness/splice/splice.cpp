#include "harness/splice/splice.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "harness/toolchain/assembler.hpp"

namespace fatkernel::ptx {
namespace {

using detail::QueueView;
using detail::TableView;

static_assert(detail::max_bodies == 256 && sizeof(detail::Run) == 16 &&
                  sizeof(detail::BlockRange) == 16 && sizeof(detail::Assignment) == 8 &&
                  sizeof(detail::TaskLinks) == 16 && sizeof(detail::Prerequisite) == 8 &&
                  sizeof(detail::Counter) == 128 && static_cast<int>(Dispatch::ladder) == 0 &&
                  static_cast<int>(Dispatch::block_table) == 2 &&
                  static_cast<int>(Dispatch::automatic) == 3,
              "snippets.ptx.in has these numbers");

std::string print_stand_in(const UsedVariable& used) {
  const Variable& variable = *used.variable;
  const std::string name = stand_in_name(used.module, variable);
  if (variable.space == StateSpace::constant) {
    return fmt::format(".visible .const .align {} .b8 {}[{}];\n", variable.alignment, name,
                       std::max<std::size_t>(variable.bytes, 1));
  }
  if (!variable.is_literal()) return fmt::format(".visible .const .align 8 .u64 {};\n", name);
  Statement copy{.kind = Statement::Kind::declaration, .variable = variable};
  std::ranges::replace(copy.variable.declarator, variable.name, name);
  return print(copy);
}

/// All that stands ahead of the functions.
std::string print_declarations(std::span<const Body> bodies) {
  std::map<std::string_view, const Function*> externals;
  for (const Body& body : bodies) {
    for (const Function* external : body.facts->externals) externals[external->name] = external;
  }
  std::string text = ".extern .shared .align 16 .b8 fk$shared[];\n";
  for (const auto& [name, external] : externals) {
    text += fmt::format(".extern {};\n", print_head(*external, name, {}));
  }
  for (const UsedVariable& used : used_variables(bodies)) text += print_stand_in(used);
  return text;
}

/// The linker puts `fk$shared` right behind this, whatever alignment it is declared with.
std::string print_claim(std::span<const Body> bodies) {
  std::size_t bytes = claim_bytes;
  for (const Body& body : bodies) bytes = std::max(bytes, shared_overlay(*body.facts).alignment);
  return fmt::format("  .shared .align 16 .b8 fk$claim[{}];\n", bytes);
}

std::string print_local(std::span<const Body> bodies) {
  Overlay all;
  for (const Body& body : bodies) {
    const Overlay own = local_overlay(*body.facts);
    all = {{}, std::max(all.bytes, own.bytes), std::max(all.alignment, own.alignment)};
  }
  if (all.bytes == 0) return "";
  return fmt::format("  .local .align {} .b8 fk$local[{}];\n", all.alignment, all.bytes);
}

/// Bisects the bodies from `first` to before `end`, and jumps to the block's.
std::string print_switch(std::size_t first, std::size_t end) {
  if (end - first == 1) return fmt::format("  bra.uni fk$body_{};\n", first);
  const std::size_t middle = (first + end) / 2;
  return fmt::format(
      "  setp.ge.u32 %fk$p, %fk$body, {0};\n  @%fk$p bra.uni fk$from_{0};\n{1}fk$from_{0}:\n{2}",
      middle, print_switch(first, middle), print_switch(middle, end));
}

/// From the launch to the block's record.
std::string print_dispatch(Variant variant) {
  std::string text = snippets(
      {"registers", variant.table_bytes > 0 ? "table_by_generic_address" : "table_in_memory"});
  if (variant.prologue) text += snippets({"release"});
  if (variant.chains) {
    text += snippets({"find_run", "search_range", "first_round"});
    return text + (variant.prologue ? snippets({"wait_first"}) : "") +
           snippets({"warm_table", "next_round"}) +
           (variant.fetches_ahead ? snippets({"look_ahead", "fetch_slices"}) : "") +
           (variant.cut ? snippets({"leave_if_idle", "enter_piece"}) : snippets({"leave_if_idle"}));
  }
  if (variant.queue) {
    text += snippets({"draw_ticket", "look_up", "search_range", "share_ticket"});
  } else {
    text += "  mov.u32 %fk$ticket, %ctaid.x;\n" + snippets({"look_up"});
    if (variant.table_bytes > 0) text += snippets({"narrow_range"});
    text += snippets({"search_range"});
  }
  text += snippets({"find_record"});
  if (variant.coarse) text += snippets({"first_turn"});
  if (variant.fetches_ahead && variant.traced) {
    text += snippets({"trace_of_task", "wait_first", "trace_start", "trace_first_half"});
  }
  return variant.prologue && !variant.coarse
             ? text + snippets({"this_block", "prefetch", "fetch_slices"})
             : text;
}

/// Between a body's loads and the rest of it.
std::string print_wait(Variant variant) {
  if (variant.chains) {
    return (variant.traced ? snippets({"trace_of_piece"}) : "") + snippets({"start_round"}) +
           (variant.traced ? snippets({"trace_start", "trace_first_half"}) : "");
  }
  if (variant.fetches_ahead)
    return snippets({"wait_first", "later_block", "prefetch", "fetch_slices"});
  // The wait empties L1, so the record's address is loaded before it.
  std::string text = variant.traced ? snippets({"trace_of_task"}) : "";
  if (variant.prologue) text += snippets({"wait_first"});
  if (variant.queue) text += snippets({"await_tasks"});
  if (variant.traced) text += snippets({"trace_start", "trace_first_half"});
  if (variant.coarse) text += "fk$turn:\n";
  return text;
}

std::string print_trace_end(std::span<const Body> bodies) {
  const auto has_barrier = [](const Body& body) { return body.facts->threads_cooperate; };
  return std::ranges::any_of(bodies, has_barrier) ? snippets({"pass_barrier", "trace_second_half"})
                                                  : snippets({"trace_second_half"});
}

/// In a coarse launch or one of chains, each body leaves by a label of its own, for its next block.
std::string print_turn(const Body& body, Variant variant) {
  if (variant.chains) {
    return fmt::format("fk$leave:\n{}  bra fk$round;\n",
                       variant.traced ? print_trace_end({&body, 1}) : "");
  }
  if (!variant.coarse) return "";
  if (!body.facts->no_loop.empty()) return "fk$leave:\n  bra fk$turns_done;\n";
  return fmt::format("fk$leave:\n{}{}  bra fk$turn;\n", snippets({"next_turn"}),
                     body.facts->threads_cooperate ? "  bar.sync 0;\n" : "");
}

std::string print_epilogue(std::span<const Body> bodies, Variant variant) {
  std::string text = variant.coarse || variant.chains ? "fk$turns_done:\n" : "fk$leave:\n";
  // The end goes in the last turn's record, so that no register holds the first's address.
  if (variant.traced && variant.coarse) text += snippets({"trace_of_task"});
  if (variant.traced && !variant.chains) text += print_trace_end(bodies);
  if (variant.queue) text += snippets({"count_out"});
  if (variant.prologue) text += snippets({"is_first_thread", "wait_last"});
  return text + "  ret;\n";
}

}  // namespace

std::vector<AddedParameter> spliced_parameters(Variant variant) {
  constexpr std::size_t queue = offsetof(SplicedValues, queue);
  constexpr std::size_t table = queue + offsetof(QueueView, table);
  std::vector<AddedParameter> parameters = {
      {"fk$records", table + offsetof(TableView, records), 8, true},
      {"fk$ranges", table + offsetof(TableView, ranges), 8, true},
      {"fk$entries", table + offsetof(TableView, entries), 8, true},
      {"fk$record_bytes", table + offsetof(TableView, record_bytes), 4},
      {"fk$tasks", table + offsetof(TableView, tasks), 4},
      {"fk$dispatch", table + offsetof(TableView, dispatch), 1},
      {"fk$block_sizes_differ", table + offsetof(TableView, block_sizes_differ), 1},
      {"fk$runs", table + offsetof(TableView, runs), sizeof(TableView::runs)}};
  if (variant.queue) {
    parameters.insert(parameters.begin(),
                      {{"fk$links", queue + offsetof(QueueView, links), 8, true},
                       {"fk$waits", queue + offsetof(QueueView, waits), 8, true},
                       {"fk$counters", queue + offsetof(QueueView, counters), 8, true},
                       {"fk$blocks", queue + offsetof(QueueView, blocks), 4},
                       {"fk$resident", queue + offsetof(QueueView, resident), 1}});
  }
  if (variant.table_bytes > 0)
    parameters.push_back({"fk$index_shift", offsetof(SplicedValues, index_shift), 4});
  if (variant.chains) {
    parameters.push_back({"fk$group_shared_bytes", offsetof(SplicedValues, group_shared_bytes), 4});
    parameters.push_back({"fk$warmed_bytes", offsetof(SplicedValues, warmed_bytes), 4});
  }
  if (variant.table_bytes > 0)
    parameters.push_back({"fk$table", sizeof(SplicedValues), variant.table_bytes});
  if (!variant.prologue) return parameters;
  const std::vector<AddedParameter> more = prologue_parameters(offsetof(SplicedValues, prologue));
  parameters.insert(parameters.begin(), more.begin(), more.end());
  return parameters;
}

std::vector<UsedVariable> used_variables(std::span<const Body> bodies) {
  std::vector<UsedVariable> all;
  for (const Body& body : bodies) {
    for (const Variable* variable : body.facts->variables) {
      const UsedVariable used{body.module, variable};
      if (variable->space != StateSpace::shared && std::ranges::count(all, used) == 0) {
        all.push_back(used);
      }
    }
  }
  return all;
}

std::string splice(std::span<const Body> bodies, Variant variant, const std::string& target,
                   int max_registers) {
  std::string text = print_header(target, newest_ptx_version()) + print_declarations(bodies);
  std::string code = (variant.queue ? print_claim(bodies) : "") + print_local(bodies) +
                     print_dispatch(variant) + print_switch(0, bodies.size());
  for (std::size_t number = 0; number < bodies.size(); ++number) {
    const PrintedBody body = print_body(bodies[number], number, variant);
    text += body.helpers;
    code += fmt::format(
        "fk$body_{}:  // {}\n{{\n{}{}{}{}{}{}}}\n", number,
        bodies[number].facts->functions.front()->name,
        variant.coarse && variant.fetches_ahead ? "fk$turn:\n" : "",
        variant.flat ? snippets({"context", "flat_context"}) : snippets({"context"}), body.loads,
        print_wait(variant), body.rest, print_turn(bodies[number], variant));
  }
  if (has_epilogue(variant)) code += print_epilogue(bodies, variant);

  text +=
      print_head({.is_entry = true}, spliced_entry, declarators_of(spliced_parameters(variant)));
  if (max_registers > 0) text += fmt::format(".maxnreg {}\n", max_registers);
  return fmt::format("{}{{\n{}}}\n", text,
                     with_table_loads(code, variant.table_bytes > 0 ? "ld" : "ld.global.nc"));
}

}  // namespace fatkernel::ptx
