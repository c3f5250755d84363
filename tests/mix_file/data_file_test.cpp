#include "harness/import/mix_file/data_file.hpp"

#include <random>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "harness/model/errors.hpp"
#include "harness/store/files.hpp"
#include "tests/support/scratch_folder.hpp"
#include "tests/support/throws.hpp"

namespace fatkernel::test {
namespace {

std::string npy(const std::string& code, const std::string& shape, const std::string& data,
                int version = 1, const std::string& fortran = "False") {
  const std::string header =
      fmt::format("{{'descr': {}, 'fortran_order': {}, 'shape': {}, }}  \n", code, fortran, shape);
  std::string file = "\x93NUMPY";
  file += {static_cast<char>(version), 0, static_cast<char>(header.size()), 0};
  return file.append(version == 1 ? 0 : 2, '\0').append(header).append(data);
}

class DataFileTest : public testing::Test {
 protected:
  [[nodiscard]] std::string read(const std::string& contents, ElementType type,
                                 const std::string& name = "a.npy",
                                 std::optional<std::size_t> size = {}) const {
    write_files({{folder.path() / name, contents}});
    const load::DataFile file = load::inspect_data_file(folder.path() / name, type);
    load::require_elements(file, size);
    const auto data = load::read_data(file);
    return {reinterpret_cast<const char*>(data.data()), data.size()};
  }

