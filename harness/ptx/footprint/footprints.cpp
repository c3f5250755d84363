#include "harness/ptx/footprint/footprints.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <tuple>
#include <utility>

#include "harness/ptx/footprint/group.hpp"
#include "harness/support/vectors.hpp"

namespace fatkernel::ptx {
namespace address {
namespace {

/// A launch with all taken out that the address code does not read. Each byte has a mark.
struct Arguments {
  static constexpr int unknown = -1, number = -2, inside_pointer = -3;

  std::vector<std::uint8_t> bytes;
  std::vector<int> marks;  ///< One of those, or at a pointer's first byte its number.
  std::size_t pointers;
};

/// Some of the threads of each block of a launch.
struct Threads {
  Extent grid, block;
  std::size_t first, count;
  bool has_aligned_pointers = false;
};

/// What may run between a branch and the place where its two ways meet.
struct BranchRegion {
  std::vector<Slot> set{};  ///< Ascending.
  std::vector<std::size_t> accesses{};
  std::size_t size = 0;     ///< In operations.
  bool has_branch = false;  ///< The branch itself, so it ends a loop.
};

BranchRegion region_after(const std::vector<Op>& ops, std::size_t branch) {
  BranchRegion region;
  std::vector<bool> seen(ops.size());
  seen[ops[branch].meeting] = seen.back() = true;
  for (std::vector open = {ops[branch].next, ops[branch].taken}; !open.empty();) {
    const std::size_t at = open.back();
    open.pop_back();
    if (seen[at]) continue;
    seen[at] = true;
    ++region.size;
    region.has_branch = region.has_branch || at == branch;
    if (ops[at].to != no_slot) region.set.push_back(ops[at].to);
    if (ops[at].is_access()) region.accesses.push_back(at);
    open.push_back(ops[at].next);
    if (ops[at].code == Op::Code::branch) open.push_back(ops[at].taken);
  }
  sort_unique(region.set);
  return region;
}

bool meet(ByteSpan one, ByteSpan other) { return one.begin <= other.end && other.begin <= one.end; }

void extend(ByteSpan& span, ByteSpan other) {
  span = {std::min(span.begin, other.begin), std::max(span.end, other.end)};
}

/// About how many spans `sum_up` makes of the pattern.
std::size_t spans_to_sum(const Footprint::Pattern& pattern) {
  std::array<std::size_t, 3> axes = {0, 1, 2};
  std::ranges::sort(axes, {}, [&](std::size_t axis) { return std::abs(pattern.strides[axis]); });
  std::int64_t shortest = INT64_MAX;
  for (const auto [begin, end] : pattern.spans) shortest = std::min(shortest, end - begin);
  std::size_t spans = pattern.spans.size();
  for (const std::size_t axis : axes) {
    const std::int64_t stride = std::abs(pattern.strides[axis]);
    if (stride > shortest && spans * pattern.count[axis] <= 4 * Footprint::most_spans) {
      spans *= pattern.count[axis];
    } else {
      shortest += stride * (pattern.count[axis] - 1);
    }
  }
  return spans;
}

/// Runs address code for every thread of a launch.
class Interpreter {
 public:
  Interpreter(const AddressCode& code, const Threads& threads, const Arguments& arguments)
      : code_(code), arguments_(arguments) {
    for (const auto& [base, value, variable] : code.constants) {
      const bool is_variable = base == Base::variable;
      constants_.push_back(
          {is_variable ? Base::pointer : base, base != Base::wild && base != Base::hidden,
           is_variable ? static_cast<std::uint32_t>(arguments.pointers + variable) : 0, value});
    }
    start(threads);
  }

  Footprint run(std::size_t most_steps) {
    Footprint too_long{{}, {}, true, true, true};
    for (;;) {
      while (group_.at != group_.stop && evaluator_.steps_taken <= most_steps) step();
      if (evaluator_.steps_taken > most_steps) return too_long;
      if (evaluator_.waiting.empty()) break;
      group_ = std::move(evaluator_.waiting.back());
      evaluator_.waiting.pop_back();
    }
    for (auto& [key, spans] : patterns_) {
      join_spans(spans);
      if (!add_patterns(key, spans, most_steps)) return too_long;
    }
    footprint_.uses = sum_up(footprint_.patterns);
    return std::move(footprint_);
  }

