// Random integer kernels. Each piece of PTX comes with what it does to one thread, so their true
// accesses are known without a GPU, and independently of the footprint analysis.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <functional>
#include <random>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "harness/model/mix.hpp"
#include "harness/ptx/footprint/footprints.hpp"
#include "tests/footprint/accesses.hpp"

namespace fatkernel::test {

/// It takes two pointers that it reads and writes within `reach_bytes` on either side, a pointer to
/// a table that it only reads, and a number.
class RandomKernel {
 public:
  static constexpr const char* header = ".version 8.0\n.target sm_75\n.address_size 64\n";
  static constexpr std::size_t reach_bytes = 2 << 20;
  static constexpr std::uint32_t table_words = 64;

  static std::uint32_t table_word(std::uint32_t index) { return (index * 2654435761U) >> 26; }

  explicit RandomKernel(unsigned seed)
      : random_(seed), branches_on_data_(seed % 4 < 2), computes_with_data_(seed % 4 == 0) {
    draw_launch(fmt::format("random_{}", seed));
    std::vector<Piece> pieces = {set_up()};
    for (std::size_t count = 1 + below(4); count > 0; --count) pieces.push_back(stretch(0));
    body_ = in_turn(std::move(pieces));
  }

  /// Whether an address or a branch may depend on something that the analysis cannot know.
  [[nodiscard]] bool uses_data() const { return branches_on_data_; }
  [[nodiscard]] const KernelLaunch& launch() const { return launch_; }

  /// Without the module's `header`.
  [[nodiscard]] std::string text() const {
    return fmt::format(
        R"(.visible .entry {}(.param .u64 a, .param .u64 b, .param .u64 table, .param .u32 n)
{{
.local .align 8 .b8 frame[16];
.reg .pred %p<4>, %q;
.reg .b16 %h<4>, %by16;
.reg .b32 %r<4>, %turn<3>, %w<4>, %by32;
.reg .b64 %d<4>, %pointer<3>, %address, %wide, %by64;
ld.param.u64 %pointer0, [a];
ld.param.u64 %pointer1, [b];
ld.param.u64 %pointer2, [table];
{}ret;
}}
)",
        launch_.kernel, body_.ptx);
  }

