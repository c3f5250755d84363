#include "harness/record/pointer_scan.hpp"

#include <cstring>
#include <numeric>
#include <random>

#include <gmock/gmock.h>

namespace fatkernel::record {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class PointerScan : public testing::Test {
 protected:
  /// The allocation straddles this multiple of 4 GiB.
  static constexpr std::uint64_t window = 0x7f12'0000'0000;
  static constexpr std::uint64_t begin = window - (32 << 20), end = window + (32 << 20);

  PointerScan() { space.add({{begin, end}, Mapping::Kind::device}); }

  template <class Number>
  void append(const std::vector<Number>& numbers) {
    const std::size_t at = bytes_.size();
    bytes_.resize(at + (numbers.size() * sizeof(Number)));
    std::memcpy(&bytes_[at], numbers.data(), bytes_.size() - at);
  }

  /// The addresses in what was appended since the last call.
  std::vector<std::uint64_t> scan() {
    std::vector<std::uint64_t> addresses;
    for (const FoundPointer& found : find_pointers(std::exchange(bytes_, {}), space))
      addresses.push_back(found.target->range.begin + found.offset);
    return addresses;
  }

  static std::vector<std::uint32_t> indices() {
    std::vector<std::uint32_t> numbers(100'000);
    std::iota(numbers.begin(), numbers.end(), 1);
    return numbers;
  }

  AddressSpace space;

 private:
  Bytes bytes_;
};

TEST_F(PointerScan, TakesNoIndexForAPointer) {
  append(std::vector<std::uint32_t>{32'529, 32'530});
  EXPECT_THAT(scan(), ElementsAre(window + 32'529)) << "alone, two of them are an address";
  append(indices());
  EXPECT_THAT(scan(), IsEmpty());

  std::mt19937 random(1);
  for (const std::uint32_t limit : {40'000, 50'257, 200'000, 1'000'000}) {
    std::vector<std::uint32_t> numbers(400'000);
    for (std::uint32_t& number : numbers) number = random() % limit;
    numbers[1] = window >> 32;
    append(numbers);
    EXPECT_THAT(scan(), IsEmpty()) << limit;
  }
}

TEST_F(PointerScan, KeepsThePointersThatShareAPoolWithIndicesAndRandomBits) {
  std::mt19937_64 random(2);
  std::vector<std::uint64_t> bits(1 << 20);
  std::ranges::generate(bits, random);
  append(bits);
  append(indices());
  append(std::vector<std::uint64_t>{begin, window + 0x2'0000, window + 0x10'0001, end});
  EXPECT_THAT(scan(), ElementsAre(begin, window + 0x2'0000, window + 0x10'0001, end));
}

TEST_F(PointerScan, TakesNoSmallIndexForAPointerIntoALowReservation) {
  space.add({{0x4'0000'0000, 0x4'0020'0000}, Mapping::Kind::chunk});
  append(indices());
  EXPECT_THAT(scan(), IsEmpty());
}

TEST_F(PointerScan, TellsAScalarBesideStalePaddingFromAPointerInAStruct) {
  const Mapping across{{begin, window + 0x4000'0000}, Mapping::Kind::device};
  for (const std::uint64_t scalar : {0, 5, 768, 0x3f80'0000})
    EXPECT_TRUE(is_scalar_and_padding(window + scalar, across)) << scalar;
  EXPECT_TRUE(is_scalar_and_padding(window - 1, across));
  for (const std::uint64_t pointer : {begin, begin + 12, window - 512, window + 0x2'0000})
    EXPECT_FALSE(is_scalar_and_padding(pointer, across)) << pointer;

  const Mapping at_window{{window, end}, Mapping::Kind::device};
  EXPECT_TRUE(is_scalar_and_padding(window + 8, at_window));
  EXPECT_FALSE(is_scalar_and_padding(window, at_window));
  EXPECT_FALSE(is_scalar_and_padding(window + 512, at_window));
}

TEST_F(PointerScan, KeepsPointersBesideThoseOfTheHost) {
  const std::uint64_t device = window + 0x10'0100;
  append(std::vector<std::uint64_t>{0x7ffd'0010'0200, 0x7f13'0010'0300, device, 0x55d0'0010'0400});
  EXPECT_THAT(scan(), ElementsAre(device));
}

}  // namespace
}  // namespace fatkernel::record