  [[nodiscard]] std::size_t steps_taken() const { return evaluator_.steps_taken; }

 private:
  using Triple = std::array<std::uint32_t, 3>;
  /// The pointer, whether it writes and is sure, the blocks' first, count and spacing, and strides.
  using PatternKey =
      std::tuple<std::size_t, bool, bool, Triple, Triple, Triple, std::array<std::int64_t, 3>>;

  static constexpr std::size_t pattern_steps = 200, span_steps = 30;  // To keep and to sort one.

  void start(const Threads& threads) {
    const auto& [grid, block, first, count, has_aligned_pointers] = threads;
    evaluator_.aligned_pointers = has_aligned_pointers ? arguments_.pointers : 0;
    group_ = {.at = code_.start, .stop = code_.ops.size() - 1, .count = {grid.x, grid.y, grid.z}};
    group_.threads.resize(count);
    std::iota(group_.threads.begin(), group_.threads.end(), first);
    std::vector<Value>& registers = group_.registers;
    registers.resize(code_.registers);
    const Triple sides = {block.x, block.y, block.z};
    for (std::uint32_t axis = 0, below = 1; axis < 3; below *= sides[axis++]) {
      const auto index = [&](std::uint32_t thread) { return thread / below % sides[axis]; };
      registers[tid + axis] = sides[axis] > 1 ? evaluator_.from_lanes(index) : Value::number(0);
      registers[ntid + axis] = Value::number(sides[axis]);
      registers[ctaid + axis] = Value::number(0);
      registers[ctaid + axis].steps[axis] = group_.count[axis] > 1 ? 1 : 0;
      registers[nctaid + axis] = Value::number(group_.count[axis]);
    }
    registers[laneid] = evaluator_.from_lanes([](std::size_t thread) { return thread % 32; });
  }

  const Value& value_in(Slot slot) {
    if (slot == no_slot) return nothing_;
    if (slot >= constant_mark) return constants_[slot - constant_mark];
    evaluator_.refresh(group_.registers[slot]);
    return group_.registers[slot];
  }

  /// An operation that splits the group leaves both parts at that operation.
  void step() {
    const Op& op = code_.ops[group_.at];
    evaluator_.steps_taken += 30;
    if (op.code == Op::Code::branch) {
      branch(op);
    } else if (op.is_access()) {
      if (touch(op, group_.is_sure)) group_.at = op.next;
    } else if (op.code == Op::Code::store) {
      store(op);
      group_.at = op.next;
    } else {
      std::optional<Value> result =
          op.code == Op::Code::load
              ? load(op)
              : evaluator_.apply(op, value_in(op.in[0]), value_in(op.in[1]), value_in(op.in[2]));
      if (!result) return;
      group_.registers[op.to] = std::move(*result);
      group_.at = op.next;
    }
  }

  /// If the condition is not known, both ways count. What either sets is unknown where they meet.
  void branch(const Op& op) {
    if (const Value& condition = value_in(op.in[0]); condition.is_number()) {
      group_.at = ((condition.constant & 1) != 0) != op.is_negated ? op.taken : op.next;
      return;
    }
    const auto [known, is_new] = regions_.try_emplace(group_.at);
    if (is_new) known->second = region_after(code_.ops, group_.at);
    const BranchRegion& region = known->second;
    if (is_new) evaluator_.steps_taken += (20 * region.size) + (code_.ops.size() / 64);
    evaluator_.steps_taken += (10 * region.set.size()) + (5 * group_.cells.size());
    if (region.has_branch) {
      // The turns cannot be counted, so only addresses that the loop leaves alone are known.
      forget(region);
      evaluator_.steps_taken += 5 * region.accesses.size();
      for (const std::size_t access : region.accesses) {
        if (!touch(code_.ops[access], false)) return;
      }
      group_.at = op.meeting;
      return;
    }
    std::vector<Group>& waiting = evaluator_.waiting;
    const std::size_t first_way = waiting.size();
    for (const std::size_t way : {op.next, op.taken}) {
      if (way == op.meeting || region.accesses.empty()) continue;
      Group& other = evaluator_.fork();
      other.at = way;
      other.stop = op.meeting;
      other.is_sure = false;
    }
    forget(region);
    group_.at = op.meeting;
    // The ways run first, or a long loop would pile them up.
    if (waiting.size() > first_way) std::swap(group_, waiting[first_way]);
  }