  ScratchFolder folder;
};

TEST_F(DataFileTest, EveryTypeShapeAndVersionComesBack) {
  const std::pair<ElementType, std::string> codes[] = {
      {ElementType::i8, "'|i1'"},   {ElementType::i16, "'<i2'"}, {ElementType::i32, "'<i4'"},
      {ElementType::i64, "'<i8'"},  {ElementType::u8, "'|u1'"},  {ElementType::u8, "'|b1'"},
      {ElementType::u16, "'<u2'"},  {ElementType::u32, "'<u4'"}, {ElementType::u64, "'<u8'"},
      {ElementType::f16, "'<f2'"},  {ElementType::f32, "'<f4'"}, {ElementType::f64, "'<f8'"},
      {ElementType::bf16, "'|V2'"}, {ElementType::bf16, "'<u2'"}};
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    const auto& [type, code] = codes[round % std::size(codes)];
    std::string shape;
    std::size_t bytes = size_of(type);
    for (std::size_t sides = random() % 4; sides > 0; --sides) {
      const std::size_t side = random() % 6;
      shape += fmt::format("{}, ", side);
      bytes *= side;
    }
    std::string data(bytes, '\0');
    for (char& byte : data) byte = static_cast<char>(random());
    EXPECT_EQ(read(npy(code, fmt::format("({})", shape), data, 1 + (round % 3)), type), data);
    EXPECT_EQ(read(data, type, "a.bin"), data);
  }
}

TEST_F(DataFileTest, FortranOrderAndBigEndianGiveTheSameArray) {
  EXPECT_EQ(read(npy("'>f4'", "(2,)", "43218765"), ElementType::f32), "12345678");
  EXPECT_EQ(read(npy("'>u2'", "(2,)", "2143"), ElementType::bf16), "1234");
  EXPECT_EQ(read(npy("'|u1'", "(2, 3)", "adbecf", 1, "True"), ElementType::u8), "abcdef");
  std::mt19937 random(3);
  for (int round = 0; round < 50; ++round) {
    const std::size_t x = random() % 5;
    const std::size_t y = 1 + (random() % 4);
    const std::size_t z = 1 + (random() % 4);
    std::string plain(2 * x * y * z, '\0');
    for (char& byte : plain) byte = static_cast<char>(random());
    std::string stored = plain;
    for (std::size_t i = 0; i < x * y * z; ++i) {
      const std::size_t place = (i / (y * z)) + (x * (i / z % y)) + (x * y * (i % z));
      stored[2 * place] = plain[(2 * i) + 1];
      stored[(2 * place) + 1] = plain[2 * i];
    }
    const std::string shape = fmt::format("({}, {}, {})", x, y, z);
    EXPECT_EQ(read(npy("'>i2'", shape, stored, 1, "True"), ElementType::i16), plain) << shape;
  }
}

TEST_F(DataFileTest, AFileIsRawOnlyByItsNameOrItsExactSize) {
  using namespace std::string_literals;
  const std::pair<std::string, std::string> files[] = {
      {"x,y\n1,2\n", "looks like text"},
      {"\x80\x04\x95\x01\0\0\0."s, "looks like a pickle"},
      {"PK\3\4\0\0\0\0"s, "torch.save writes"},
      {"\4\0\0\0\0\0\0\0{}  "s, "looks like a safetensors file"},
      {"\0\0\x80?\0\0\0@"s, "its format is unknown"}};
  for (const auto& file : files) {
    const std::string& contents = file.first;
    const std::size_t size = contents.size() / 4;
    const auto reading = [&](std::optional<std::size_t> stated) {
      return [&, stated] { return read(contents, ElementType::f32, "a.dat", stated); };
    };
    EXPECT_THAT(reading({}), throws<InputError>(file.second + ", and no size is stated"));
    EXPECT_THAT(reading(size + 1), throws<InputError>(file.second + ", and it has"));
    EXPECT_EQ(reading(size)(), contents);
    for (const char* name : {"a.bin", "a.raw", "A.BIN"}) {
      EXPECT_EQ(read(contents, ElementType::f32, name), contents);
    }
  }
}

TEST_F(DataFileTest, NumbersInTextAreRefusedEvenIfTheirSizeFits) {
  EXPECT_THAT([&] { return read("1.0\n2.0\n", ElementType::f32, "a.dat", 2); },
              throws<InputError>("not read from text"));
  EXPECT_EQ(read("1.0\n2.0\n", ElementType::u8, "a.dat", 8), "1.0\n2.0\n");
}

TEST_F(DataFileTest, SaysWhatWasFoundAndWhatWasWanted) {
  const std::pair<std::string, std::string> mistakes[] = {
      {npy("'<f8'", "(1,)", "12345678"), "of type f64, but f32 is wanted"},
      {npy("'<c8'", "(1,)", "12345678"), "of type \"c8\""},
      {npy("[('a', '<f4')]", "(1,)", "1234"), "records"},
      {npy("'<f4'", "(1, 1)", "1234", 1, "Maybe"), "damaged"},
      {npy("'<f4'", "(2,)", "1234"), "needs 8 bytes, but it holds 4"},
      {npy("'<f4'", "(1,)", "1234", 4), "version 4"},
      {npy("'<f4'", "(-1,)", "1234"), "damaged"},
      {npy("'<f4'", "(4611686018427387905,)", "1234"), "damaged"},
      {"1234", "does not start like"}};
  for (const auto& mistake : mistakes) {
    EXPECT_THAT([&] { return read(mistake.first, ElementType::f32); },
                throws<InputError>(mistake.second));
  }
}

TEST_F(DataFileTest, AHugeFileIsRefusedUnread) {
  const auto path = folder.path() / "huge.bin";
  write_files({{path, ""}});
  std::filesystem::resize_file(path, std::size_t{5} << 30);  // Sparse.
  EXPECT_THAT([&] { load::inspect_data_file(path, ElementType::u8); }, throws<InputError>("4 GiB"));
}

TEST_F(DataFileTest, DamageIsRefusedOrLeavesTheDataAsItWas) {
  const std::string data = "abcdefghijkl";
  const std::string whole = npy("'<i2'", "(2, 3)", data, 2);
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THROW(std::ignore = read(whole.substr(0, size), ElementType::i16), InputError) << size;
  }
  std::mt19937 random(2);
  for (int round = 0; round < 500; ++round) {
    std::string damaged = whole;
    damaged[random() % (whole.size() - data.size())] = static_cast<char>(random());
    try {
      EXPECT_EQ(read(damaged, ElementType::i16), data);
    } catch (const InputError& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr("a.npy"));
    }
  }
}

}  // namespace
}  // namespace fatkernel::test
