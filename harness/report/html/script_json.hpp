#pragma once

#include <string>

#include <nlohmann/json.hpp>

namespace fatkernel {

/// JSON that may stand in a <script> element, whatever its strings hold: it is ASCII, with no `<`.
inline std::string script_json(const nlohmann::json& json) {
  std::string text;
  for (const char letter : json.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace)) {
    if (letter == '<') {
      text += "\\u003c";
    } else {
      text += letter;
    }
  }
  return text;
}

}  // namespace fatkernel
