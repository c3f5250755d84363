#pragma once

#include <filesystem>
#include <string>

namespace fatkernel::test {

struct Outcome {
  int exit_code;
  std::string out;
  std::string err;
};

/// A new, empty folder that is removed afterwards. Its name has a space, as users' folders do.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  /// Runs a shell command in the folder, with the built programs and examples on PATH.
  [[nodiscard]] Outcome run(const std::string& command) const;

 private:
  std::filesystem::path path_;
};

/// A command for a stand-in tool's script. It signals the program that ran the tool, which is the
/// parent of the shell that waits for the tool.
inline std::string signal_to_caller(const std::string& signal) {
  return "kill -" + signal + " $(cut -d' ' -f4 /proc/$PPID/stat)";
}

}  // namespace fatkernel::test
