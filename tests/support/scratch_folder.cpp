#include "tests/support/scratch_folder.hpp"

#include <cstdlib>
#include <stdexcept>

#include <fmt/core.h>
#include <sys/wait.h>

#include "harness/store/files.hpp"

namespace fatkernel::test {

namespace fs = std::filesystem;

ScratchFolder::ScratchFolder() {
  std::string name = fs::temp_directory_path() / "fatkernel test XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot create " + name);
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

Outcome ScratchFolder::run(const std::string& command) const {
  const ScratchFolder logs;
  const std::string line =
      fmt::format("cd '{0}' && PATH='{1}':'{1}/examples':$PATH && ({2}) >'{3}/out' 2>'{3}/err'",
                  path_.string(), BUILD_DIR, command, logs.path().string());
  const int status = std::system(line.c_str());  // NOLINT(bugprone-command-processor)
  return {WEXITSTATUS(status), read_file(logs.path() / "out"), read_file(logs.path() / "err")};
}

}  // namespace fatkernel::test
