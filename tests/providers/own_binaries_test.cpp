#include <cstring>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "harness/store/elf_file.hpp"
#include "harness/store/files.hpp"
#include "harness/toolchain/providers/ptx_finder.hpp"
#include "tests/providers/loaded_library.hpp"
#include "tests/support/scratch_folder.hpp"

namespace fatkernel {
namespace {

namespace fs = std::filesystem;
using testing::Contains;
using testing::Not;

class OwnBinaries : public testing::Test {
 protected:
  fs::path load_as(const std::string& name) {
    const fs::path path = canonical(folder.path()) / name;
    write_files({{path, contents}});
    loaded.push_back(test::load_library(path));
    return path;
  }

  test::ScratchFolder folder;
  std::string contents = read_file(test::fixture("whole"));
  std::vector<std::shared_ptr<void>> loaded;
};

TEST_F(OwnBinaries, AreTheProgramAndItsLibrariesButNotNvidias) {
  EXPECT_THAT(own_binaries(), Contains(fs::canonical("/proc/self/exe")));
  EXPECT_EQ(binary_at(reinterpret_cast<void*>(&own_binaries)), fs::canonical("/proc/self/exe"));
  EXPECT_EQ(binary_at(this), "");
  for (const char* name : {"libcurves.so", "libcuda_kernels.so.1", "libnvtools.so", "my plug-in"}) {
    const fs::path library = load_as(name);
    EXPECT_THAT(own_binaries(), Contains(library).Times(1));
  }
  for (const char* name : {"libcublasLt.so.13", "libcuda.so.580.65", "libnvidia-ml.so.1"}) {
    const fs::path library = load_as(name);
    EXPECT_THAT(own_binaries(), Not(Contains(library)));
  }
}

TEST_F(OwnBinaries, LeaveOutALibraryWithTooMuchDeviceCode) {
  Elf64_Shdr section = *ElfFile(test::fixture("whole")).section(".nv_fatbin");
  const std::size_t at =
      contents.rfind(reinterpret_cast<char*>(&section), contents.size(), sizeof section);
  section.sh_size = 1 << 30;
  std::memcpy(&contents.at(at), &section, sizeof section);
  const fs::path library = load_as("libhuge.so");
  EXPECT_THAT(own_binaries(), Not(Contains(library)));
}

TEST_F(OwnBinaries, DoNotTakeANewFileForTheOneThatWasLoaded) {
  const fs::path library = load_as("libkernels.so");
  write_files({{library, contents}});
  std::vector<fs::path> binaries = own_binaries();
  std::erase_if(binaries,
                [&](const fs::path& path) { return path.parent_path() != library.parent_path(); });
  const LoadedKernel kernel{"_Z10only_firstcPd", 90, {0, 8}, 16};
  EXPECT_THAT(find_ptx({&kernel, 1}, {.binaries = binaries}).at(0).trouble,
              testing::HasSubstr("replaced after it was loaded"));
}

}  // namespace
}  // namespace fatkernel
