#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "harness/ptx/flow_graph.hpp"
#include "harness/ptx/footprint/address_code.hpp"

namespace fatkernel::ptx::address {
namespace {

bool is_register(Slot slot) { return slot < constant_mark; }

FlowGraph flow_of(const std::vector<Op>& ops) {
  std::vector<std::vector<std::size_t>> next(ops.size());
  for (std::size_t at = 0; at + 1 < ops.size(); ++at) {
    const Op::Code code = ops[at].code;
    if (code == Op::Code::branch || code == Op::Code::jump) next[at].push_back(ops[at].taken);
    if (code != Op::Code::jump) next[at].push_back(at + 1);
  }
  return FlowGraph(std::move(next));
}

/// What each register may hold anywhere in the code. The interpreter forgets that much in a loop
/// on loaded data, such as the one over a table in the slow path of `sin`.
class Sorts {
 public:
  explicit Sorts(const AddressCode& code) : code_(code), sorts_(code.registers) {
    std::fill_n(sorts_.begin(), fixed_slots, number);
    constexpr int most_passes = 16;
    for (int pass = 0; pass < most_passes; ++pass) {
      const std::vector<std::uint8_t> before = sorts_;
      for (const Op& op : code.ops) {
        if (op.to != no_slot) sorts_[op.to] |= of_result(op);
      }
      if (sorts_ == before) return;
    }
    std::ranges::fill(sorts_, other);
  }

  /// Whether it always points to memory that no other launch can write.
  [[nodiscard]] bool is_private(Slot slot) const { return of(slot) == private_address; }

 private:
  static constexpr std::uint8_t number = 1, private_address = 2, other = 4;

  [[nodiscard]] std::uint8_t of(Slot slot) const {
    if (is_register(slot)) return sorts_[slot];
    if (slot == no_slot) return other;
    const Base base = code_.constants[slot - constant_mark].base;
    if (base == Base::hidden || base == Base::frame) return private_address;
    return base == Base::number ? number : other;
  }

  [[nodiscard]] std::uint8_t of_result(const Op& op) const {
    using enum Op::Code;
    if (op.bits < 64 || op.code == unknown || op.code == mul || op.code == shl) return number;
    if (op.code == load) return op.bytes < 8 ? number : other;
    const std::uint8_t a = of(op.in[0]);
    if (op.code == copy) return a;
    const std::uint8_t b = of(op.in[1]);
    if (op.code == select) return a | b;
    if (a == 0 || b == 0) return 0;  // A later pass will know.
    if (b == number && (a == number || op.code == add || op.code == sub)) return a;
    return a == number && op.code == add ? b : other;
  }

