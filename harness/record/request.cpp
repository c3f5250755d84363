#include "harness/record/request.hpp"

#include <fstream>
#include <iomanip>
#include <sstream>

#include "harness/store/files.hpp"

namespace fatkernel::record {

std::string format_request(const Request& request) {
  std::ostringstream text;
  text << static_cast<int>(request.kind) << ' ' << std::quoted(request.range) << ' ' << request.skip
       << ' ' << request.count << ' ' << request.max_bytes << ' ' << request.timeout_seconds << ' '
       << request.folder;
  return text.str();
}

Request parse_request(const std::string& text) {
  Request request;
  int kind = 0;
  std::istringstream fields(text);
  fields.imbue(std::locale::classic());
  fields >> kind >> std::quoted(request.range) >> request.skip >> request.count >>
      request.max_bytes >> request.timeout_seconds >> request.folder;
  request.kind = static_cast<Request::Kind>(kind);
  return request;
}

void write_report(const std::filesystem::path& folder, const Report& report) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text << static_cast<int>(report.state) << ' ' << report.calls << ' '
       << std::quoted(report.message);
  write_files({{folder / "report", text.str()}});
}

std::optional<Report> read_report(const std::filesystem::path& folder) {
  Report report;
  int state = 0;
  std::ifstream file(folder / "report");
  if (!(file >> state >> report.calls >> std::quoted(report.message))) return std::nullopt;
  report.state = static_cast<Report::State>(state);
  return report;
}

}  // namespace fatkernel::record
