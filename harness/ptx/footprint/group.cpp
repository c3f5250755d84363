#include "harness/ptx/footprint/group.hpp"

#include <bit>
#include <cstdlib>
#include <functional>
#include <ranges>
#include <tuple>
#include <utility>

#include "harness/model/footprint.hpp"

namespace fatkernel::ptx::address {
namespace {

/// No two places in one array lie this far apart, and no pointer is below it.
constexpr Wide farthest_offset = Wide{1} << 32;

std::uint64_t extended(std::uint64_t value, int bits, bool is_signed) {
  const int unused = 64 - bits;
  return is_signed ? static_cast<std::int64_t>(value << unused) >> unused
                   : (value << unused) >> unused;
}

Wide true_value(std::uint64_t value, int bits, bool is_signed) {
  value = extended(value, bits, is_signed);
  return is_signed ? Wide{static_cast<std::int64_t>(value)} : Wide{value};
}

std::int64_t floor_quotient(std::int64_t value, std::int64_t divisor) {
  if (std::has_single_bit<std::uint64_t>(divisor))
    return value >> std::countr_zero<std::uint64_t>(divisor);
  return (value / divisor) - (value % divisor < 0 ? 1 : 0);
}

/// A division by zero must have been ruled out.
std::uint64_t compute(const Op& op, std::uint64_t a, std::uint64_t b) {
  using enum Op::Code;
  const Wide x = true_value(a, op.bits, op.is_signed);
  const Wide y = true_value(b, op.bits, op.is_signed);
  const auto shift = std::min<std::uint32_t>(b, op.bits);
  const bool is_narrow = op.bits < 64;
  __extension__ using UnsignedWide = unsigned __int128;
  // clang-format off
  switch (op.code) {
    case mul: return x * static_cast<UnsignedWide>(y);
    case mul_high: return (x * static_cast<UnsignedWide>(y)) >> op.bits;
    case div: return is_narrow ? static_cast<std::int64_t>(x) / static_cast<std::int64_t>(y) : x / y;
    case rem: return is_narrow ? static_cast<std::int64_t>(x) % static_cast<std::int64_t>(y) : x % y;
    case min: return std::min(x, y);
    case max: return std::max(x, y);
    case shl: return static_cast<UnsignedWide>(x) << shift;
    case shr: return x >> shift;
    case bit_and: return x & y;
    case bit_or: return x | y;
    default: return x ^ y;
  }
  // clang-format on
}

bool is_constant(const Value& value, int bits, std::uint64_t wanted) {
  return value.is_number() && value.is_uniform() &&
         extended(value.constant ^ wanted, bits, false) == 0;
}

Value as_number(Value value) {
  value.base = Base::number;
  return value;
}

Value based_like(Value value, const Value& like) {
  value.base = like.base;
  value.pointer = like.pointer;
  return value;
}

/// Leaves `count` of the group's blocks along the axis, from its block `first`, `spacing` apart.
void keep_blocks(Group& group, std::size_t axis, std::uint32_t first, std::uint32_t count,
                 std::uint32_t spacing = 1) {
  group.first[axis] += first * group.spacing[axis];
  group.count[axis] = count;
  group.spacing[axis] = count > 1 ? spacing * group.spacing[axis] : 1;
  const auto move = [&](Value& value) {
    value.constant += first * value.steps[axis];
    value.steps[axis] *= count > 1 ? spacing : 0;
  };
  std::ranges::for_each(group.registers, move);
  std::ranges::for_each(group.cells, move, &Cell::value);
}

}  // namespace

void Evaluator::refresh(Value& value) {
  // A group only ever loses threads, so their number tells whether they are the same.
  if (!value.lanes || value.threads_seen == group.threads.size()) return;
  value.threads_seen = group.threads.size();
  const auto [least, most] = std::ranges::minmax(
      group.threads | std::views::transform([&](std::size_t i) { return value.lanes[i]; }));
  steps_taken += group.threads.size();
  value.least = least;
  value.most = most;
  if (least != most) return;
  value.constant += least;
  value.lanes = nullptr;
  value.least = value.most = 0;
}

Group& Evaluator::fork() {
  steps_taken += 200 + (8 * (group.registers.size() + group.cells.size()));
  return waiting.emplace_back(group);
}

/// The running group keeps the first `count` blocks along the axis.
void Evaluator::split_blocks(std::size_t axis, std::uint32_t count) {
  keep_blocks(fork(), axis, count, group.count[axis] - count);
  keep_blocks(group, axis, 0, count);
}

/// The axis along which a value with these steps changes most.
std::size_t Evaluator::widest_axis(const Steps& steps) const {
  return std::ranges::max(std::array<std::size_t, 3>{0, 1, 2}, {}, [&](std::size_t axis) {
    return std::max(steps[axis], -steps[axis]) * (group.count[axis] - 1);
  });
}

/// A remainder that moves by `rests` from block to block may come back after a few blocks, as a
/// pixel's column does. If so, this deals the blocks out to that many groups.
bool Evaluator::split_by_period(const Steps& rests, std::int64_t divisor) {
  const std::size_t axis = widest_axis(rests);
  const std::uint32_t count = group.count[axis];
  const std::int64_t rest = std::abs(static_cast<std::int64_t>(rests[axis]));
  // Each of those blocks gets patterns of its own, so long runs with one quotient are cheaper.
  if (rest < divisor / 16) return false;
  const auto longest = static_cast<std::uint32_t>(
      std::min<Wide>({Wide{rest} * count / divisor, 256,
                      (1 << 16) / (group.registers.size() + group.cells.size())}));
  steps_taken += 2 * longest;
  std::int64_t drift = rest;
  for (std::uint32_t period = 2; period <= longest; ++period) {
    drift += rest - (drift + rest >= divisor ? divisor : 0);
    // A compiler divides by multiplying with a rounded reciprocal, which drifts a little.
    if (Wide{std::min(drift, divisor - drift)} * count * 64 >= divisor) continue;
    for (std::uint32_t first = period; first-- > 0;)
      keep_blocks(first > 0 ? fork() : group, axis, first, ((count - first - 1) / period) + 1,
                  period);
    return true;
  }
  return false;
}

/// The test must be true for some threads and false for others.
template <class Test>
void Evaluator::split_threads(Test test) {
  std::erase_if(fork().threads, test);
  std::erase_if(group.threads, std::not_fn(test));
  steps_taken += 4 * group.threads.size();
}

/// `least` and `most` are of the whole box, and `is_decided` takes those of a part of it. This cuts
/// off as many blocks as it holds for, along the axis that matters most, or else half of them.
template <class IsDecided>
void Evaluator::split_to_decide(const Steps& steps, Wide least, Wide most, IsDecided is_decided) {
  const auto reach = [&](std::size_t axis) { return steps[axis] * (group.count[axis] - 1); };
  const std::size_t axis = widest_axis(steps);
  const std::uint32_t count = group.count[axis];
  const auto holds_for = [&](Wide first, Wide last) {
    const auto [low, high] = std::minmax({first * steps[axis], last * steps[axis]});
    return is_decided(least - std::min<Wide>(reach(axis), 0) + low,
                      most - std::max<Wide>(reach(axis), 0) + high);
  };
  const auto longest = [&](auto holds) {
    const auto lengths = std::views::iota(std::uint32_t{1}, count);
    return std::ranges::partition_point(lengths, holds) - lengths.begin();
  };
  std::uint32_t cut = longest([&](std::uint32_t length) { return holds_for(0, length - 1); });
  if (cut == 0)
    cut =
        count - longest([&](std::uint32_t length) { return holds_for(count - length, count - 1); });
  split_blocks(axis, cut == count ? count / 2 : cut);
}

/// The value must have steps.
std::nullopt_t Evaluator::halve(const Value& value) {
  std::size_t axis = 2;
  while (value.steps[axis] == 0) --axis;
  split_blocks(axis, group.count[axis] / 2);
  return std::nullopt;
}

bool Evaluator::make_uniform(const Value& value) {
  if (value.is_uniform()) return true;
  if (value.has_steps()) {
    halve(value);
  } else {
    split_threads([&](std::size_t thread) { return value.lanes[thread] == value.least; });
  }
  return false;
}

std::optional<Evaluator::Exact> Evaluator::exact(const Value& value, int bits, bool is_signed) {
  const Wide lowest = is_signed ? -(Wide{1} << (bits - 1)) : 0;
  const auto turn_of = [&](Wide number) { return (number - lowest) >> bits; };
  const auto is_in_one_turn = [&](Wide low, Wide high) { return turn_of(low) == turn_of(high); };
  Exact result{value, true_value(value.constant, bits, true), {}, 0, 0};
  if (!is_in_one_turn(result.constant + value.least, result.constant + value.most)) {
    const Value wrapped =
        from_lanes([&](std::size_t thread) { return extended(value.at(thread), bits, is_signed); });
    if (!is_signed && wrapped.least < 0 && wrapped.most >= 0) {
      split_threads([&](std::size_t thread) { return wrapped.lanes[thread] < 0; });
      return std::nullopt;
    }
    result = {based_like(wrapped, value), static_cast<std::int64_t>(wrapped.constant), {}, 0, 0};
  }
  result.least = result.constant + result.value.least;
  result.most = result.constant + result.value.most;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    result.value.steps[axis] = result.steps[axis] = true_value(value.steps[axis], bits, true);
    (result.steps[axis] < 0 ? result.least : result.most) +=
        result.steps[axis] * (group.count[axis] - 1);
  }
  if (!is_in_one_turn(result.least, result.most)) {
    split_to_decide(result.steps, result.least, result.most, is_in_one_turn);
    return std::nullopt;
  }
  const Wide excess = turn_of(result.least) * (Wide{1} << bits);
  for (Wide* number : {&result.constant, &result.least, &result.most}) *number -= excess;
  result.value.constant = result.constant;
  return result;
}

