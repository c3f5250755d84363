// A program and a GPU that exist only on paper, for the recorder's logic.
#pragma once

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "harness/import/recording/recorded_mix.hpp"
#include "harness/import/recording/recording_file.hpp"
#include "harness/record/session.hpp"
#include "harness/store/files.hpp"
#include "tests/support/scratch_folder.hpp"

namespace fatkernel::record {

/// `bump` adds to x[threadIdx.x], `chase` does so through the pointer that its argument points to,
/// and `up_to` does so if that lies before its second argument.
inline constexpr const char* paper_ptx = R"(.version 8.0
.target sm_90
.address_size 64
.visible .global .align 4 .u32 counter;
.visible .entry bump(.param .u64 x, .param .u64 by) {
  .reg .b32 %r<4>; .reg .b64 %d<4>;
  ld.param.u64 %d1, [x]; ld.param.u32 %r1, [by]; cvta.to.global.u64 %d1, %d1;
  mov.u32 %r2, %tid.x; mul.wide.u32 %d2, %r2, 4; add.s64 %d3, %d1, %d2;
  ld.global.u32 %r3, [%d3]; add.u32 %r3, %r3, %r1; st.global.u32 [%d3], %r3; ret;
}
.visible .entry chase(.param .u64 table, .param .u64 by) {
  .reg .b32 %r<4>; .reg .b64 %d<4>;
  ld.param.u64 %d1, [table]; ld.global.u64 %d2, [%d1]; st.global.u32 [%d2], 1; ret;
}
.visible .entry up_to(.param .u64 begin, .param .u64 end) {
  .reg .pred %p; .reg .b32 %r<4>; .reg .b64 %d<5>;
  ld.param.u64 %d1, [begin]; ld.param.u64 %d4, [end];
  mov.u32 %r2, %tid.x; mul.wide.u32 %d2, %r2, 4; add.s64 %d3, %d1, %d2;
  setp.lt.u64 %p, %d3, %d4; @%p st.global.u32 [%d3], 1; ret;
}
.visible .entry count(.param .u64 x, .param .u64 by) {
  .reg .b32 %r<2>;
  ld.global.u32 %r1, [counter]; add.u32 %r1, %r1, 1; st.global.u32 [counter], %r1; ret;
}
)";

class FakeGpu : public Gpu {
 public:
  static constexpr std::uintptr_t base = 0x7f00'0000'0000;

  std::pair<std::string, int> enter(void* /*context*/) override { return {"A paper GPU", 90}; }
  void wait(const StreamKey* /*stream*/) override {
    if (is_stuck) throw TimeoutError("has work that did not end");
  }
  void read(std::uintptr_t address, std::span<std::byte> into) override {
    bytes_read += into.size();
    std::copy_n(&memory.at(address - base), into.size(), into.data());
  }
  std::optional<Mapping> find(std::uintptr_t /*address*/) override { return std::nullopt; }
  std::shared_ptr<const KernelCode> code_of(void* function) override {
    return *static_cast<std::shared_ptr<const KernelCode>*>(function);
  }

  Bytes memory = Bytes(1 << 20);  ///< The host's too.
  std::size_t bytes_read = 0;
  bool is_stuck = false;
};

class FakeProgram : public testing::Test {
 protected:
  static constexpr StreamKey default_stream{1, StreamKey::Kind::legacy};
  static constexpr StreamKey side{2}, other{3};

  void start(const Request& request) {
    std::filesystem::remove_all(folder());
    next_ = FakeGpu::base;
    session_.emplace(request, folder().parent_path(), "it's \"app\"\n\xff", gpu);
  }
  /// With the stretch a range that is open.
  void start_range(std::size_t max_bytes = 1 << 20) {
    start({.kind = Request::Kind::profiler_range, .max_bytes = max_bytes});
    session().open_range();
  }
  Session& session() { return session_.value(); }