  void forget(const BranchRegion& region) {
    for (const Slot slot : region.set) group_.registers[slot] = {};
    std::erase_if(group_.cells, [&](const Cell& cell) {
      return std::ranges::binary_search(region.set, cell.frame);
    });
  }

  /// False if the group was split.
  bool touch(const Op& op, bool is_sure) {
    constexpr Wide farthest = Wide{1} << 39;  // No array is as large.
    const bool writes = op.code == Op::Code::write;
    bool& elsewhere = writes ? footprint_.writes_elsewhere : footprint_.reads_elsewhere;
    const Value& address = value_in(op.in[0]);
    if (address.base != Base::pointer) {
      elsewhere = elsewhere || address.base == Base::number || address.base == Base::wild ||
                  address.base == Base::low_bits;
      return true;
    }
    const std::optional<Evaluator::Exact> offset = evaluator_.exact(address, 64, true);
    if (!offset) return false;
    if (offset->least + op.offset < -farthest || offset->most + op.offset > farthest) {
      elsewhere = true;
      return true;
    }
    const Value& value = offset->value;
    std::array<std::int64_t, 3> strides{};
    std::ranges::copy(value.steps, strides.begin());
    touched_.clear();
    for (const std::size_t thread : evaluator_.threads_for(value)) {
      const auto begin = static_cast<std::int64_t>(value.at(thread) + op.offset);
      const ByteSpan span{begin, begin + op.bytes};
      if (touched_.empty() || !meet(touched_.back(), span)) touched_.push_back(span);
      extend(touched_.back(), span);
    }
    evaluator_.steps_taken +=
        100 + (2 * evaluator_.threads_for(value).size()) + (2 * touched_.size());
    add_touched(patterns_[{address.pointer, writes, is_sure, group_.first, group_.count,
                           group_.spacing, strides}]);
    return true;
  }

  /// A loop that walks along rows makes the spans of its last turn longer, and adds none.
  void add_touched(ByteSpans& spans) {
    const auto latest = std::span(spans).last(std::min(spans.size(), touched_.size()));
    if (std::ranges::equal(latest, touched_, meet)) {
      for (std::size_t i = 0; i < latest.size(); ++i) extend(latest[i], touched_[i]);
      return;
    }
    evaluator_.steps_taken += (spans.empty() ? pattern_steps : 0) + (span_steps * touched_.size());
    spans.insert(spans.end(), touched_.begin(), touched_.end());
  }

  /// A pattern's blocks are neighbours, so those of a group that are not get a pattern each.
  bool add_patterns(const PatternKey& key, const ByteSpans& spans, std::size_t most_steps) {
    const auto& [pointer, writes, is_sure, first, count, spacing, strides] = key;
    Footprint::Pattern all{pointer, writes, is_sure, first, count, strides, spans};
    Triple copies = {1, 1, 1};
    for (std::size_t axis = 0; axis < 3; ++axis) {
      if (spacing[axis] == 1) continue;
      copies[axis] = std::exchange(all.count[axis], 1);
      all.strides[axis] = 0;
    }
    const std::size_t total = std::size_t{copies[0]} * copies[1] * copies[2];
    const Wide steps = Wide{total} * (pattern_steps + (span_steps * spans_to_sum(all)));
    evaluator_.steps_taken += static_cast<std::size_t>(std::min<Wide>(steps, most_steps));
    if (evaluator_.steps_taken > most_steps) return false;
    for (std::size_t copy = 0; copy < total; ++copy) {
      Footprint::Pattern& pattern = footprint_.patterns.emplace_back(all);
      std::int64_t shift = 0;
      for (std::size_t axis = 0, rest = copy; axis < 3; rest /= copies[axis++]) {
        const auto place = static_cast<std::uint32_t>(rest % copies[axis]);
        pattern.first[axis] += place * spacing[axis];
        shift += place * strides[axis];
      }
      for (ByteSpan& span : pattern.spans) span = {span.begin + shift, span.end + shift};
    }
    return true;
  }