/// a + sign * b, as a number.
Value Evaluator::sum(const Value& a, const Value& b, std::uint64_t sign) {
  Value result = as_number(a);
  if (b.lanes && !a.lanes && sign == 1) {
    result = as_number(b);
    result.constant = a.constant;
  } else if (b.lanes) {
    result = from_lanes([&](std::size_t i) { return a.at(i) + (sign * b.lanes[i]); });
  }
  result.constant += sign * b.constant;
  for (std::size_t axis = 0; axis < 3; ++axis)
    result.steps[axis] = a.steps[axis] + (sign * b.steps[axis]);
  return result;
}

Value Evaluator::scaled(const Value& value, std::uint64_t factor) {
  Value result = Value::number(0);
  if (value.lanes) result = from_lanes([&](std::size_t i) { return factor * value.lanes[i]; });
  result.constant += factor * value.constant;
  for (std::size_t axis = 0; axis < 3; ++axis) result.steps[axis] = factor * value.steps[axis];
  return result;
}

/// Each step is a multiple of the divisor and a rest. The quotient is linear as long as the rests
/// add up to too little to change it.
std::optional<Value> Evaluator::floor_divide(const Exact& value, std::uint64_t divisor) {
  constexpr Wide limit = Wide{1} << 62;
  if (divisor >> 62 != 0 || value.least <= -limit || value.most >= limit) return halve(value.value);
  const auto by = static_cast<std::int64_t>(divisor);
  std::int64_t least = by;
  std::int64_t most = 0;
  const auto quotient = [&](std::size_t thread) {
    const auto dividend = static_cast<std::int64_t>(value.value.at(thread));
    const std::int64_t whole = floor_quotient(dividend, by);
    least = std::min(least, dividend - (whole * by));
    most = std::max(most, dividend - (whole * by));
    return whole;
  };
  Value result = value.value.lanes ? from_lanes(quotient) : Value::number(quotient(0));
  if (value.value.lanes) steps_taken += 2 * group.threads.size();
  Steps rests{};
  Wide low = least;
  Wide high = most;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const Wide whole = floor_quotient(static_cast<std::int64_t>(value.steps[axis]), by);
    const Wide nearest = whole + (2 * (value.steps[axis] - (whole * by)) > by ? 1 : 0);
    result.steps[axis] = nearest;
    rests[axis] = value.steps[axis] - (nearest * by);
    (rests[axis] < 0 ? low : high) += rests[axis] * (group.count[axis] - 1);
  }
  const auto is_remainder = [&](Wide from, Wide to) { return from >= 0 && to < by; };
  if (is_remainder(low, high)) return result;
  if (!split_by_period(rests, by)) split_to_decide(rests, low, high, is_remainder);
  return std::nullopt;
}

