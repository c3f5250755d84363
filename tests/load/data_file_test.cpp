#include "harness/load/data_file.hpp"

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
                                 const std::string& name = "a.npy") const {
    write_files({{folder.path() / name, contents}});
    const auto data = load::read_data(load::inspect_data_file(folder.path() / name, type));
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

TEST_F(DataFileTest, SaysWhatWasFoundAndWhatWasWanted) {
  const std::pair<std::string, std::string> mistakes[] = {
      {npy("'<f8'", "(1,)", "12345678"), "of type f64, but f32 is wanted"},
      {npy("'<c8'", "(1,)", "12345678"), "of type \"c8\""},
      {npy("[('a', '<f4')]", "(1,)", "1234"), "records"},
      {npy("'>f4'", "(1,)", "1234"), "big-endian"},
      {npy("'<f4'", "(1, 1)", "1234", 1, "True"), "Fortran"},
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
