// What the readers and writers of stored files have in common.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "harness/model/errors.hpp"
#include "harness/store/files.hpp"

namespace fatkernel {

/// On one line unless `indent` is given. Users' names may not be UTF-8, and that is no error here.
template <class Json>
std::string dump_json(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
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
    const std::string_view what = error.what();  // "[json.exception.kind.id] message"
    throw InputError(fmt::format("{}: {}", path.string(), what.substr(what.find(' ') + 1)));
  }
}

inline void require_format_version(const nlohmann::json& json, int known) {
  if (const nlohmann::json& version = json.at("format_version"); version != known) {
    throw InputError(fmt::format("its format_version is {}, and this fatkernel reads version {}",
                                 version.is_primitive() ? version.dump() : "not a number", known));
  }
}

}  // namespace fatkernel