/// For a mask whose bits are one run: x mod 2^end - x mod 2^begin.
std::optional<Value> Evaluator::masked(const Op& op, const Value& value, std::uint64_t mask) {
  const std::optional<Exact> known = exact(value, op.bits, true);
  if (!known) return std::nullopt;
  if (!known->value.has_steps()) return lane_by_lane(op, known->value, Value::number(mask));
  const auto rounded_down = [&](int bits) -> std::optional<Value> {
    if (bits == 0) return known->value;
    if (std::cmp_equal(bits, op.bits) || (known->least >= 0 && known->most >> bits == 0))
      return Value::number(0);
    const std::uint64_t unit = std::uint64_t{1} << bits;
    const std::optional<Value> quotient = floor_divide(*known, unit);
    return quotient ? std::optional(scaled(*quotient, unit)) : std::nullopt;
  };
  const std::optional<Value> with = rounded_down(std::countr_zero(mask));
  const std::optional<Value> without = with ? rounded_down(std::bit_width(mask)) : std::nullopt;
  return without ? std::optional(sum(*with, *without, -1)) : std::nullopt;
}

/// `a` has steps. They pass by bits of `b` that lie below them, as in `(block << 8) | thread`.
std::optional<Value> Evaluator::bitwise(const Op& op, const Value& a, const Value& b) {
  if (b.has_steps()) return halve(b);
  const int low_bits = std::countr_zero(a.steps[0] | a.steps[1] | a.steps[2]);
  std::uint64_t all_bits = 0;
  for (const std::size_t thread : threads_for(b))
    all_bits |= extended(b.at(thread), op.bits, false);
  if (all_bits >> low_bits == 0) {
    const auto lane = [&](std::size_t i) { return compute(op, a.at(i), b.at(i)); };
    Value result = a.lanes || b.lanes ? from_lanes(lane) : Value::number(lane(0));
    if (op.code != Op::Code::bit_and) result.steps = a.steps;
    return result;
  }
  const bool is_run = ((all_bits + (all_bits & -all_bits)) & all_bits) == 0;
  if (b.lanes || !is_run) return halve(a);
  std::optional<Value> common = masked(op, a, all_bits);
  if (!common || op.code == Op::Code::bit_and) return common;
  return sum(sum(a, b, 1), *common, op.code == Op::Code::bit_or ? -1 : -2);
}

