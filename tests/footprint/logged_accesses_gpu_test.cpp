// Footprints against the accesses that kernels log as they run.
#include <algorithm>
#include <cstring>
#include <map>
#include <vector>

#include <gtest/gtest.h>

#include "harness/runtime/mix_memory.hpp"
#include "tests/footprint/logging.hpp"
#include "tests/support/device_array.hpp"
#include "tests/support/gpu_test.hpp"

namespace fatkernel::test {
namespace {

/// A module's kernels, loaded with logging.
class LoggingLibrary {
 public:
  LoggingLibrary(const ptx::Module& module, const DeviceSpec& device)
      : module_(module), code_(assemble_with_logging(module, device.compute_capability)) {
    if (!code_.errors.empty()) throw InputError(code_.errors);
    cudaLibrary_t handle = nullptr;
    check(
        cudaLibraryLoadData(&handle, code_.cubin.data(), nullptr, nullptr, 0, nullptr, nullptr, 0),
        "loading " + module.name);
    library_.reset(handle);
  }

  template <class T>
  [[nodiscard]] T* variable(const std::string& name) const {
    void* address = nullptr;
    std::size_t bytes = 0;
    check(cudaLibraryGetGlobal(&address, &bytes, library_.get(), name.c_str()), "finding " + name);
    return static_cast<T*>(address);
  }

  std::vector<RealAccess> run(const std::string& entry, KernelLaunch launch,
                              std::span<const std::uint64_t> pointers, cudaStream_t stream) const {
    for (std::size_t i = 0; i < launch.pointer_offsets.size(); ++i)
      std::memcpy(&launch.arguments[launch.pointer_offsets[i]], &pointers[i], sizeof(pointers[i]));
    std::vector<void*> arguments;
    for (const ptx::Variable& parameter : module_.function(entry)->parameters)
      arguments.push_back(launch.arguments.data() + parameter.offset);
    cudaKernel_t kernel = nullptr;
    check(cudaLibraryGetKernel(&kernel, library_.get(), entry.c_str()), "finding " + entry);
    const void* const function = kernel;
    if (launch.dynamic_shared_bytes > 0) {
      check(cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                 static_cast<int>(launch.dynamic_shared_bytes)),
            "allowing shared memory");
    }
    auto* const counter = variable<std::uint32_t>("access_count");
    const auto dim3_of = [](Extent extent) { return dim3(extent.x, extent.y, extent.z); };
    check(cudaMemsetAsync(counter, 0, sizeof(*counter), stream), "clearing the log");
    check(cudaLaunchKernel(function, dim3_of(launch.grid), dim3_of(launch.block), arguments.data(),
                           launch.dynamic_shared_bytes, stream),
          "launching " + entry);
    std::uint32_t count = 0;
    download<std::uint32_t>(counter, {&count, 1}, stream);
    EXPECT_LE(count, most_logged) << entry;
    std::vector<RealAccess> log(std::min<std::size_t>(count, most_logged));
    if (count > 0) download<RealAccess>(variable<RealAccess>("access_log"), log, stream);
    return log;
  }

 private:
  const ptx::Module& module_;
  MachineCode code_;
  Owner<cudaLibrary_t, cudaLibraryUnload> library_;
};

using LoggedAccessesGpu = GpuTest;

TEST_F(LoggedAccessesGpu, OfTheCorpusMatchItsFootprints) {
  const MixFile file = load_fusable_corpus(device);
  std::map<ModuleId, LoggingLibrary> libraries;
  for (ModuleId id = 0; id < file.kernels.modules.size(); ++id)
    libraries.try_emplace(id, *file.kernels.modules[id], device);
  const MixMemory memory(file.mix, 4096);
  memory.reset(stream);

  // Where each buffer starts, and that with its guards. A variable keeps the value in its source.
  std::vector<std::uintptr_t> starts;
  std::vector<AddressRange> ranges;
  for (BufferId id = 0; id < file.mix.buffers.size(); ++id) {
    const auto symbol = std::ranges::find(file.symbols, std::optional(id), &Symbol::buffer);
    const bool is_variable = symbol != file.symbols.end();
    const auto start = reinterpret_cast<std::uintptr_t>(
        is_variable ? libraries.at(symbol->module).variable<std::byte>(symbol->variable)
                    : memory.address<std::byte>({id}));
    const std::size_t guard = is_variable ? 0 : memory.guard_bytes();
    starts.push_back(start);
    ranges.push_back({start - guard, start + file.mix.buffers[id].bytes() + guard});
  }
  // The compiler's tables and the arguments lie in global memory too, but nothing writes them.
  const auto is_constant = [&](const RealAccess& access) {
    const AddressRange bytes{access.address, access.address + access.bytes};
    return access.writes == 0 && std::ranges::none_of(ranges, [&](const AddressRange& range) {
             return range.overlaps(bytes);
           });
  };

  for (const Task& task : file.mix.tasks) {
    std::vector<std::uint64_t> pointers;
    for (const Operand& operand : task.operands) {
      const Range& range = operand.range;
      pointers.push_back(starts[range.buffer] + (range.offset * file.mix.element_bytes(range)));
    }
    const KernelLaunch& launch = *task.launch();
    const KernelPlace& place = file.kernels.places.at(launch.kernel);
    std::vector<RealAccess> log =
        libraries.at(place.module).run(place.entry, launch, pointers, stream);
    std::erase_if(log, is_constant);
    EXPECT_EQ(first_mismatch(footprint_of(file, task), launch.grid, pointers, log), "")
        << task.name;
  }
}

TEST_F(LoggedAccessesGpu, OfRandomKernelsMatchTheirFootprints) {
  const RandomModule random;
  const LoggingLibrary library(random.module, device);
  constexpr std::size_t reach = RandomKernel::reach_bytes;
  const Array<std::byte> arrays(4 * reach);
  std::vector<std::uint32_t> words(RandomKernel::table_words);
  for (std::uint32_t i = 0; i < words.size(); ++i) words[i] = RandomKernel::table_word(i);
  const Array<std::uint32_t> table(words.size());
  copy_and_wait(words.data(), table.data(), words.size() * sizeof(words[0]));
  const auto first = reinterpret_cast<std::uintptr_t>(arrays.data());
  const std::uint64_t pointers[] = {first + reach, first + (3 * reach),
                                    reinterpret_cast<std::uintptr_t>(table.data())};

  for (const RandomKernel& kernel : random.kernels) {
    const KernelLaunch& launch = kernel.launch();
    const std::vector<RealAccess> log = library.run(launch.kernel, launch, pointers, stream);
    EXPECT_EQ(log.size(), kernel.accesses(pointers).size()) << launch.kernel;
    EXPECT_EQ(first_mismatch(kernel.footprint(random.module), launch.grid, pointers, log), "")
        << kernel.text();
  }
}

}  // namespace
}  // namespace fatkernel::test