  void store(const Op& op) {
    const Value& address = value_in(op.in[0]);
    if (address.base == Base::pointer || address.base == Base::hidden) return;
    const bool is_known = address.base == Base::frame && address.is_known && address.is_uniform();
    const std::uint64_t offset = address.constant + op.offset;
    evaluator_.steps_taken += group_.cells.size();
    std::erase_if(group_.cells, [&](const Cell& cell) {
      return cell.frame == op.to &&
             (!is_known || (cell.offset < offset + op.bytes && offset < cell.offset + cell.bytes));
    });
    const Value& value = value_in(op.in[1]);
    if (is_known && value.base != Base::wild && (op.bytes == 8 || value.is_number()))
      group_.cells.push_back({op.to, offset, op.bytes, value});
  }

  std::optional<Value> load(const Op& op) {
    const Value& address = value_in(op.in[0]);
    const bool is_argument = address.base == Base::arguments;
    const bool may_be_known =
        is_argument || (address.base == Base::frame &&
                        std::ranges::count(group_.cells, op.in[1], &Cell::frame) > 0);
    if (!may_be_known || !address.is_known) return Value::unknown();
    if (!evaluator_.make_uniform(address)) return std::nullopt;
    const std::uint64_t offset = address.constant + op.offset;
    if (is_argument) return argument_at(offset, op.bytes);
    evaluator_.steps_taken += group_.cells.size();
    for (const auto& [frame, begin, bytes, value] : group_.cells) {
      if (frame != op.in[1] || offset < begin || offset + op.bytes > begin + bytes) continue;
      if (offset == begin && (op.bytes == bytes || value.is_number())) return value;
      if (value.is_number() && value.is_uniform())
        return Value::number(value.constant >> (8 * (offset - begin)));
    }
    return Value::unknown();
  }

  [[nodiscard]] Value argument_at(std::uint64_t offset, std::size_t bytes) const {
    if (offset >= arguments_.marks.size() || bytes > arguments_.marks.size() - offset) return {};
    const auto marks = std::span(arguments_.marks).subspan(offset, bytes);
    if (marks[0] >= 0 && bytes == 8)
      return {Base::pointer, true, static_cast<std::uint32_t>(marks[0])};
    if (std::cmp_not_equal(std::ranges::count(marks, Arguments::number), bytes))
      return Value::unknown();
    std::uint64_t value = 0;
    std::memcpy(&value, &arguments_.bytes[offset], bytes);
    return Value::number(value);
  }

