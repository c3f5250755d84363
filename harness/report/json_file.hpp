// What the readers and writers of stored files have in common.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "harness/model/errors.hpp"
#include "harness/report/json_text.hpp"
#include "harness/store/files.hpp"

namespace fatkernel {

/// On one line unless `indent` is given. Users' names may not be UTF-8, and that is no error here.
template <class Json>
std::string dump_json(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

/// Without the library's "[json.exception.kind.id]", and not so long as the token it may quote.
inline std::string message_of(const nlohmann::json::exception& error) {
  const std::string_view what = error.what();
  return std::string(what.substr(what.find(' ') + 1, 300));
}

/// Calls `parse` on a file's contents, and puts the file's name in its errors.
template <class Parse>
auto parse_file(const std::filesystem::path& path, Parse parse) {
  const std::string contents = read_file(path);
  try {
    return parse(contents);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", path.string(), error.what()));
  } catch (const nlohmann::json::exception& error) {
    throw InputError(fmt::format("{}: {}", path.string(), message_of(error)));
  }
}

inline void require_format_version(const nlohmann::json& json, int known) {
  if (!json.contains("format_version")) throw InputError("it has no format_version");
  const nlohmann::json& version = json.at("format_version");
  if (version == known) return;
  const bool newer = version.is_number() && version > known;
  throw InputError(
      fmt::format("{}its format_version is {:.40}, and this fatkernel reads version {}",
                  newer ? "it is of a newer format: " : "",
                  version.is_primitive() ? version.dump() : "not a number", known));
}

/// Throws InputError if the text is cut short, nested deeply or of another format_version.
inline nlohmann::json parse_versioned(const std::string& text, int known_version) {
  require_whole_json(text);
  nlohmann::json json = nlohmann::json::parse(text);
  require_format_version(json, known_version);
  return json;
}

}  // namespace fatkernel
