#include "harness/report/findings_json.hpp"

#include <map>
#include <utility>

#include "harness/report/json_file.hpp"

namespace fatkernel {
namespace {

using Json = nlohmann::json;

constexpr int findings_format_version = 1;

Json row_key_json(const std::string& table, const Row& row) {
  return {{"table", table},
          {"mix", row.mix},
          {"params", row.params},
          {"strategy", row.strategy},
          {"cache", name_of(row.cache)}};
}

Finding parse_finding(const Json& json) {
  const auto text = [&](const char* key) { return json.at(key).get<std::string>(); };
  const bool measured = text("basis") == name_of(Basis::measured);
  if (!measured && text("basis") != name_of(Basis::modelled)) {
    throw InputError(fmt::format("a basis is \"{}\", not measured or modelled", text("basis")));
  }
  return {text("cause"), text("title"), measured ? Basis::measured : Basis::modelled,
          text("evidence"), text("remedy")};
}

}  // namespace

std::string format_findings(const Tables& tables) {
  std::string lines;
  for (const auto& [table, rows] : tables) {
    for (const Row& row : rows) {
      if (row.findings.empty()) continue;
      Json entry = row_key_json(table, row);
      for (const Finding& finding : row.findings) {
        entry["findings"].push_back({{"cause", finding.cause},
                                     {"title", finding.title},
                                     {"basis", name_of(finding.basis)},
                                     {"evidence", finding.evidence},
                                     {"remedy", finding.remedy}});
      }
      lines += (lines.empty() ? "\n" : ",\n") + dump_json(entry);
    }
  }
  return fmt::format("{{\"format_version\":{},\"rows\":[{}\n]}}\n", findings_format_version, lines);
}

void parse_findings(const std::string& text, Tables& tables) {
  const Json json = Json::parse(text);
  require_format_version(json, findings_format_version);
  std::map<std::string, Row*> rows_by_key;
  for (auto& [table, rows] : tables) {
    for (Row& row : rows) rows_by_key[dump_json(row_key_json(table, row))] = &row;
  }
  const Json fields = row_key_json("", {});
  for (const Json& entry : json.at("rows")) {
    Json key;
    for (const auto& field : fields.items()) {
      key[field.key()] = entry.at(field.key()).get<std::string>();
    }
    const auto row = rows_by_key.find(dump_json(key));
    if (row == rows_by_key.end() || !row->second->times) continue;
    for (const Json& finding : entry.at("findings")) {
      row->second->findings.push_back(parse_finding(finding));
    }
  }
}

}  // namespace fatkernel
