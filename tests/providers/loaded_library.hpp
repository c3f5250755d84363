#pragma once

#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string>

#include <dlfcn.h>

namespace fatkernel::test {

/// Keeps a shared library loaded.
inline std::shared_ptr<void> load_library(const std::filesystem::path& path) {
  void* const handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) throw std::runtime_error(dlerror());
  return {handle, dlclose};
}

/// One of the libraries that this folder's CMakeLists.txt builds.
inline std::filesystem::path fixture(const std::string& name) {
  return std::filesystem::path(FIXTURES_DIR) / ("libptx_fixture_" + name + ".so");
}

}  // namespace fatkernel::test
