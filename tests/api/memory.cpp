#include "tests/api/memory.hpp"

#include <algorithm>
#include <cstring>

#include <cuda.h>
#include <fmt/core.h>

#include "tests/api/graphs.hpp"

namespace fatkernel::test {
namespace {

void synchronize() { check(cudaStreamSynchronize(cudaStreamPerThread), "waiting for the GPU"); }

void copy_words(void* to, const void* from, std::size_t words) {
  check(cudaMemcpyAsync(to, from, words * sizeof(Word), cudaMemcpyDefault, cudaStreamPerThread),
        "copying an array");
  synchronize();
}

std::shared_ptr<void> map_allocation(CUmemGenericAllocationHandle handle, std::size_t bytes,
                                     CUmemLocation location) {
  CUdeviceptr address = 0;
  call_driver<decltype(cuMemAddressReserve)>("cuMemAddressReserve", &address, bytes, 0, 0, 0);
  call_driver<decltype(cuMemMap)>("cuMemMap", address, bytes, 0, handle, 0);
  const CUmemAccessDesc access{location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  call_driver<decltype(cuMemSetAccess)>("cuMemSetAccess", address, bytes, &access, 1);
  const auto unmap = reinterpret_cast<decltype(&cuMemUnmap)>(find_driver_function("cuMemUnmap"));
  const auto free_address =
      reinterpret_cast<decltype(&cuMemAddressFree)>(find_driver_function("cuMemAddressFree"));
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return {reinterpret_cast<void*>(address), [=](void*) {
            cudaDeviceSynchronize();  // Unlike cudaFree, unmapping need not wait for the GPU.
            unmap(address, bytes);
            free_address(address, bytes);
          }};
}

}  // namespace

std::string differences(const Snapshot& got, const Snapshot& want) {
  std::string text;
  for (const auto& [name, wanted] : want) {
    const std::vector<Word>& words = got.at(name);
    if (words == wanted) continue;
    text += fmt::format("{} from word {}; ", name,
                        std::ranges::mismatch(words, wanted).in1 - words.begin());
  }
  return text;
}

Word* Memory::add(const std::shared_ptr<void>& data, std::size_t words, const std::string& kind) {
  std::vector<Word> contents(words);
  Word next = mixed(arrays_.size() + 1);
  for (Word& word : contents) word = mixed(next++);
  arrays_.push_back({data, fmt::format("{}{}", kind, arrays_.size()), std::move(contents)});
  return static_cast<Word*>(data.get());
}

Word* Memory::device(std::size_t words) {
  void* data = nullptr;
  check(cudaMalloc(&data, words * sizeof(Word)), "allocating an array");
  return add({data, cudaFree}, words, "device");
}

Word* Memory::pinned() {
  void* data = nullptr;
  check(cudaMallocHost(&data, array_bytes), "allocating a pinned array");
  return add({data, cudaFreeHost}, array_words, "pinned");
}

Word* Memory::managed() {
  void* data = nullptr;
  check(cudaMallocManaged(&data, array_bytes), "allocating a managed array");
  return add({data, cudaFree}, array_words, "managed");
}

Word* Memory::plain() { return add(std::make_shared<Word[]>(array_words), array_words, "plain"); }

Word* Memory::unnamed() {
  Word* data = device();
  arrays_.back().is_named = false;
  return data;
}

Word* const* Memory::table(const std::vector<Word*>& pointers) {
  const std::size_t bytes = pointers.size() * sizeof(Word*);
  const Word* data = device(bytes / sizeof(Word));
  std::memcpy(arrays_.back().first_contents.data(), static_cast<const void*>(pointers.data()),
              bytes);
  return reinterpret_cast<Word* const*>(data);
}

const Word* Memory::permutation() {
  const Word* data = device();
  for (unsigned i = 0; i < array_words; ++i) {
    arrays_.back().first_contents[i] = ((37 * i) + 11) % array_words;
  }
  return data;
}

Mappings Memory::mapped_twice() {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  std::size_t bytes = 0;
  call_driver<decltype(cuMemGetAllocationGranularity)>(
      "cuMemGetAllocationGranularity", &bytes, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
  CUmemGenericAllocationHandle handle = 0;
  call_driver<decltype(cuMemCreate)>("cuMemCreate", &handle, bytes, &properties, 0);
  Word* first = add(map_allocation(handle, bytes, properties.location), array_words, "mapped");
  Word* second = add(map_allocation(handle, bytes, properties.location), array_words, "mapped");
  arrays_.back().first_contents = arrays_[arrays_.size() - 2].first_contents;
  call_driver<decltype(cuMemRelease)>("cuMemRelease", handle);  // The mappings keep the memory.
  return {first, second};
}

Word* Memory::variable(Variable variable) {
  return add({address_of(variable), [](void*) {}}, array_words, "variable");
}

std::vector<NamedBuffer> Memory::buffers() const {
  std::vector<NamedBuffer> buffers;
  for (const Array& array : arrays_) {
    if (!array.is_named) continue;
    buffers.push_back({array.data.get(), array.first_contents.size() * sizeof(Word), array.name});
  }
  return buffers;
}

void Memory::reset() const {
  synchronize();
  for (const Array& array : arrays_) {
    copy_words(array.data.get(), array.first_contents.data(), array.first_contents.size());
  }
}

Snapshot Memory::first_contents() const {
  Snapshot contents;
  for (const Array& array : arrays_) contents[array.name] = array.first_contents;
  return contents;
}

Snapshot Memory::snapshot() const {
  synchronize();
  Snapshot contents;
  for (const Array& array : arrays_) {
    std::vector<Word>& words = contents[array.name];
    words.resize(array.first_contents.size());
    copy_words(words.data(), array.data.get(), words.size());
  }
  return contents;
}

}  // namespace fatkernel::test