  /// `module` must hold its PTX.
  [[nodiscard]] Footprint footprint(const ptx::Module& module) const {
    ptx::KernelFacts facts = ptx::examine(module, *module.function(launch_.kernel));
    facts.refusal.clear();  // A loop that ends on loaded data looks like polling.
    ptx::FootprintBudget budget{.for_each = 1'000'000'000};
    return *ptx::FootprintFinder(facts).of(launch_, launch_.pointer_offsets, budget);
  }

  /// Runs every thread on the CPU.
  [[nodiscard]] std::vector<RealAccess> accesses(std::span<const std::uint64_t> pointers) const {
    const auto place_in = [](Extent extent, std::uint32_t index) {
      return std::array{index % extent.x, index / extent.x % extent.y, index / extent.x / extent.y};
    };
    std::vector<RealAccess> log;
    for (std::uint32_t block = 0; block < launch_.grid.volume(); ++block) {
      for (std::uint32_t index = 0; index < launch_.block.volume(); ++index) {
        Thread thread{log,
                      pointers,
                      block,
                      index,
                      place_in(launch_.grid, block),
                      place_in(launch_.block, index)};
        body_.run(thread);
      }
    }
    return log;
  }

 private:
  __extension__ using Integer = __int128;
  __extension__ using Unsigned = unsigned __int128;

  static constexpr std::size_t each = 4;  // Registers of each width, and predicates.

  struct Thread {
    std::vector<RealAccess>& log;
    std::span<const std::uint64_t> pointers;
    std::uint32_t block, index;
    std::array<std::uint32_t, 3> ctaid, tid;
    std::uint64_t registers[3 * each] = {};
    bool predicates[each] = {};
    unsigned char frame[16] = {};
    bool has_returned = false;

    void touch(std::size_t pointer, Integer offset, std::uint16_t bytes, bool writes) {
      log.push_back({static_cast<std::uint64_t>(pointers[pointer] + offset), block, bytes, writes});
    }
    std::uint32_t look_up(Integer word) {
      touch(2, 4 * (word % table_words), 4, false);
      return table_word(word % table_words);
    }
  };

  struct Piece {
    std::string ptx;
    std::function<void(Thread&)> run;
  };

  struct Type {
    int bits;
    bool is_signed = false;

    [[nodiscard]] std::string name() const {
      return fmt::format("{}{}", is_signed ? 's' : 'u', bits);
    }
    [[nodiscard]] Integer wrap(Integer value) const {
      const Integer range = Integer{1} << bits;
      value &= range - 1;
      return is_signed && value >= range / 2 ? value - range : value;
    }
  };

  /// A register, or else a constant.
  struct Term {
    Type type;
    int place = -1;
    std::int64_t constant = 0;

    [[nodiscard]] std::string name() const {
      return place < 0 ? std::to_string(constant)
                       : fmt::format("%{}{}", "hrd"[place / each], place % each);
    }
    Integer operator()(const Thread& thread) const {
      return type.wrap(place < 0 ? constant : thread.registers[place]);
    }
  };

  std::size_t below(std::size_t limit) { return random_() % limit; }
  bool one_in(std::size_t count) { return below(count) == 0; }
  template <class Item, std::size_t count>
  Item one_of(const Item (&items)[count]) {
    return items[below(count)];
  }

  void draw_launch(std::string name) {
    const auto block =
        one_of<Extent>({{1}, {2}, {4}, {7}, {8}, {32}, {48}, {4, 4}, {8, 3}, {3, 2, 2}, {128}});
    const auto up_to = [&](std::size_t most) { return static_cast<unsigned>(1 + below(most)); };
    Extent grid{1, one_in(2) ? up_to(6) : 1, one_in(4) ? up_to(3) : 1};
    grid.x = up_to(std::clamp<std::size_t>(1024 / block.volume() / grid.volume(), 2, 100));
    number_ = up_to(grid.x * block.x);
    launch_ = {std::move(name), grid, block, 0, std::vector<std::byte>(28), {0, 8, 16}};
    std::memcpy(&launch_.arguments[24], &number_, sizeof(number_));
  }

  /// Most often that of the latest result, so that results feed each other.
  Type any_type() { return {one_in(4) ? one_of({16, 32, 32, 64}) : latest_.type.bits, one_in(2)}; }

  Term any_register(Type type) {
    return {type, static_cast<int>((type.bits / 32 * each) + below(each))};
  }

  Term source(Type type) {
    return type.bits == latest_.type.bits && !one_in(4) ? Term{type, latest_.place}
                                                        : any_register(type);
  }

  /// Small, a power of two, a mask, or near where the type wraps.
  Term any_constant(Type type) {
    const Integer power = Integer{1} << below(one_in(3) ? type.bits : 9);
    const Integer small = below(13);
    const Integer half = Integer{1} << (type.bits - 1);
    const auto value = one_of<Integer>({small, small, small, -small, power, power, power - 1,
                                        -power, 3 * power, half - (small * small), below(700)});
    return {type, -1, static_cast<std::int64_t>(Type{type.bits, true}.wrap(value))};
  }

  Term any_term(Type type) { return one_in(3) ? any_register(type) : any_constant(type); }

  /// `ptx` has {0} for the register that it sets.
  template <class Result>
  Piece assign(Type type, const std::string& ptx, Result result) {
    latest_ = any_register(type);
    return {fmt::format(fmt::runtime(ptx), latest_.name()) + ";\n",
            [place = latest_.place, result](Thread& thread) {
              thread.registers[place] = result(thread);
            }};
  }

  static Piece in_turn(std::vector<Piece> pieces) {
    std::string ptx;
    for (const Piece& piece : pieces) ptx += piece.ptx;
    return {ptx, [pieces = std::move(pieces)](Thread& thread) {
              for (const Piece& piece : pieces) {
                if (!thread.has_returned) piece.run(thread);
              }
            }};
  }

  /// Gives every register a value, from the indices and the argument.
  Piece set_up() {
    std::vector<Piece> pieces = {{"st.local.v2.u64 [frame], {0, 0};\n", [](Thread&) {}}};
    for (std::size_t i = 0; i < each; ++i) {
      const std::size_t axis = i == 0 ? 0 : one_of({0, 0, 1, 1, 2});
      const std::size_t choice = i == 0 ? 0 : below(7);
      const char* const global_index =
          "mov.u32 %w0, %ctaid.{1};\nmov.u32 %w1, %ntid.{1};\nmov.u32 %w2, %tid.{1};\n"
          "mad.lo.s32 %r{0}, %w0, %w1, %w2";
      const char* const texts[] = {global_index,
                                   "mov.u32 %r{0}, %ctaid.{1}",
                                   "mov.u32 %r{0}, %ctaid.{1}",
                                   "mov.u32 %r{0}, %tid.{1}",
                                   "mov.u32 %r{0}, %nctaid.{1}",
                                   "mov.u32 %r{0}, %laneid",
                                   "ld.param.u32 %r{0}, [n]"};
      const std::string ptx = std::string(texts[choice]) +
                              ";\ncvt.u16.u32 %h{0}, %r{0};\ncvt.u64.u32 %d{0}, %r{0};\n"
                              "setp.lt.u32 %p{0}, %r0, {2};\n";
      const Extent block = launch_.block;
      const Extent grid = launch_.grid;
      const std::uint32_t threads = std::array{block.x, block.y, block.z}[axis];
      const std::uint32_t blocks = std::array{grid.x, grid.y, grid.z}[axis];
      const std::size_t limit = below(grid.x * block.x);
      pieces.push_back({fmt::format(fmt::runtime(ptx), i, "xyz"[axis], limit),
                        [=, number = number_](Thread& thread) {
                          const std::uint32_t ctaid = thread.ctaid[axis];
                          const std::uint32_t tid = thread.tid[axis];
                          const std::uint32_t values[] = {
                              (ctaid * threads) + tid, ctaid, ctaid, tid, blocks,
                              thread.index % 32,       number};
                          for (std::size_t width = 0; width < 3; ++width)
                            thread.registers[(width * each) + i] = values[choice];
                          thread.predicates[i] = thread.registers[each] < limit;
                        }});
    }
    return in_turn(std::move(pieces));
  }

  Piece binary() {
    using Function = Integer (*)(Integer, Integer);
    const auto [name, function] = one_of<std::pair<std::string, Function>>(
        {{"add.{}", [](Integer a, Integer b) { return a + b; }},
         {"add.{}", [](Integer a, Integer b) { return a + b; }},
         {"sub.{}", [](Integer a, Integer b) { return a - b; }},
         {"min.{}", [](Integer a, Integer b) { return std::min(a, b); }},
         {"max.{}", [](Integer a, Integer b) { return std::max(a, b); }},
         {"and.b{1}", [](Integer a, Integer b) { return a & b; }},
         {"or.b{1}", [](Integer a, Integer b) { return a | b; }},
         {"xor.b{1}", [](Integer a, Integer b) { return a ^ b; }}});
    const Type type = any_type();
    Term a = source(type);
    Term b = any_term(type);
    if (one_in(4)) std::swap(a, b);
    const std::string word = fmt::format(fmt::runtime(name), type.name(), type.bits);
    return assign(
        type, fmt::format("{} {{0}}, {}, {}", word, a.name(), b.name()),
        [a, b, apply = function](const Thread& thread) { return apply(a(thread), b(thread)); });
  }

  Piece unary() {
    const Type type{any_type().bits, true};
    const Term a = source(type);
    const std::size_t choice = below(4);
    const char* const words[] = {"neg.s", "abs.s", "not.b", "mov.b"};
    return assign(type, fmt::format("{}{} {{0}}, {}", words[choice], type.bits, a.name()),
                  [=](const Thread& thread) {
                    const Integer value = a(thread);
                    return std::array{-value, std::max(value, -value), ~value, value}[choice];
                  });
  }

  Piece product() {
    const Type type = any_type();
    const Term a = source(type);
    const Term b = any_term(type);
    const std::string half = one_of({"lo", "lo", "hi", type.bits < 64 ? "wide" : "lo"});
    const Type result{half == "wide" ? 2 * type.bits : type.bits};
    const int shift = half == "hi" ? type.bits : 0;
    const bool adds = one_in(2);
    const Term c = adds ? any_term(result) : Term{result};
    return assign(result,
                  fmt::format("{}.{}.{} {{0}}, {}, {}{}", adds ? "mad" : "mul", half, type.name(),
                              a.name(), b.name(), adds ? ", " + c.name() : ""),
                  [=](const Thread& thread) {
                    return ((static_cast<Unsigned>(a(thread)) * b(thread)) >> shift) + c(thread);
                  });
  }

  /// A divisor is never 0 or -1, for which the GPU's results are not defined.
  Piece division() {
    const Type type = any_type();
    const Term a = source(type);
    Term b = any_term(type);
    if (b.constant == 0 || b.constant == -1) b.constant = 5;
    const bool is_remainder = one_in(2);
    const std::string word = (is_remainder ? "rem." : "div.") + type.name();
    const std::string ptx =
        b.place < 0
            ? fmt::format("{} {{0}}, {}, {}", word, a.name(), b.name())
            : fmt::format(
                  "and.b{0} %by{0}, {1}, 255;\nadd.u{0} %by{0}, %by{0}, 1;\n{2} {{0}}, {3}, %by{0}",
                  type.bits, b.name(), word, a.name());
    return assign(type, ptx, [=](const Thread& thread) {
      const Integer by = b.place < 0 ? b(thread) : (b(thread) & 255) + 1;
      return is_remainder ? a(thread) % by : a(thread) / by;
    });
  }

  /// As a compiler divides by a constant.
  Piece division_by_product() {
    const Term a = source({32});
    const int shift = 32 + below(2);
    const std::uint64_t factor = ((std::uint64_t{1} << shift) / (3 + below(20))) + 1;
    return assign(
        {32},
        fmt::format(
            "mul.wide.u32 %wide, {}, {};\nshr.u64 %wide, %wide, {};\ncvt.u32.u64 {{0}}, %wide",
            a.name(), factor, shift),
        [=](const Thread& thread) { return (a(thread) * factor) >> shift; });
  }

  Piece shift() {
    const Type type = any_type();
    const Term a = source(type);
    const Term by = one_in(5)
                        ? any_register({32})
                        : Term{{32}, -1, static_cast<std::int64_t>(below(one_in(4) ? 70 : 7))};
    const bool is_left = one_in(2);
    const std::string word = is_left ? fmt::format("shl.b{}", type.bits) : "shr." + type.name();
    return assign(type, fmt::format("{} {{0}}, {}, {}", word, a.name(), by.name()),
                  [=](const Thread& thread) {
                    const auto bits = static_cast<int>(std::min<Integer>(by(thread), type.bits));
                    return is_left ? a(thread) << bits : a(thread) >> bits;
                  });
  }

  Piece conversion() {
    Term a = source(any_type());
    if (one_in(4)) a.type.bits = 8;
    const Type to{one_of({16, 32, 64}), one_in(2)};
    return assign(to, fmt::format("cvt.{}.{} {{0}}, {}", to.name(), a.type.name(), a.name()), a);
  }

  Piece bit_field() {
    const Type type{std::max(any_type().bits, 32)};
    const Term a = source(type);
    const Term b = any_register(type);
    const std::size_t position = below(12);
    const std::size_t length = 1 + below(12);
    const Integer mask = (Integer{1} << length) - 1;
    if (one_in(3)) {
      const Integer sign = Integer{1} << (length - 1);
      return assign(
          type, fmt::format("bfe.s{} {{0}}, {}, {}, {}", type.bits, a.name(), position, length),
          [=](const Thread& thread) { return (((a(thread) >> position) & mask) ^ sign) - sign; });
    }
    if (one_in(2)) {
      return assign(type,
                    fmt::format("bfe.u{} {{0}}, {}, {}, {}", type.bits, a.name(), position, length),
                    [=](const Thread& thread) { return (a(thread) >> position) & mask; });
    }
    return assign(type,
                  fmt::format("bfi.b{} {{0}}, {}, {}, {}, {}", type.bits, a.name(), b.name(),
                              position, length),
                  [=](const Thread& thread) {
                    return (b(thread) & ~(mask << position)) | ((a(thread) & mask) << position);
                  });
  }

  Piece packing() {
    const Type half{one_of({16, 32})};
    const Type whole{2 * half.bits};
    if (one_in(2)) {
      const Term low = source(half);
      const Term high = any_register(half);
      return assign(
          whole, fmt::format("mov.b{} {{0}}, {{{{{}, {}}}}}", whole.bits, low.name(), high.name()),
          [=](const Thread& thread) { return low(thread) + (high(thread) << half.bits); });
    }
    const Term a = source(whole);
    const bool is_high = one_in(2);
    return assign(
        half,
        fmt::format("mov.b{} {}, {}", whole.bits, is_high ? "{{_, {0}}}" : "{{{0}, _}}", a.name()),
        [=](const Thread& thread) { return a(thread) >> (is_high ? half.bits : 0); });
  }

  /// Through local memory. The load is of the stored bytes, or with data of any.
  Piece spill() {
    const Term a = source(any_type());
    const std::size_t bytes = a.type.bits / 8;
    const std::size_t offset = bytes * below(16 / bytes);
    const Type loaded{one_of({8, 16, a.type.bits}), one_in(2)};
    const std::size_t loaded_bytes = loaded.bits / 8;
    const std::size_t from = computes_with_data_ ? loaded_bytes * below(16 / loaded_bytes) : offset;
    return assign({std::max(loaded.bits, one_of({16, 32, 64}))},
                  fmt::format("st.local.{} [frame+{}], {};\nld.local.{} {{0}}, [frame+{}]",
                              a.type.name(), offset, a.name(), loaded.name(), from),
                  [=](Thread& thread) {
                    std::uint64_t value = a(thread);
                    std::memcpy(thread.frame + offset, &value, bytes);
                    std::memcpy(&value, thread.frame + from, loaded_bytes);
                    return loaded.wrap(value);
                  });
  }

  static std::string table_address(const Term& index) {
    return fmt::format("and.b32 %w0, {}, {};\nmad.wide.u32 %address, %w0, 4, %pointer2;\n",
                       index.name(), table_words - 1);
  }

  /// A word of the table, or the result of an instruction that the analysis does not know.
  Piece datum() {
    const Term a = source({32});
    if (one_in(4)) {
      return assign({32}, "popc.b32 {0}, " + a.name(), [=](const Thread& thread) {
        return std::popcount(static_cast<std::uint32_t>(a(thread)));
      });
    }
    return assign({32}, table_address(a) + "ld.u32 {0}, [%address]",
                  [=](Thread& thread) { return thread.look_up(a(thread)); });
  }

  /// Sets one predicate.
  Piece comparison(std::size_t to) {
    const Type type = any_type();
    const Term a = source(type);
    const Term b = any_term(type);
    const std::size_t test = below(6);
    const std::array names = type.is_signed || one_in(2)
                                 ? std::array{"eq", "ne", "lt", "le", "gt", "ge"}
                                 : std::array{"eq", "ne", "lo", "ls", "hi", "hs"};
    const std::size_t join = one_in(3) ? 1 + below(3) : 0;
    const char* const joins[] = {"", ".and", ".or", ".xor"};
    const std::size_t other = below(each);
    const bool negates_other = one_in(2);
    const bool negates = one_in(5);
    std::string ptx = fmt::format("setp.{}{}.{} %p{}, {}, {}", names[test], joins[join],
                                  type.name(), to, a.name(), b.name());
    if (join > 0) ptx += fmt::format(", {}%p{}", negates_other ? "!" : "", other);
    if (negates) ptx += fmt::format(";\nnot.pred %p{0}, %p{0}", to);
    return {ptx + ";\n", [=](Thread& thread) {
              const Integer x = a(thread);
              const Integer y = b(thread);
              const bool holds = std::array{x == y, x != y, (x < y), x <= y, (x > y), x >= y}[test];
              const bool also = thread.predicates[other] != negates_other;
              thread.predicates[to] =
                  std::array{holds, holds && also, holds || also, holds != also}[join] != negates;
            }};
  }

  Piece selection() {
    const std::size_t predicate = below(each);
    Piece test = comparison(predicate);
    const Type type = any_type();
    const Term a = source(type);
    const Term b = any_term(type);
    return in_turn({std::move(test), assign(type,
                                            fmt::format("selp.{} {{0}}, {}, {}, %p{}", type.name(),
                                                        a.name(), b.name(), predicate),
                                            [=](const Thread& thread) {
                                              return thread.predicates[predicate] ? a(thread)
                                                                                  : b(thread);
                                            })});
  }

  /// A single instruction under a predicate.
  Piece predicated() {
    const std::size_t predicate = below(each);
    const bool wanted = one_in(2);
    Piece piece = binary();
    return {fmt::format("@{}%p{} {}", wanted ? "" : "!", predicate, piece.ptx),
            [=, run = std::move(piece.run)](Thread& thread) {
              if (thread.predicates[predicate] == wanted) run(thread);
            }};
  }

  /// At an index that is either cut to 16 bits or checked, so that a GPU can run it.
  Piece access() {
    struct Form {
      const char* ptx;
      std::uint16_t bytes;
      bool reads, writes;
    };
    const auto form =
        one_of<Form>({{"ld.global.u8 %w1, {}", 1, true, false},
                      {"ld.u32 %w1, {}", 4, true, false},
                      {"ld.global.v4.u32 {{%w0, %w1, %w2, %w3}}, {}", 16, true, false},
                      {"st.global.u16 {}, %h0", 2, false, true},
                      {"st.u64 {}, %d0", 8, false, true},
                      {"st.global.v2.u32 {}, {{%r0, %r1}}", 8, false, true},
                      {"atom.global.add.u32 %w1, {}, 1", 4, true, true},
                      {"red.global.add.u64 {}, 1", 8, true, true}});
    Term index = source({latest_.type.bits, one_in(2)});
    if (!one_in(3)) index.type.bits = 16;
    const std::size_t pointer = below(2);
    const int offset = form.bytes * (static_cast<int>(below(5)) - 2);
    constexpr int limit = 1 << 16;
    return {fmt::format("cvt.s64.{} %wide, {};\nsetp.lt.s64 %q, %wide, {};\nsetp.gt.and.s64 %q, "
                        "%wide, {}, %q;\n"
                        "mad.lo.s64 %address, %wide, {}, %pointer{};\n@%q {};\n",
                        index.type.name(), index.name(), limit, -limit, form.bytes, pointer,
                        fmt::format(fmt::runtime(form.ptx), fmt::format("[%address+{}]", offset))),
            [=](Thread& thread) {
              const Integer at = Type{64, true}.wrap(index(thread));
              if (at >= limit || at <= -limit) return;
              if (form.reads) thread.touch(pointer, (at * form.bytes) + offset, form.bytes, false);
              if (form.writes) thread.touch(pointer, (at * form.bytes) + offset, form.bytes, true);
            }};
  }

  Piece early_return() {
    const std::size_t predicate = below(each);
    return in_turn({comparison(predicate),
                    {fmt::format("@%p{} ret;\n", predicate),
                     [=](Thread& thread) { thread.has_returned = thread.predicates[predicate]; }}});
  }

  Piece branch(int depth) {
    const std::size_t predicate = below(each);
    Piece test = comparison(predicate);
    const Piece first = stretch(depth + 1);
    const Piece second = one_in(2) ? stretch(depth + 1) : in_turn({});
    return in_turn(
        {std::move(test),
         {fmt::format("@!%p{0} bra else{1};\n{2}bra end{1};\nelse{1}:\n{3}end{1}:\n", predicate,
                      labels_++, first.ptx, second.ptx),
          [=](Thread& thread) { (thread.predicates[predicate] ? first : second).run(thread); }}});
  }

  /// It puts most registers back afterwards, so that later addresses can still be known.
  Piece branch_on_data(int depth) {
    const Term index = source({32});
    const Piece first = stretch(depth + 1);
    const Piece second = one_in(2) ? stretch(depth + 1) : in_turn({});
    const std::size_t changed = below(8 * each);
    std::string saving;
    std::string restoring;
    for (std::size_t place = 0; place < 4 * each; ++place) {
      if (place == changed) continue;
      const char* const type = std::array{"b16", "b32", "b64", "pred"}[place / each];
      const std::string name = fmt::format("{}{}", "hrdp"[place / each], place % each);
      saving += fmt::format(".reg .{0} %{1}_{2};\nmov.{0} %{1}_{2}, %{1};\n", type, name, labels_);
      restoring += fmt::format("mov.{0} %{1}, %{1}_{2};\n", type, name, labels_);
    }
    return {fmt::format(
                "{0}{1}ld.global.u32 %w0, [%address];\nsetp.ge.u32 %q, %w0, 32;\n@%q bra else{2};\n"
                "{3}bra end{2};\nelse{2}:\n{4}end{2}:\n{5}",
                saving, table_address(index), labels_++, first.ptx, second.ptx, restoring),
            [=](Thread& thread) {
              const Thread before = thread;
              (thread.look_up(index(thread)) < 32 ? first : second).run(thread);
              for (std::size_t i = 0; i < 3 * each; ++i) {
                if (i != changed) thread.registers[i] = before.registers[i];
              }
              for (std::size_t i = 0; i < each; ++i) {
                if ((3 * each) + i != changed) thread.predicates[i] = before.predicates[i];
              }
            }};
  }

  Piece jump_table(int depth) {
    const Term index = source({32});
    const Piece first = stretch(depth + 1);
    const Piece second = stretch(depth + 1);
    return {fmt::format("and.b32 %w0, {0}, 3;\ncases{1}: .branchtargets first{1}, second{1}, "
                        "end{1}, first{1};\n"
                        "brx.idx %w0, cases{1};\nfirst{1}:\n{2}second{1}:\n{3}end{1}:\n",
                        index.name(), labels_++, first.ptx, second.ptx),
            [=](Thread& thread) {
              const Integer way = index(thread) % 4;
              if (way == 0 || way == 3) first.run(thread);
              if (way != 2) second.run(thread);
            }};
  }

  /// It ends after a few turns, or sooner on a comparison.
  Piece loop(int depth) {
    const std::size_t turns = 2 + below(4);
    const std::size_t predicate = below(each);
    const Piece body = in_turn({stretch(depth + 1), comparison(predicate)});
    const std::string test = fmt::format("%turn{}, {}", depth, turns);
    const std::size_t label = labels_++;
    const std::string endings[] = {
        fmt::format("setp.lt.u32 %q, {};\n", test),
        fmt::format("setp.lt.and.u32 %q, {}, %p{};\n", test, predicate),
        fmt::format("@!%p{} bra end{};\nsetp.ne.u32 %q, {};\n", predicate, label, test)};
    const std::size_t ending = below(3);
    return {fmt::format("mov.u32 %turn{0}, 0;\nloop{1}:\n{2}add.u32 %turn{0}, %turn{0}, 1;\n{3}@%q "
                        "bra loop{1};\nend{1}:\n",
                        depth, label, body.ptx, endings[ending]),
            [=](Thread& thread) {
              for (std::size_t turn = 0; turn < turns; ++turn) {
                body.run(thread);
                if (ending > 0 && !thread.predicates[predicate]) break;
              }
            }};
  }

  Piece any_piece(int depth) {
    if (computes_with_data_ && one_in(10)) return datum();
    if (branches_on_data_ && depth < 2 && one_in(6)) return branch_on_data(depth);
    if (depth < 2 && one_in(6)) {
      using Nested = Piece (RandomKernel::*)(int);
      using Self = RandomKernel;
      return (this->*one_of<Nested>({&Self::branch, &Self::branch, &Self::loop, &Self::loop,
                                     &Self::jump_table}))(depth);
    }
    if (one_in(40)) return early_return();
    using Plain = Piece (RandomKernel::*)();
    using Self = RandomKernel;
    return (this->*one_of<Plain>({&Self::binary, &Self::binary, &Self::binary, &Self::binary,
                                  &Self::unary, &Self::product, &Self::product, &Self::division,
                                  &Self::division, &Self::division_by_product, &Self::shift,
                                  &Self::shift, &Self::conversion, &Self::bit_field, &Self::packing,
                                  &Self::spill, &Self::selection, &Self::predicated}))();
  }

  /// A few pieces, and an access that most likely depends on them.
  Piece stretch(int depth) {
    std::vector<Piece> pieces;
    for (std::size_t count = 1 + below(4); count > 0; --count) pieces.push_back(any_piece(depth));
    pieces.push_back(access());
    return in_turn(std::move(pieces));
  }

  std::mt19937 random_;
  bool branches_on_data_, computes_with_data_;
  KernelLaunch launch_;
  std::uint32_t number_ = 0;
  Term latest_{{32}, each};  // The register that was set last.
  std::size_t labels_ = 0;
  Piece body_;
};

}  // namespace fatkernel::test