/// A shift or a division of a value that has steps.
std::optional<Value> Evaluator::by_constant(const Op& op, const Value& a, std::uint64_t b) {
  const bool shifts = op.code == Op::Code::shr;
  if (shifts && static_cast<std::uint32_t>(b) >= std::min<unsigned>(op.bits, 62)) return halve(a);
  const Wide divisor =
      shifts ? Wide{1} << static_cast<std::uint32_t>(b) : true_value(b, op.bits, op.is_signed);
  const std::optional<Exact> known = exact(a, op.bits, op.is_signed);
  if (!known) return std::nullopt;
  if (divisor <= 0 || (known->least < 0 && !shifts) || !known->value.has_steps()) return halve(a);
  std::optional<Value> quotient = floor_divide(*known, divisor);
  if (!quotient || op.code != Op::Code::rem) return quotient;
  return sum(known->value, scaled(*quotient, divisor), -1);
}

std::optional<Value> Evaluator::lane_by_lane(const Op& op, const Value& a, const Value& b) {
  if (a.has_steps() || b.has_steps()) return halve(a.has_steps() ? a : b);
  const auto is_zero = [&](std::size_t i) { return extended(b.at(i), op.bits, false) == 0; };
  const bool divides = op.code == Op::Code::div || op.code == Op::Code::rem;
  if (divides && std::ranges::any_of(threads_for(b), is_zero)) return Value::unknown();
  if (!a.lanes && !b.lanes) return Value::number(compute(op, a.constant, b.constant));
  steps_taken += 3 * group.threads.size();
  return from_lanes([&](std::size_t i) { return compute(op, a.at(i), b.at(i)); });
}

