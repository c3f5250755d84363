#include "harness/report/csv.hpp"

#include <algorithm>
#include <random>

#include "harness/model/errors.hpp"
#include "harness/report/rows_csv.hpp"
#include "tests/support/replaced.hpp"
#include "tests/support/rows.hpp"
#include "tests/support/throws.hpp"

namespace fatkernel::test {
namespace {

using testing::HasSubstr;

std::string sample() {
  Row study = timed_row("b", "graph", 20);
  study.extras["tb_per_s"] = 3;
  return format_rows(std::vector{timed_row("a", "fat", 10),
                                 untimed_row("a", "streams", Status::wrong, "x[1] is 2, not 3"),
                                 study});
}

/// Every cell in quotes, and with each point of a number replaced by `decimal_mark`.
std::string resaved(const std::string& text, const std::string& separator,
                    const std::string& decimal_mark) {
  std::string result;
  for (const CsvRecord& record : parse_csv(text).records) {
    for (const std::string& cell : record.cells) {
      if (&cell != record.cells.data()) result += separator;
      result +=
          '"' +
          replaced(looks_numeric(cell) ? replaced(cell, ".", decimal_mark) : cell, "\"", "\"\"") +
          '"';
    }
    result += '\n';
  }
  return result;
}

TEST(RowsCsv, AnyTextSurvivesARoundTripAndNoCellStartsAFormula) {
  const std::string alphabet = std::string("a1.e,;|\"'=+-@  \t\r\n\xc3\xa9\xff") + '\0';
  std::mt19937 random(5);
  for (int trial = 0; trial < 3000; ++trial) {
    std::string text(1 + (random() % 6), ' ');
    for (char& c : text) c = alphabet[random() % alphabet.size()];
    Row row = timed_row(text, text, 10);
    row.trace_overhead_pct.reset();
    row.params = row.device = row.plan = row.note = row.limit = text;
    row.explanation = {text, text};
    row.labels[text] = text;
    const std::string csv = format_rows({&row, 1});
    for (const CsvRecord& record : parse_csv(csv).records) {
      for (const std::string& cell : record.cells) {
        ASSERT_NE(cell.find_first_of("=+-@ \t\r\n"), 0U) << cell;
      }
    }
    const Row read = parse_rows(csv).at(0);
    ASSERT_THAT((std::vector{read.mix, read.params, read.strategy, read.device, read.plan,
                             read.note, read.limit}),
                testing::Each(text));
    ASSERT_EQ(read.explanation, row.explanation);
    ASSERT_EQ(read.labels, row.labels);
  }
}

TEST(RowsCsv, HasTheDocumentedColumnsAndLeavesUnmeasuredCellsEmpty) {
  EXPECT_EQ(
      sample(),
      "mix,params,strategy,cache,device,status,timing,tasks,launches,samples,gpu_us,"
      "gpu_us_p05,gpu_us_p95,gpu_us_noise,wall_us,submit_us,speedup,floor_us,sm_idle_pct,"
      "sm_imbalance_pct,tail_us,trace_overhead_pct,tune_s,verified,limit,plan,explanation,note,"
      "tb_per_s\n"
      "a,,fat,warm,Test GPU,ok,gated,3,2,31,10.000,9.000,12.000,0.125,17.000,4.000,1.500,,"
      "40.000,30.000,2.500,-0.250,,true,,a plan,,,\n"
      "a,,streams,warm,,wrong,,3,,,,,,,,,,,,,,,,false,,,,\"x[1] is 2, not 3\",\n"
      "b,,graph,warm,Test GPU,ok,gated,3,2,31,20.000,19.000,22.000,0.125,27.000,4.000,1.500,,"
      "40.000,30.000,2.500,-0.250,,true,,a plan,,,3.000\n");
}

TEST(RowsCsv, NamesStayText) {
  const std::string text = format_rows(std::vector{timed_row("=cmd|\"a\",b", "scale<float>", 10)});
  EXPECT_THAT(text, HasSubstr("\n\"'=cmd|\"\"a\"\",b\",,scale<float>,"));
  EXPECT_EQ(parse_rows(text).at(0).mix, "=cmd|\"a\",b");
  EXPECT_EQ(parse_rows(replaced(text, "'=", "=")).at(0).mix, "=cmd|\"a\",b");
  const std::string lines = format_rows(std::vector{timed_row("a\nb", "007", 10)});
  EXPECT_THAT(lines, HasSubstr(",'007,"));
  EXPECT_EQ(format_rows(parse_rows(replaced(lines, "\n", "\r\n"))), lines);
}

TEST(RowsCsv, ReadsTheSameAfterASpreadsheetSavedIt) {
  const std::string clean = sample();
  std::string reversed;
  for (CsvRecord& record : parse_csv(clean).records) {
    std::ranges::reverse(record.cells);
    reversed += format_csv_line(record.cells);
  }
  for (const std::string& text :
       {clean,
        "\xEF\xBB\xBF" + replaced(clean, "\n", "\r\n"),
        replaced(clean, "\n", "\r"),
        reversed,
        clean + ",,,\n  \n\n",
        replaced(replaced(clean, "true", "TRUE"), ".000", ""),
        clean.substr(0, clean.size() - 1),
        resaved(clean, ",", "."),
        resaved(clean, ", ", "."),
        resaved(clean, ";", "."),
        resaved(clean, ";", ","),
        resaved(clean, "\t", "."),
        resaved(clean, "\t", ","),
        resaved(clean, ",", ","),
        "sep=;\r\n" + resaved(clean, ";", ","),
        "sep=|\n" + resaved(clean, "|", "."),
        replaced(clean, "\n", ",,\n"),
        replaced(clean, "3.000\n", "3.000,,\n"),
        replaced(clean, "true", "WAHR"),
        replaced(clean, "mix,", "Mix,"),
        replaced(replaced(clean, "0.125", "1.25E-01"), "3.000", "3E+00")}) {
    EXPECT_EQ(format_rows(parse_rows(text)), clean) << text;
  }
}

TEST(RowsCsv, AThousandsSeparatorIsNeverTakenForADecimalMark) {
  const auto expect_refusal = [](const std::string& text) {
    EXPECT_THAT([&] { parse_rows(text); }, throws<InputError>("without thousands separators"))
        << text;
  };
  for (const char* number : {"1,234", "1,234.5", "1 234.5", "1'234.5", "1.234.567"}) {
    expect_refusal(replaced(resaved(sample(), ",", "."), "20.000", number));
    expect_refusal(replaced(resaved(sample(), ";", "."), "\"3.000", std::string("\"") + number));
  }
  for (const char* number : {"1.234", "1.234,5", "1\u202F234,5"}) {
    expect_refusal(replaced(resaved(sample(), ";", ","), "20,000", number));
  }
  // With no decimals left in the file, only semicolons say what a comma is.
  const std::string whole =
      replaced(replaced(replaced(sample(), ".000", ""), ".500", ""), "0.125", "0");
  expect_refusal(replaced(resaved(whole, "\t", "."), "\"20\"", "1,234"));
}

TEST(RowsCsv, ErrorsNameTheLineAndTheCause) {
  const auto reading = [](const std::string& text) { return [text] { parse_rows(text); }; };
  const std::string clean = sample();
  EXPECT_THAT(reading(""), throws<InputError>("empty"));
  EXPECT_THAT(reading("Results\n" + clean), throws<InputError>("first line must be the header"));
  EXPECT_THAT(reading({"\xFF\xFEm\0i\0", 6}), throws<InputError>("it is UTF-16"));
  EXPECT_THAT(reading({"m\0i\0", 4}), throws<InputError>("it is UTF-16"));
  EXPECT_THAT(reading("PK\x03\x04"), throws<InputError>("it is a workbook"));
  EXPECT_THAT(reading(replaced(clean, "0.125", "-1")), throws<InputError>("not a time from 0"));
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

TEST(RowsCsv, ModesHaveColumnsOnlyWhereARowHasThem) {
  std::vector rows = {timed_row("m", "fat", 96), timed_row("m", "streams", 60)};
  EXPECT_THAT(format_rows(rows), Not(testing::HasSubstr("other_")));
  rows[0].times->other_mode = {54, 45};
  rows[1].times->gated_us = 97;
  EXPECT_THAT([&] { parse_rows(format_rows(rows)); }, throws<InputError>("line 3: gated_us is"));
  rows[1].times->gated = false;
  const std::vector<Row> read = parse_rows(format_rows(rows));
  EXPECT_EQ(read.at(0).times.value().other_mode.value().gpu_us, 54);
  EXPECT_EQ(read.at(0).times.value().other_mode.value().share_pct, 45);
  EXPECT_EQ(read.at(1).times.value().gated_us, 97);
  EXPECT_FALSE(read[0].times.value().gated_us || read[1].times.value().other_mode);
  EXPECT_TRUE(read[0].extras.empty());
  EXPECT_EQ(digest_of(read), digest_of(rows));

  rows[0].times->other_mode = {54, 120};
  EXPECT_THAT([&] { parse_rows(format_rows(rows)); }, throws<InputError>("line 2: other_pct is"));
}

}  // namespace
}  // namespace fatkernel::test
