#include "harness/runtime/ptx_fuser.hpp"

#include <cstring>
#include <utility>

#include "harness/runtime/capturing.hpp"
#include "harness/splice/to_dim3.hpp"

namespace fatkernel {
namespace {

std::span<std::byte> find_variable(cudaLibrary_t library, const std::string& name, bool managed) {
  void* address = nullptr;
  std::size_t bytes = 0;
  const auto get = managed ? cudaLibraryGetManaged : cudaLibraryGetGlobal;
  check(get(&address, &bytes, library, name.c_str()), "finding the variable " + name);
  return {static_cast<std::byte*>(address), bytes};
}

}  // namespace

KernelTraits PtxFuser::traits(const std::string& kernel) const { return program_.traits(kernel); }

FusionCost PtxFuser::fusion_cost(const std::set<std::string>& kernels) const {
  return program_.fusion_cost(kernels);
}

bool PtxFuser::overlaps_launches() const { return program_.overlaps_launches(); }

Launch PtxFuser::alone(const BoundLaunch& task, Prologue prologue) const {
  return finish(program_.alone(task, prologue));
}

Launch PtxFuser::fused(std::span<const BoundLaunch> tasks, const Step& step,
                       const Dependencies& order, Prologue prologue) const {
  return finish(program_.fused(tasks, step, order, prologue));
}

std::span<std::byte> PtxFuser::variable(ModuleId module, const std::string& name) const {
  const ptx::Variable* declared = program_.kernels().modules.at(module)->variable(name);
  return find_variable(load(program_.home(module)), name, declared && declared->is_managed);
}

void PtxFuser::unload(cudaLibrary_t library) {
  const auto lock = lock_captures();
  cudaLibraryUnload(library);
}

cudaLibrary_t PtxFuser::load(const Binary& binary) const {
  if (const auto known = libraries_.find(&binary); known != libraries_.end()) {
    return known->second.get();
  }
  cudaLibrary_t library = nullptr;
  check(cudaLibraryLoadData(&library, binary.code.cubin.data(), nullptr, nullptr, 0, nullptr,
                            nullptr, 0),
        "loading kernels");
  Library owner(library);
  for (const VariableLink& link : binary.links) {
    const std::span<std::byte> original = variable(link.module, link.variable);
    const void* const address = original.data();
    const std::span<std::byte> stand_in = find_variable(library, link.stand_in, false);
    const Stream stream = make_stream();
    queue_copy(link.by_address ? static_cast<const void*>(&address) : address, stand_in.data(),
               stand_in.size(), stream.get());
    check(cudaStreamSynchronize(stream.get()), "setting " + link.variable);
  }
  libraries_[&binary] = std::move(owner);
  return library;
}

Launch PtxFuser::finish(LaunchImage image) const {
  cudaKernel_t kernel = nullptr;
  check(cudaLibraryGetKernel(&kernel, load(*image.binary), image.entry.c_str()),
        "finding the kernel " + image.entry);
  detail::attributes_of(kernel);  // Loads it now, and not behind a gate.
  DeviceMemory table = image.table.empty() ? nullptr : detail::upload(image.table);
  for (const std::size_t place : image.table_pointers) {
    std::uintptr_t address = 0;
    std::memcpy(&address, &image.parameters[place], sizeof address);
    address += reinterpret_cast<std::uintptr_t>(table.get());
    std::memcpy(&image.parameters[place], &address, sizeof address);
  }
  return {{kernel, std::move(image.parameters), to_dim3(image.grid), to_dim3(image.block),
           image.shared_bytes, std::move(table)},
          std::move(image.parameter_offsets),
          image.cooperative,
          image.may_pad};
}

}  // namespace fatkernel
