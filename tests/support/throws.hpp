#pragma once

#include <string>

#include <gmock/gmock.h>

namespace fatkernel::test {

/// Matches a callable that throws an Error whose message holds `text`.
template <class Error>
auto throws(const std::string& text) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(text));
}

}  // namespace fatkernel::test
