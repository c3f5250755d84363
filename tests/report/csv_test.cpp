#include "harness/report/csv.hpp"

#include <algorithm>
#include <random>

#include "harness/model/errors.hpp"
#include "harness/report/rows_csv.hpp"
#include "tests/support/rows.hpp"
#include "tests/support/throws.hpp"

namespace fatkernel::test {
namespace {

using testing::HasSubstr;

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

std::string sample() {
  Row study = timed_row("b", "graph", 20);
  study.extras["tb_per_s"] = 3;
  return format_rows(std::vector{timed_row("a", "fat", 10),
                                 untimed_row("a", "streams", Status::wrong, "x[1] is 2, not 3"),
                                 study});
}

TEST(Csv, AnyCellsSurviveARoundTripAndNoneStartsAFormula) {
  const std::string alphabet = "a,;\"'=+-@ \t\r\n\xc3\xa9";
  std::mt19937 random(5);
  for (int trial = 0; trial < 2000; ++trial) {
    std::string text(random() % 6, ' ');
    for (char& c : text) c = alphabet[random() % alphabet.size()];
    const std::string cell = protect_text(text);
    ASSERT_NE(cell.find_first_of("=+-@\t\r"), 0U);
    const std::vector<CsvRecord> records = parse_csv(format_csv_line({"x", cell, cell}));
    ASSERT_EQ(records.size(), 1U);
    ASSERT_THAT(records[0].cells, testing::ElementsAre("x", cell, cell));
    ASSERT_EQ(unprotect_text(cell), text);
  }
}

TEST(RowsCsv, HasTheDocumentedColumnsAndLeavesUnmeasuredCellsEmpty) {
  EXPECT_EQ(
      sample(),
      "mix,params,strategy,cache,device,status,timing,tasks,launches,samples,gpu_us,"
      "gpu_us_p05,gpu_us_p95,gpu_us_noise,wall_us,submit_us,speedup,floor_us,sm_idle_pct,"
      "sm_imbalance_pct,tail_us,trace_overhead_pct,tune_s,verified,plan,explanation,note,tb_per_s\n"
      "a,,fat,warm,Test GPU,ok,gated,3,2,31,10.000,9.000,12.000,0.125,17.000,4.000,1.500,,"
      "40.000,30.000,2.500,-0.250,,true,a plan,,,\n"
      "a,,streams,warm,,wrong,,3,,,,,,,,,,,,,,,,false,,,\"x[1] is 2, not 3\",\n"
      "b,,graph,warm,Test GPU,ok,gated,3,2,31,20.000,19.000,22.000,0.125,27.000,4.000,1.500,,"
      "40.000,30.000,2.500,-0.250,,true,a plan,,,3.000\n");
}

TEST(RowsCsv, NamesStayText) {
  const std::string text = format_rows(std::vector{timed_row("=cmd|\"a\",b", "scale<float>", 10)});
  EXPECT_THAT(text, HasSubstr("\n\"'=cmd|\"\"a\"\",b\",,scale<float>,"));
  EXPECT_EQ(parse_rows(text).at(0).mix, "=cmd|\"a\",b");
}

TEST(RowsCsv, ReadsTheSameAfterASpreadsheetSavedIt) {
  const std::string clean = sample();
  std::string reversed;
  for (CsvRecord& record : parse_csv(clean)) {
    std::ranges::reverse(record.cells);
    reversed += format_csv_line(record.cells);
  }
  for (const std::string& text :
       {clean, "\xEF\xBB\xBF" + replaced(clean, "\n", "\r\n"), replaced(clean, "\n", "\r"),
        reversed, clean + ",,,\n  \n\n", replaced(replaced(clean, "true", "TRUE"), ".000", ""),
        clean.substr(0, clean.size() - 1)}) {
    EXPECT_EQ(format_rows(parse_rows(text)), clean);
  }
}

TEST(RowsCsv, ErrorsNameTheLineAndTheCause) {
  const auto reading = [](const std::string& text) { return [text] { parse_rows(text); }; };
  const std::string clean = sample();
  EXPECT_THAT(reading(""), throws<InputError>("empty"));
  EXPECT_THAT(reading(replaced(clean, ",", ";")), throws<InputError>("separated by semicolons"));
  EXPECT_THAT(reading(replaced(clean, "wall_us", "w")), throws<InputError>("no column wall_us"));
  EXPECT_THAT(reading(replaced(clean, "params", "mix")), throws<InputError>("two columns mix"));
  EXPECT_THAT(reading(replaced(clean, "20.000", "\"20,5\"")),
              throws<InputError>("line 4: gpu_us is \"20,5\", not a number"));
  EXPECT_THAT(reading(replaced(clean, "20.000", "nan")), throws<InputError>("not a number"));
  EXPECT_THAT(reading(replaced(clean, "20.000", "0")), throws<InputError>("not a time above 0"));
  EXPECT_THAT(reading(replaced(clean, "true", "false")), throws<InputError>("verified is \"false"));
  EXPECT_THAT(reading(replaced(clean, "b,,graph", "a,,fat")),
              throws<InputError>("a/fat is here twice"));
  EXPECT_THAT(reading(replaced(clean, "warm", "hot")), throws<InputError>("not warm or cold"));
  EXPECT_THAT(reading(clean.substr(0, clean.size() - 30)), throws<InputError>("line 4: there are"));
  EXPECT_THAT(reading(replaced(clean, "not 3\"", "")), throws<InputError>("line 3: a quote is"));
}

}  // namespace
}  // namespace fatkernel::test