  std::uintptr_t on_host(std::size_t bytes) { return (next_ += bytes + 512) - bytes - 256; }
  /// With `follows`, right behind the last one.
  std::uintptr_t allocate(std::size_t bytes, Mapping::Kind kind = Mapping::Kind::device,
                          bool follows = false) {
    if (follows) next_ -= 512;
    const std::uintptr_t address = on_host(bytes);
    session().add_memory({{address, address + bytes}, kind});
    return address;
  }
  void set(std::uintptr_t address, std::uint64_t word) {
    std::memcpy(&gpu.memory.at(address - FakeGpu::base), &word, sizeof word);
  }

  void queue(Work work, Call::Kind kind, std::uint64_t signature,
             const std::function<void()>& effect = {}, bool succeeds = true) {
    const bool is_recorded = session().before({kind, signature, nullptr}, [&] { return work; });
    if (effect) effect();
    if (is_recorded) session().after(succeeds);
  }

  Operation call_of(const std::string& kernel, std::uintptr_t first, std::uint64_t second = 1) {
    std::shared_ptr<const KernelCode>& code = codes_[kernel];
    if (!code) {
      code = std::make_shared<KernelCode>(module, Kernel{"", 0, kernel, 90, 90, {0, 8}, 16},
                                          std::vector<std::size_t>{8, 8});
    }
    const std::uint64_t words[] = {first, second};
    const std::span arguments = std::as_bytes(std::span(words));
    return {LaunchCall{&code, {{1}, {32}}, {arguments.begin(), arguments.end()}}};
  }

  /// It writes the number of launches so far through its first argument, unless it is `chase`.
  void launch(const std::string& kernel, std::uintptr_t first, StreamKey stream = default_stream,
              std::uint64_t second = 1) {
    queue({{call_of(kernel, first, second)}, stream}, Call::Kind::launch,
          std::hash<std::string>()(kernel), [&] {
            if (++launches_; kernel != "chase") set(first, launches_);
          });
  }

  void copy(std::uintptr_t from, std::uintptr_t to, std::size_t bytes, bool is_synchronous = true) {
    queue({.operations = {{CopyCall{{from}, {to}, {bytes}}}},
           .stream = default_stream,
           .is_synchronous = is_synchronous},
          Call::Kind::transfer, 0, [&] {
            std::copy_n(&gpu.memory[from - FakeGpu::base], bytes, &gpu.memory[to - FakeGpu::base]);
          });
  }

  void synchronize() {
    session().in_stretch([](Stretch& stretch) {
      if (stretch.order().host_waits(nullptr)) stretch.note_host_wait("cudaDeviceSynchronize");
    });
  }

  [[nodiscard]] std::filesystem::path folder() const {
    return scratch.path() / "1" / recording_name;
  }

  Report end() {
    session().end_program();
    return read_report(folder().parent_path()).value();
  }

  /// Ends the program, and reads what it left.
  Recording recording() {
    const Report report = end();
    EXPECT_EQ(report.state, Report::State::recorded) << report.message;
    return read_recording(load::parse_yaml(read_file(folder() / "mix.yaml")), folder()).recording;
  }

  RecordedMix load() {
    end();
    const std::filesystem::path path = folder() / "mix.yaml";
    RecordedMix mix;
    mix.file = load_mix_file(path, {nominal_h100()}, [&](const load::Node& root) {
      mix = load_recorded_mix(root, path, {nominal_h100()});
      return std::move(mix.file);
    });
    return mix;
  }

  static std::uint64_t word_in(const Init& init, std::size_t at = 0) {
    std::uint64_t word = 0;
    std::memcpy(&word, &init.data->at(at), sizeof word);
    return word;
  }

  test::ScratchFolder scratch;
  FakeGpu gpu;
  std::shared_ptr<ModuleCode> module = std::make_shared<ModuleCode>(paper_ptx);

 private:
  std::optional<Session> session_;
  std::map<std::string, std::shared_ptr<const KernelCode>> codes_;
  std::uintptr_t next_ = FakeGpu::base;
  std::uint64_t launches_ = 0;
};

}  // namespace fatkernel::record