/// Whether a equals b, or for any other operation whether it is less.
std::optional<bool> Evaluator::compare(const Op& op, const Value& a, const Value& b) {
  const bool tests_equal = op.code == Op::Code::equal;
  const std::optional<Exact> x = exact(a, op.bits, op.is_signed || tests_equal);
  const std::optional<Exact> y = x ? exact(b, op.bits, op.is_signed || tests_equal) : std::nullopt;
  if (!y) return std::nullopt;
  const auto difference = [&](std::size_t thread) {
    const auto lane = [&](const Value& value) { return value.lanes ? value.lanes[thread] : 0; };
    return x->constant + lane(x->value) - y->constant - lane(y->value);
  };
  Wide least = x->constant + x->value.least - y->constant - y->value.most;
  Wide most = x->constant + x->value.most - y->constant - y->value.least;
  if (x->value.lanes && y->value.lanes) {
    const auto [low, high] = std::ranges::minmax(group.threads | std::views::transform(difference));
    steps_taken += 2 * group.threads.size();
    least = low;
    most = high;
  }
  Steps steps{};
  for (std::size_t axis = 0; axis < 3; ++axis) {
    steps[axis] = x->steps[axis] - y->steps[axis];
    (steps[axis] < 0 ? least : most) += steps[axis] * (group.count[axis] - 1);
  }
  const auto holds = [&](Wide gap) { return tests_equal ? gap == 0 : gap < 0; };
  const auto is_decided = [&](Wide low, Wide high) {
    return high < 0 || low >= (tests_equal ? 1 : 0) || low == high;
  };
  if (is_decided(least, most)) return holds(least);
  if (steps != Steps()) {
    split_to_decide(steps, least, most, is_decided);
    return std::nullopt;
  }
  const auto holds_in = [&](std::size_t thread) { return holds(difference(thread)); };
  steps_taken += 2 * group.threads.size();
  if (std::ranges::none_of(group.threads, holds_in)) return false;
  split_threads(holds_in);
  return std::nullopt;
}

std::optional<Value> Evaluator::on_numbers(const Op& op, const Value& a, const Value& b) {
  using enum Op::Code;
  const auto signed_constant = [&](const Value& one) {
    return extended(one.constant, op.bits, true);
  };
  switch (op.code) {
    case add:
    case sub:
      return sum(a, b, op.code == add ? 1 : -1);
    case mul:
      if (a.is_uniform()) return scaled(b, signed_constant(a));
      if (b.is_uniform()) return scaled(a, signed_constant(b));
      break;
    case shl:
      if (b.is_uniform()) return scaled(a, compute(op, 1, b.constant));
      break;
    case shr:
    case div:
    case rem:
      if (a.has_steps() && b.is_uniform()) return by_constant(op, a, b.constant);
      break;
    case bit_and:
    case bit_or:
    case bit_xor:
      if (a.has_steps() || b.has_steps())
        return a.has_steps() ? bitwise(op, a, b) : bitwise(op, b, a);
      break;
    case min:
    case max:
      if (!a.has_steps() && !b.has_steps()) break;
      [[fallthrough]];
    case equal:
    case less: {
      const std::optional<bool> holds = compare(op, a, b);
      if (!holds) return std::nullopt;
      if (op.code == equal || op.code == less) return Value::number(*holds != op.is_negated);
      return *holds == (op.code == min) ? a : b;
    }
    default:
      break;
  }
  return lane_by_lane(op, a, b);
}

bool Evaluator::has_low_bits(const Value& value) const {
  return value.is_known && (value.base == Base::number || value.base == Base::low_bits ||
                            (value.base == Base::pointer && value.pointer < aligned_pointers));
}

