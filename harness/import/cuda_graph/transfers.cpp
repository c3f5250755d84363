#include "harness/import/cuda_graph/transfers.hpp"

#include <algorithm>
#include <bit>
#include <span>

#include <fmt/core.h>

#include "harness/splice/rewriting.hpp"
#include "harness/support/arithmetic.hpp"

namespace fatkernel {
namespace {

// No kernel of a user's has a space in its name.
constexpr const char* memset_name = "small memset";
constexpr const char* copy_name = "small copy";

constexpr std::size_t most_units = 16384;
constexpr std::size_t most_threads = 256;

struct Arguments {
  std::uint64_t to;
  std::uint64_t source;  ///< An address, or else the pattern.
  std::uint32_t units;
  std::uint32_t unit_bytes;  ///< 1, 2, 4 or 16.
};

/// `fetch` sets the four values.
std::string print_kernel(std::string_view name, std::string_view fetch) {
  return fmt::format(R"(
.visible .entry {}(.param .u64 to, .param .u64 source, .param .u32 units, .param .u32 unit_bytes)
{{
  .reg .b32 %block, %threads, %index, %count, %width, %a, %b, %c, %d;
  .reg .b64 %to, %source;
  .reg .pred %done, %one, %two, %four, %sixteen;
  ld.param.u64 %to, [to];
  ld.param.u64 %source, [source];
  ld.param.u32 %count, [units];
  ld.param.u32 %width, [unit_bytes];
  mov.u32 %block, %ctaid.x;
  mov.u32 %threads, %ntid.x;
  mov.u32 %index, %tid.x;
  mad.lo.u32 %index, %block, %threads, %index;
  setp.eq.u32 %one, %width, 1;
  setp.eq.u32 %two, %width, 2;
  setp.eq.u32 %four, %width, 4;
  setp.eq.u32 %sixteen, %width, 16;
  setp.ge.u32 %done, %index, %count;
  @%done bra end;
  {{
  .reg .b64 %target, %origin;
  mad.wide.u32 %target, %index, %width, %to;
{}
  @%one st.global.u8 [%target], %a;
  @%two st.global.u16 [%target], %a;
  @%four st.global.u32 [%target], %a;
  @%sixteen st.global.v4.u32 [%target], {{%a, %b, %c, %d}};
  }}
end:
  ret;
}}
)",
                     name, fetch);
}

constexpr const char* spread_pattern = R"(  cvt.u32.u64 %a, %source;
  mov.b32 %b, %a;
  mov.b32 %c, %a;
  mov.b32 %d, %a;)";

constexpr const char* load_source = R"(  mad.wide.u32 %origin, %index, %width, %source;
  @%one ld.global.u8 %a, [%origin];
  @%two ld.global.u16 %a, [%origin];
  @%four ld.global.u32 %a, [%origin];
  @%sixteen ld.global.v4.u32 {%a, %b, %c, %d}, [%origin];)";

bool is_local(const AddressRange& range, const KnownMemory& memory) {
  const std::optional<KnownMemory::Area> area = memory.area_at(range.begin);
  return area && area->is_local;
}

/// `aligned` has the low bits of everything that a unit must divide.
std::optional<KernelLaunch> launch_of(const char* kernel, const AddressRange& to,
                                      std::uint64_t source, std::uintptr_t aligned) {
  std::size_t unit_bytes = std::size_t{1} << std::countr_zero(aligned | to.begin | to.end | 16);
  if (unit_bytes == 8) unit_bytes = 4;
  const std::size_t units = to.bytes() / unit_bytes;
  if (units == 0 || units > most_units) return std::nullopt;
  const Arguments arguments{to.begin, source, static_cast<std::uint32_t>(units),
                            static_cast<std::uint32_t>(unit_bytes)};
  const auto bytes = std::as_bytes(std::span(&arguments, 1));
  return KernelLaunch{
      .kernel = kernel,
      .grid = {static_cast<unsigned>(divide_up(units, most_threads))},
      .block = {static_cast<unsigned>(std::min(32 * divide_up(units, 32), most_threads))},
      .arguments = {bytes.begin(), bytes.end()}};
}

}  // namespace

void add_transfer_kernels(PtxKernels& kernels, const DeviceSpec& device) {
  const std::string text = ptx::print_header(fmt::format("sm_{}", device.compute_capability), 0) +
                           print_kernel("fatkernel_memset", spread_pattern) +
                           print_kernel("fatkernel_copy", load_source);
  kernels.places[memset_name] = {kernels.modules.size(), "fatkernel_memset"};
  kernels.places[copy_name] = {kernels.modules.size(), "fatkernel_copy"};
  kernels.modules.push_back(std::make_shared<const ptx::Module>(ptx::parse("transfers", text)));
}

std::optional<KernelLaunch> as_kernel(const Task::Work& work, const KnownMemory& memory) {
  if (const auto* memset = std::get_if<Memset>(&work)) {
    if (!memset->is_linear || !is_local(memset->to, memory)) return std::nullopt;
    return launch_of(memset_name, memset->to, memset->pattern, 0);
  }
  const auto* copy = std::get_if<Memcpy>(&work);
  if (copy == nullptr || !copy->is_linear || !copy->from || !copy->to ||
      copy->from->overlaps(*copy->to) || !is_local(*copy->from, memory) ||
      !is_local(*copy->to, memory)) {
    return std::nullopt;
  }
  return launch_of(copy_name, *copy->to, copy->from->begin, copy->from->begin);
}

}  // namespace fatkernel