  const AddressCode& code_;
  const Arguments& arguments_;
  std::vector<Value> constants_;
  Value nothing_;
  Evaluator evaluator_;
  Group& group_ = evaluator_.group;
  std::map<std::size_t, BranchRegion> regions_;
  std::map<PatternKey, ByteSpans> patterns_;
  ByteSpans touched_;  // By the latest access.
  Footprint footprint_;
};

Arguments mark_arguments(const AddressCode& code, const KernelLaunch& launch,
                         std::span<const std::size_t> pointer_offsets,
                         std::span<const ByteSpan> unknown) {
  const std::size_t size = std::min(launch.arguments.size(), code.argument_loads.size());
  Arguments arguments{std::vector<std::uint8_t>(size), std::vector<int>(size),
                      pointer_offsets.size()};
  std::vector<int>& marks = arguments.marks;
  for (std::size_t at = 0; at < size; ++at)
    marks[at] = code.argument_loads[at] > 0 ? Arguments::number : Arguments::unknown;
  const auto mark = [&](std::size_t begin, std::size_t end, int how) {
    std::fill(marks.begin() + std::min(begin, size), marks.begin() + std::min(end, size), how);
  };
  for (const ByteSpan span : unknown) mark(span.begin, span.end, Arguments::unknown);
  for (int number = 0; const std::size_t offset : pointer_offsets) {
    mark(offset, offset + sizeof(void*), Arguments::inside_pointer);
    mark(offset, offset + 1, number++);
  }
  for (std::size_t at = 0; at < size; ++at) {
    if (marks[at] == Arguments::number)
      arguments.bytes[at] = static_cast<std::uint8_t>(launch.arguments[at]);
  }
  return arguments;
}

/// For Footprint::of_threads.
struct PieceFinder {
  std::shared_ptr<const AddressCode> code;
  Arguments arguments;
  Extent grid, block;
  std::size_t most_steps;
  std::map<std::tuple<std::size_t, std::size_t, bool>, std::shared_ptr<const Footprint>> known{};

  std::shared_ptr<const Footprint> operator()(std::size_t first, std::size_t count,
                                              bool is_aligned) {
    std::shared_ptr<const Footprint>& piece = known[{first, count, is_aligned}];
    if (!piece) {
      piece = std::make_shared<const Footprint>(
          Interpreter(*code, {grid, block, first, count, is_aligned}, arguments).run(most_steps));
    }
    return piece->is_too_long ? nullptr : piece;
  }
};

template <class Item>
void append_to_key(std::string& key, std::span<const Item> items) {
  key.append(reinterpret_cast<const char*>(items.data()), items.size_bytes());
}

}  // namespace
}  // namespace address

FootprintFinder::FootprintFinder(const KernelFacts& kernel) {
  std::optional<address::AddressCode> code;
  if (kernel.refusal.empty()) code = address::translate(kernel);
  if (code) code = address::slice(std::move(*code), *kernel.functions.front());
  if (code) code_ = std::make_shared<const address::AddressCode>(std::move(*code));
}

std::shared_ptr<const Footprint> FootprintFinder::of(const KernelLaunch& launch,
                                                     std::span<const std::size_t> pointer_offsets,
                                                     FootprintBudget& budget,
                                                     std::span<const ByteSpan> unknown) {
  // A long run of updates would otherwise keep an answer for each step.
  constexpr std::size_t most_known = 4096;
  static const auto anywhere = std::make_shared<const Footprint>(Footprint{{}, {}, true, true});
  if (!code_) return anywhere;
  const address::Arguments arguments =
      address::mark_arguments(*code_, launch, pointer_offsets, unknown);
  std::string key;
  address::append_to_key<Extent>(key, std::array{launch.grid, launch.block});
  address::append_to_key<std::size_t>(key, std::array{arguments.pointers, budget.for_each});
  address::append_to_key<std::uint8_t>(key, arguments.bytes);
  address::append_to_key<int>(key, arguments.marks);
  if (const auto known = known_.find(key); known != known_.end()) return known->second;

  address::Interpreter interpreter(*code_, {launch.grid, launch.block, 0, launch.block.volume()},
                                   arguments);
  const bool is_short_of_steps = budget.left < budget.for_each;
  auto footprint =
      std::make_shared<Footprint>(interpreter.run(std::min(budget.for_each, budget.left)));
  if (!footprint->is_too_long)
    footprint->of_threads =
        address::PieceFinder{code_, arguments, launch.grid, launch.block, budget.for_each};
  footprint->steps_taken = interpreter.steps_taken();
  budget.left -= std::min(budget.left, interpreter.steps_taken());
  if (known_.size() == most_known) known_.clear();
  if (!footprint->is_too_long || !is_short_of_steps) known_.emplace(std::move(key), footprint);
  return footprint;
}

}  // namespace fatkernel::ptx
