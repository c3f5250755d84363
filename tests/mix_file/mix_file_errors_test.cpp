#include <filesystem>

#include <fmt/core.h>

#include "tests/mix_file/mix_file_fixture.hpp"

namespace fatkernel::test {
namespace {

struct Mistake {
  std::string text;
  std::string cause;
};

class MixFileErrors : public MixFileTest {
 protected:
  /// Each text takes the place of the @ in `file`.
  void expect_at(int line, const std::string& file, const std::vector<Mistake>& mistakes) const {
    for (const auto& [text, cause] : mistakes) {
      const std::string whole = std::string(file).replace(file.find('@'), 1, text);
      EXPECT_THAT(error_of(whole), at(line, cause)) << text.substr(0, 200);
    }
  }
};

TEST_F(MixFileErrors, TheDocument) {
  expect_at(1, "@",
            {{"", "empty"},
             {"# Nothing.\n", "empty"},
             {"[1, 2]", "the file needs a map"},
             {std::string("\xFF\xFEt\0a\0", 6), "UTF-16"},
             {"params: {}", "needs \"tasks\""},
             {"tasks: []", "no tasks"},
             {",", "stray text"},
             {std::string((16 << 20) + 1, ' '), "16 MiB"}});
  expect_at(2, "tasks: []\n@",
            {{"version: 2\nnews: 1", "version \"2\""},
             {"bufers: {}", R"(unknown key "bufers" in a mix file; did you mean "buffers"?)"},
             {"tasks: []", "duplicate key \"tasks\"; the first is on line 1"},
             {"params: {a: 1, \"a\": 2}", "duplicate key"},
             {"---\ntasks: []", "second YAML document"},
             {"params: {a: 1]", "not valid YAML"},
             {"params: {caf\xE9: 1}", "not UTF-8"},
             {"params: \x04", "control character"},
             {"params: {[a]: 1}", "a key must be a name"},
             {"params: &a {b: *a}", "inside its own anchor"},
             {"params: *a", "anchor"},
             {"params: " + std::string(100, '[') + std::string(100, ']'), "nested more than 64"},
             {"params: " + std::string(100'000, '['), "nested more than 64"},
             {"sources: [a.cu, ./a.cu]", "listed twice"}});
  EXPECT_THAT(error_of("params:\n\tn: 1\n"), at(2, "tab"));
  expect_at(6, with_tasks("- kernel: idle\n  @\n  block: 1"),
            {{"grid:1", "a space after the colon"},
             {"grid: 8, 2", "[8, 2]"},
             {"grid: (8, 2)", "[8, 2]"},
             {"\u00A0grid: 1", "no-break space"}});
  EXPECT_THAT(error_of(with_call("idle", "") + "\nnvcc_flags: -DTILE=16 -O3"),
              at(6, "one flag per item"));
  EXPECT_EQ(error_of(with_call("idle", "") + "\nnvcc_flags: [-DT=long int, -DD=a - 1]"), "");
}

TEST_F(MixFileErrors, AliasesCannotExplode) {
  std::string text = fmt::format("a: [&a0 {}", std::string(10'000, 'x'));
  for (int i = 0; i < 40; ++i) text += fmt::format(", &a{0} [*a{1}, *a{1}]", i + 1, i);
  EXPECT_THAT(error_of(text + "]"), at(1, "with its aliases expanded"));
}

// The parser would first reach the stray bracket, having held every value in memory.
TEST_F(MixFileErrors, TooManyValuesAreRefusedUnparsed) {
  for (const auto& [start, item] :
       {std::pair("{\"a\": [[", "1,"), {"a: [", "[],"}, {"a:", "\n- 1"}}) {
    std::string text = std::string("]") + start;
    for (int i = 0; i <= 2'000'000; ++i) text += item;
    EXPECT_THAT(error_of(text), testing::HasSubstr("more than 2000000 values")) << start;
  }
  std::string nested = "]a:\n- [";
  for (int i = 0; i <= 1'000'000; ++i) nested += "[1], ";
  EXPECT_THAT(error_of(nested), testing::HasSubstr("more than 2000000 values"));
  EXPECT_EQ(error_of(with_call("idle", "") + " # " + std::string(2'000'001, ',')), "");
}

TEST_F(MixFileErrors, Params) {
  expect_at(2, "params:\n  {n: 4, rate: 0.5, @}",
            {{"m: later, later: 1", "unknown name \"later\""},
             {"on: true, m: on * 2", "on is a bool"},
             {"m: 1 / (n - 4)", "division by zero"},
             {"m: 1e308 * n", "overflows"},
             {"m: max(n, 2)", "put the whole expression in quotes"},
             {"m: ", "has nothing"},
             {"m:1", "a space after the colon"},
             {"m: 16k", "16k is not a number"},
             {"a-b: 1", "cannot be used in expressions"},
             {"random: 1", "meaning of its own"}});
  EXPECT_THAT(error_of(with_tasks(""), {{"rat", "1"}}), at(2, "did you mean \"rate\"?"));
  EXPECT_THAT(error_of(with_tasks(""), {{"n", ""}}), at(2, "cannot set \"n\""));
}

TEST_F(MixFileErrors, Buffers) {
  write("six.bin", "123456");
  write("six.dat", "123456");
  write("n", "");
  write("a.csv", "1,2\n");
  expect_at(3, "params: {n: 4}\nbuffers:\n  a: {@}",
            {{"size: 1", R"(buffer "a" needs "type")"},
             {"type: f31", "did you mean \"f32\"?"},
             {"type: double", "did you mean \"f64\"?"},
             {"type: u8, size: 1e-1", "0.1 is not an integer"},
             {"type: u8, size: 1, init: zeros", "did you mean 0?"},
             {"type: f32, init: a.csv", "not read from text"},
             {"type:f32", "a space after the colon"},
             {"type: f32", "needs \"size\""},
             {"type: f32, size: -n", "cannot be negative"},
             {"type: f32, size: 0x4000000000000000", "1 TiB"},
             {"type: f64, size: 20000000000", "H100 has"},
             {"type: f32, size: 1, memory: pined", "did you mean \"pinned\"?"},
             {"type: f32, size: 1, rtol: -1", "not negative"},
             {"type: f32, size: 1, atol: .nan", "finite"},
             {"type: u8, size: 1, init: 256", "256 does not fit in u8"},
             {"type: u8, size: 1, init: radnom", "did you mean \"random\"?"},
             {"type: u8, size: 1, init: 2 *", "expected a number"},
             {"type: u8, size: 1, init: n", "both a param and a file"},
             {"type: u8, size: 1, init: gone.npy", "No such file"},
             {"type: u8, size: 1, expect: iota", "only \"init\""},
             {"type: u8, size: 3, init: [1, 2]", "holds 2 elements of u8, but the size is 3"},
             {"type: u8, init: [1, 2], expect: [1]", "holds 1 element of u8, but the size is 2"},
             {"type: u16, size: 2, init: six.bin", "six.bin holds 3 elements of u16"},
             {"type: u8, init: six.dat", "six.dat: it looks like text, and no size is stated"},
             {"type: u8, size: 7, expect: six.dat", "it has 6 bytes where the size needs 7"},
             {"type: f32, init: six.bin", "not a whole number of f32"}});
}

TEST_F(MixFileErrors, Symbols) {
  write("short.dat", "12345678");
  expect_at(7, with_tasks("- {kernel: idle, grid: 1, block: 1}\nsymbols:\n  @"),
            {{"wieghts: {type: f32, init: 0}", "did you mean \"weights\"?"},
             {"weights: {type: f32}", "needs \"init\""},
             {"weights: {type: f32, init: 0, expect: 0}", "nothing to expect"},
             {"weights: {type: f64, init: [1, 2, 3]}", "holds 2 elements of f64, but is given 3"},
             {"history: {type: f64, size: 5}", "in k.ptx: \"history\" holds 4"},
             {"weights: {type: f32, init: short.dat}", "8 bytes where the size needs 16"},
             {"gain: {type: i32, init: 1}", "is f32 in the PTX"},
             {"counter: {type: u64}", "is u32 in the PTX"}});
}

TEST_F(MixFileErrors, TasksAreCheckedBeforeAnySourceIsRead) {
  std::filesystem::remove(folder.path() / "k.ptx");
  EXPECT_THAT(error_of(with_call("idle", "")), at(1, "k.ptx"));
  expect_at(5, with_tasks("- {@}"),
            {{"name: a", "a task needs \"kernel\""},
             {"kernle: idle", "did you mean \"kernel\"?"},
             {"kernel: idle, block: 1", "needs \"grid\""},
             {"kernel: tile<float, 4>", "in quotes"},
             {"kernel: idle, copy: {from: x, to: y}", "cannot stand beside"},
             {"copy: {from: x, to: y}, grid: 1", "cannot stand beside"},
             {"copy: {from: x, to: hots}", R"(unknown buffer "hots"; did you mean "host"?)"},
             {"copy: {from: x, to: ids}", "16 elements of f32 go to 16 of i32"},
             {"copy: {from: x, to: {buffer: y, size: 0}}", "go to 0 of f32"},
             {"copy: {from: {buffer: x, size: 9}, to: {buffer: x, offset: 7}}", "overlap"},
             {"fill: {buffer: host, value: 0}", "pageable"},
             {"fill: {buffer: ids, value: 0.5}", "0.5 does not fit in i32"}});
  expect_at(5, with_tasks("- {kernel: idle, @}"),
            {{"block: 1, grid: [ceil_div(n, 256), 2]", "in quotes"},
             {"block: 1, grid: [1, 1, 1, 1]", "1 to 3 dimensions"},
             {"block: 1, grid: [0, -1]", "a grid cannot be negative"},
             {"block: 1, grid: [1, 65536]", "a grid's y must be 1 to 65535"},
             {"block: 1, grid: 0x100000001", "a grid's x"},
             {"grid: 1, block: 0", "a block's x must be 1 to 1024, but is 0"},
             {"grid: 1, block: [1, 1, 65]", "a block's z"},
             {"grid: 1, block: [32, 33]", "this has 1056"}});
  expect_at(6,
            with_tasks("- {kernel: idle, grid: 1, block: 1, name: first,\n   @}\n"
                       "- {kernel: idle, grid: 1, block: 1, name: last}"),
            {{"after: [last]", "cycle"},
             {"after: [first]", "cycle"},
             {"after: [lsat]", "did you mean \"last\"?"},
             {"source: j.ptx", "not one of \"sources\""},
             {"shared: -1", "cannot be negative"},
             {"repeat: 4", "as in {i: 4}"},
             {"repeat: {n: 4}", "already a param"},
             {"repeat: {i: 2, j: -i}", "cannot be negative, but is -1 (with i = 1)"},
             {"repeat: {x: 2}, args: [x]", "both a buffer and a number"},
             {"repeat: {i: 3}, args: [1 / (2 - i)]", "division by zero (with i = 2)"},
             {"repeat: {i: 3}, args: [{zeros: i}]", "cannot differ"},
             {"args: [idz]", "did you mean \"ids\"?"},
             {"args: [x + 4]", "x is a buffer"},
             {"args: [host]", "pageable"},
             {"args: [{buffer: x, offset: 17}]", "outside buffer \"x\", which has 16"},
             {"args: [{buffer: x, offset: 1, size: 0x7fffffffffffffff}]", "outside"},
             {"args: [{buffer: x, offset: -1}]", "cannot be negative"},
             {"args: [{buffer: x, size: min(n, 2)}]", "in quotes"},
             {"args: [[1, 2]]", "cannot be a list"},
             {"args: [{struct: [1]}]", "must state its type"},
             {"args: [{f32: 1, f64: 1}]", "one key"},
             {"args: [{u8: -1}]", "-1 does not fit in u8"},
             {"args: [{zeros: 40000}]", "32764"},
             {"threads: 1", "did you mean \"block\"?"}});
  expect_at(6, with_tasks("- name: group\n  tasks: [{copy: {from: x, to: y}, @}]"),
            {{"after: group", "cycle"}, {"name: group", "duplicate task name"}});
}

TEST_F(MixFileErrors, Kernels) {
  expect_at(
      5, with_tasks("- {@}"),
      {{"kernel: total, grid: 1, block: 1, args: [x, x, n], reads: y", "not among the task's"},
       {"kernel: total, grid: 1, block: 1, args: [x, n], reads: y", "takes 3 arguments"},
       {"kernel: totl, grid: 1, block: 1", "did you mean \"total\"?"},
       {"kernel: total, grid: 1, blocks: 1", "did you mean \"block\"?"},
       {"kernel: total, blocks: 1, block: 1", "did you mean \"grid\"?"},
       {"kernel: totl, grid: 0, block: 1}\n- {copy: {from: x, to: y}", "totl"},
       {"kernel: bounded, grid: 1, block: [32, 5]", "allow 128 threads"},
       {"kernel: bounded, grid: 1, block: 1, shared: 227 * 1024", "and 1024 static"},
       {"kernel: exact, grid: 1, block: 32", "requires a block of [8, 4, 1]"},
       {"kernel: clustered, grid: 3, block: 1", "clusters of [2, 1, 1]"}});
  EXPECT_EQ(error_of(with_tasks("- {kernel: idle, grid: 1, block: 1, shared: 227 * 1024}")), "");
}

TEST_F(MixFileErrors, Arguments) {
  expect_at(5, with_call("scale<float>", "@"),
            {{"x, y, 1", "takes 4 arguments (float const*, float*, float, int), but is given 3"},
             {"x, 0, 1, 1", "argument 2 of scale<float> (float*): it takes a buffer or null"},
             {"x, ids, 1, 1", "points to f32, but buffer \"ids\" is of type i32"},
             {"x, y, x, 1", "takes a number, but is given a buffer"},
             {"x, y, null, 1", "given null"},
             {"x, y, {struct: [{f32: 1}]}, 1", "given a struct"},
             {"x, y, {f64: 1}, 1", "its type is f32, but f64 is stated"},
             {"x, y, 1e40, 1", "1e+40 does not fit in f32"},
             {"x, y, 1e400, 1", "does not fit"},
             {"x, y, 1, 2.5", "2.5 does not fit in i32"},
             {"x, y, 1, rate", "0.5 does not fit in i32"},
             {"x, y, 1, .nan", "does not fit in i32"},
             {"x, y, 1, true", "is a bool"},
             {"x, y, 1, 2147483648", "does not fit in i32"}});
  expect_at(5, with_call("scalars", "@"),
            {{"-129, 0, 0, 0, 0, 0, 0, 0", "-129 does not fit in i8"},
             {"0, 2, 0, 0, 0, 0, 0, 0", "2 does not fit in bool"},
             {"0, 0, 0, 70000, 0, 0, 0, 0", "70000 does not fit in f16"},
             {"0, 0, 0, 0, -1, 0, 0, 0", "-1 does not fit in u32"},
             {"0, 0, 0, 0, 0, 0, 18446744073709551616, 0", "does not fit in u64"}});
  expect_at(5, with_call("unmangled", "0, @"),
            {{"4294967296", "does not fit"}, {"{i64: 1}", "takes 4 bytes"}, {"x", "a buffer"}});
  expect_at(5, with_call("structs", "{struct: []}, @, {zeros: 16}"),
            {{"{struct: [x, x, x]}", "takes 32 bytes, but the struct given has 24"},
             {"1", "{struct: [...]} of 32 bytes"}});
  EXPECT_THAT(error_of(with_call("pointers", "{buffer: x, offset: 2}, ids, x, x")),
              at(5, "aligned to 16 bytes"));
  EXPECT_THAT(error_of(with_tasks("- kernel: total\n  grid: 1\n  block: 1\n  repeat: {i: 3}\n"
                                  "  args:\n  - x\n  - y\n  - i * 0x40000000")),
              at(12, "(with i = 2)"));
}

TEST_F(MixFileErrors, Limits) {
  expect_at(5, with_tasks("- {kernel: idle, block: 1, @}"),
            {{"grid: 1, repeat: {i: 1000001}", "too many tasks: the limit is 1000000"},
             {"grid: 0, repeat: {i: 0x7fffffffffffffff}", "too many repeats"},
             {"grid: 1, repeat: {i: 1000000}, args: [{zeros: 30000}]", "2 GiB"}});
  std::string many;
  for (int i = 0; i < 100; ++i) many += "{kernel: idle, grid: 1, block: 1}, ";
  EXPECT_THAT(error_of(with_tasks("- tasks: [" + many +
                                  "]\n"
                                  "- {copy: {from: x, to: y}, repeat: {i: 100001}, after: idle}")),
              at(6, "more than 10000000 edges"));
}

}  // namespace
}  // namespace fatkernel::test