  const AddressCode& code_;
  std::vector<std::uint8_t> sorts_;
};

/// The accesses, whatever sets a register that a kept operation reads, and the branches that
/// decide whether a kept operation runs.
std::vector<bool> find_kept(const AddressCode& code, const FlowGraph& flow,
                            const std::vector<std::size_t>& reachable) {
  std::vector<std::vector<std::size_t>> setters(code.registers);
  std::vector<std::vector<std::size_t>> deciders(code.ops.size());
  std::vector<std::size_t> open = {code.ops.size() - 1};
  const Sorts sorts(code);
  for (const std::size_t at : reachable) {
    if (code.ops[at].is_access() && !sorts.is_private(code.ops[at].in[0])) open.push_back(at);
    if (code.ops[at].to != no_slot) setters[code.ops[at].to].push_back(at);
    if (!flow.forks(at)) continue;
    for (std::size_t next : flow.next(at)) {
      for (; next != flow.meeting_after(at); next = *flow.meeting_after(next))
        deciders[next].push_back(at);
    }
  }
  std::vector<bool> kept(code.ops.size());
  while (!open.empty()) {
    const std::size_t at = open.back();
    open.pop_back();
    if (kept[at]) continue;
    kept[at] = true;
    open.insert(open.end(), deciders[at].begin(), deciders[at].end());
    for (const Slot slot : code.ops[at].in) {
      if (!is_register(slot)) continue;
      open.insert(open.end(), setters[slot].begin(), setters[slot].end());
      setters[slot].clear();
    }
  }
  return kept;
}

/// For each register that is set and then used within a short stretch of code, which has no loop
/// and no other way in, the last operation of that stretch. Otherwise SIZE_MAX.
std::vector<std::size_t> find_short_lives(const AddressCode& code) {
  constexpr std::size_t longest = 512;
  const std::vector<Op>& ops = code.ops;
  std::vector<std::size_t> first(code.registers, SIZE_MAX);
  std::vector<std::size_t> last(code.registers, SIZE_MAX);
  // One more than the earliest operation that leads to each, or 0 at the start or a loop's head.
  std::vector<std::size_t> sources(ops.size(), SIZE_MAX);
  sources[code.start] = 0;
  for (std::size_t at = 0; at + 1 < ops.size(); ++at) {
    const Op& op = ops[at];
    for (const Slot slot : {op.in[0], op.in[1], op.in[2], op.to}) {
      if (!is_register(slot)) continue;
      first[slot] = std::min(first[slot], at);
      last[slot] = at;
    }
    for (const std::size_t to : {op.next, op.code == Op::Code::branch ? op.taken : op.next})
      sources[to] = std::min(sources[to], to > at ? at + 1 : 0);
  }
  for (Slot slot = fixed_slots; slot < code.registers; ++slot) {
    const std::size_t begin = first[slot];
    if (begin == SIZE_MAX) continue;
    const auto later = std::span(sources).subspan(begin + 1, last[slot] - begin);
    if (ops[begin].code == Op::Code::store || std::ranges::count(ops[begin].in, slot) > 0 ||
        later.size() > longest ||
        std::ranges::any_of(later, [&](std::size_t source) { return source <= begin; })) {
      last[slot] = SIZE_MAX;
    }
  }
  return last;
}

/// Splitting a group copies its registers, so short-lived values take turns in a few.
void renumber_registers(AddressCode& code) {
  const std::vector<std::size_t> last = find_short_lives(code);
  std::vector<Slot> numbers(std::exchange(code.registers, fixed_slots), no_slot);
  std::multimap<std::size_t, Slot> shared;  // By the operation after which each is free.
  const auto renumber = [&](Slot& slot, std::size_t at) {
    if (!is_register(slot) || slot < fixed_slots) return;
    if (numbers[slot] == no_slot) {
      const bool is_short = last[slot] != SIZE_MAX;
      const bool reuses = is_short && !shared.empty() && shared.begin()->first <= at;
      numbers[slot] = reuses ? shared.extract(shared.begin()).mapped() : code.registers++;
      if (is_short) shared.emplace(last[slot], numbers[slot]);
    }
    slot = numbers[slot];
  };
  for (std::size_t at = 0; at < code.ops.size(); ++at) {
    for (Slot& slot : code.ops[at].in) renumber(slot, at);
    renumber(code.ops[at].to, at);
  }
}

/// A parameter whose address gets into a register may be read anywhere.
void find_argument_loads(AddressCode& code, const Function& entry) {
  std::vector<std::uint8_t>& loads = code.argument_loads;
  loads.resize(entry.parameter_bytes());
  const auto mark = [&](std::size_t begin, std::size_t bytes, std::size_t width) {
    for (std::size_t at = begin; at < loads.size() && at - begin < bytes; ++at)
      loads[at] = std::max<std::uint8_t>(loads[at], width);
  };
  for (const Op& op : code.ops) {
    for (const Slot slot : op.in) {
      if (is_register(slot) || slot == no_slot) continue;
      const Constant& constant = code.constants[slot - constant_mark];
      if (constant.base != Base::arguments) continue;
      if (op.code == Op::Code::load) {
        mark(constant.value + op.offset, op.bytes, op.bytes);
      } else {
        const auto own = std::ranges::find(entry.parameters, constant.value, &Variable::offset);
        mark(own->offset, own->bytes, sizeof(void*));
      }
    }
  }
}

}  // namespace

std::optional<AddressCode> slice(AddressCode code, const Function& entry) {
  const FlowGraph flow = flow_of(code.ops);
  const std::vector<std::size_t> reachable = flow.running_order();
  const auto is_stuck = [&](std::size_t at) { return !flow.meeting_after(at); };
  if (std::ranges::any_of(reachable, is_stuck)) return std::nullopt;
  const std::vector<bool> kept = find_kept(code, flow, reachable);

  std::vector<std::size_t> places(code.ops.size());
  for (std::size_t at = 1; at < places.size(); ++at) places[at] = places[at - 1] + kept[at - 1];
  const auto first_kept_from = [&](std::size_t at) {
    while (!kept[at]) at = *flow.meeting_after(at);
    return places[at];
  };
  AddressCode result{{}, first_kept_from(0), code.registers, std::move(code.constants)};
  for (std::size_t at = 0; at < code.ops.size(); ++at) {
    if (!kept[at]) continue;
    Op& op = result.ops.emplace_back(code.ops[at]);
    if (op.code != Op::Code::end) op.next = first_kept_from(at + 1);
    if (op.code != Op::Code::branch) continue;
    op.taken = first_kept_from(op.taken);
    op.meeting = first_kept_from(*flow.meeting_after(at));
  }
  renumber_registers(result);
  find_argument_loads(result, entry);
  return result;
}

}  // namespace fatkernel::ptx::address