/// For tests of alignment, such as `(p | q) & 15`.
std::optional<Value> Evaluator::on_low_bits(const Op& op, const Value& a, const Value& b) {
  Op mask = op;
  mask.code = Op::Code::bit_and;
  const Value low = Value::number(known_alignment - 1);
  const std::optional<Value> x = on_numbers(mask, as_number(a), low);
  const std::optional<Value> y = x ? on_numbers(mask, as_number(b), low) : std::nullopt;
  std::optional<Value> result = y ? on_numbers(op, *x, *y) : std::nullopt;
  const bool is_whole = op.code == Op::Code::bit_and && b.is_number() && b.is_uniform() &&
                        b.constant < known_alignment;
  if (result && !is_whole) result->base = Base::low_bits;
  return result;
}

/// Nothing may depend on where the pointers lie, so little is known here.
std::optional<Value> Evaluator::on_addresses(const Op& op, const Value& a, const Value& b) {
  using enum Op::Code;
  const bool are_known = a.is_known && b.is_known && op.bits == 64;
  const bool are_akin =
      are_known && a.base == b.base && a.pointer == b.pointer && a.base != Base::low_bits;
  if ((op.code == bit_and || op.code == bit_or) && has_low_bits(a) && has_low_bits(b))
    return on_low_bits(op, a, b);
  if (op.code == add || (op.code == sub && b.base == Base::number)) {
    const auto& [address, offset] = b.base == Base::number ? std::tie(a, b) : std::tie(b, a);
    if (offset.base != Base::number) return Value();
    if (are_known) return based_like(sum(a, b, op.code == add ? 1 : -1), address);
    const bool stays = address.base == Base::hidden || address.base == Base::frame;
    return stays ? Value{address.base} : Value();
  }
  if (op.code == sub && are_akin) return sum(a, b, -1);
  if (op.code != equal && op.code != less) {
    const bool may_be_address = op.bits == 64 && op.code != mul && op.code != shl;
    return may_be_address ? Value() : Value::unknown();
  }
  const bool is_null_test =
      are_known && op.code == equal && a.base == Base::pointer && is_constant(b, 64, 0);
  if (!are_akin && !is_null_test) return Value::unknown();
  for (const Value* side : {&a, &b}) {
    const std::optional<Exact> offset = exact(*side, 64, true);
    if (!offset) return std::nullopt;
    if (offset->least <= -farthest_offset || offset->most >> 62 != offset->most >> 64)
      return Value::unknown();
  }
  if (is_null_test) return Value::number(op.is_negated);
  Op on_offsets = op;
  on_offsets.is_signed = true;
  return on_numbers(on_offsets, as_number(a), as_number(b));
}

std::optional<Value> Evaluator::apply(const Op& op, const Value& a, const Value& b,
                                      const Value& c) {
  using enum Op::Code;
  if (op.code == unknown) return Value::unknown();
  if (op.code == copy) {
    if (op.bits == 64 || a.base == Base::number) return a;
    return has_low_bits(a) ? based_like(a, {Base::low_bits}) : Value::unknown();
  }
  if (op.code == extend) {
    if (!a.is_number()) return Value::unknown();
    const std::optional<Exact> known = exact(a, op.bits, op.is_signed);
    return known ? std::optional(known->value) : std::nullopt;
  }
  if (op.code == select) {
    if (c.is_number()) return (c.constant & 1) != 0 ? a : b;
    return a.base == b.base && a.base <= Base::frame ? Value{a.base} : Value();
  }
  if (a.is_number() && b.is_number()) return on_numbers(op, a, b);
  // A bound ends a loop even if loaded data is its other condition.
  const std::uint64_t decisive = op.code == bit_or ? ~std::uint64_t{0} : 0;
  if ((op.code == bit_and || op.code == bit_or || op.code == mul) &&
      (is_constant(a, op.bits, decisive) || is_constant(b, op.bits, decisive))) {
    return Value::number(decisive);
  }
  if (a.base == Base::number && b.base == Base::number) return Value::unknown();
  return on_addresses(op, a, b);
}

}  // namespace fatkernel::ptx::address
