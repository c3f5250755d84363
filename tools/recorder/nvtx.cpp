// The program's NVTX ranges. NVTX loads this library as NVTX_INJECTION64_PATH says, which may be
// before CUDA starts, when CUPTI would not hear of a range.
#include <algorithm>
#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include "tools/recorder/recorder.hpp"

namespace fatkernel::recorder {
namespace {

/// A registered string's handle, and a started range's id, say only whether it has the wanted name.
constexpr std::uintptr_t other_name = 1, wanted_name = 2;

/// The stacks are never destroyed, since a program's own destructors may have ranges.
std::vector<bool>& pushed_in(nvtxDomainHandle_t domain) {
  static thread_local auto* const stacks = new std::map<nvtxDomainHandle_t, std::vector<bool>>();
  return (*stacks)[domain];
}

template <class Character>
bool is_wanted(const Character* name) {
  const Recorder* const recorder = Recorder::get();
  return recorder != nullptr && name != nullptr &&
         std::ranges::equal(std::basic_string_view(name), recorder->session.request().range);
}

bool is_wanted(const nvtxEventAttributes_t* event) {
  if (event == nullptr) return false;
  if (event->messageType == NVTX_MESSAGE_TYPE_ASCII) return is_wanted(event->message.ascii);
  if (event->messageType == NVTX_MESSAGE_TYPE_UNICODE) return is_wanted(event->message.unicode);
  return event->messageType == NVTX_MESSAGE_TYPE_REGISTERED &&
         reinterpret_cast<std::uintptr_t>(event->message.registered) == wanted_name;
}

void pass_on(bool is_the_range, void (record::Session::*change)()) {
  Recorder* const recorder = is_the_range ? Recorder::get() : nullptr;
  if (recorder != nullptr) recorder->locked([&] { (recorder->session.*change)(); });
}

template <class Name>
int push_in(nvtxDomainHandle_t domain, const Name* name) {
  std::vector<bool>& stack = pushed_in(domain);
  stack.push_back(is_wanted(name));
  pass_on(stack.back(), &record::Session::open_range);
  return NVTX_NO_PUSH_POP_TRACKING;  // As with no tool.
}

int pop_in(nvtxDomainHandle_t domain) {
  if (std::vector<bool>& stack = pushed_in(domain); !stack.empty()) {
    pass_on(stack.back(), &record::Session::close_range);
    stack.pop_back();
  }
  return NVTX_NO_PUSH_POP_TRACKING;
}

template <class Name>
nvtxRangeId_t start_in(nvtxDomainHandle_t /*domain*/, const Name* name) {
  pass_on(is_wanted(name), &record::Session::open_range);
  return is_wanted(name) ? wanted_name : other_name;
}

void end_in(nvtxDomainHandle_t /*domain*/, nvtxRangeId_t id) {
  pass_on(id == wanted_name, &record::Session::close_range);
}

template <class Character>
std::uintptr_t register_string(nvtxDomainHandle_t /*domain*/, const Character* name) {
  return is_wanted(name) ? wanted_name : other_name;
}

/// Each has a stack of ranges. Two modules may create the same one.
template <class Character>
std::size_t create_domain(const Character* name) {
  return std::hash<std::basic_string_view<Character>>()(name) | 1;
}

template <auto function, class... Arguments>
auto in_default_domain(Arguments... arguments) {
  return function(nullptr, arguments...);
}

}  // namespace
}  // namespace fatkernel::recorder

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t export_table) {
  using namespace fatkernel::recorder;
  using Event = nvtxEventAttributes_t;
  const auto* const callbacks =
      static_cast<const NvtxExportTableCallbacks*>(export_table(NVTX_ETID_CALLBACKS));
  if (callbacks == nullptr) return 0;
  const auto set = [&](NvtxCallbackModule module, unsigned id, auto function) {
    NvtxFunctionTable table = nullptr;
    unsigned size = 0;
    if (callbacks->GetModuleFunctionTable(module, &table, &size) != 0 && id < size)
      *table[id] = reinterpret_cast<NvtxFunctionPointer>(function);
  };
  constexpr NvtxCallbackModule core = NVTX_CB_MODULE_CORE, domains = NVTX_CB_MODULE_CORE2;
  set(core, NVTX_CBID_CORE_RangePushA, &in_default_domain<push_in<char>, const char*>);
  set(core, NVTX_CBID_CORE_RangePushW, &in_default_domain<push_in<wchar_t>, const wchar_t*>);
  set(core, NVTX_CBID_CORE_RangePushEx, &in_default_domain<push_in<Event>, const Event*>);
  set(core, NVTX_CBID_CORE_RangePop, &in_default_domain<pop_in>);
  set(core, NVTX_CBID_CORE_RangeStartA, &in_default_domain<start_in<char>, const char*>);
  set(core, NVTX_CBID_CORE_RangeStartW, &in_default_domain<start_in<wchar_t>, const wchar_t*>);
  set(core, NVTX_CBID_CORE_RangeStartEx, &in_default_domain<start_in<Event>, const Event*>);
  set(core, NVTX_CBID_CORE_RangeEnd, &in_default_domain<end_in, nvtxRangeId_t>);
  set(domains, NVTX_CBID_CORE2_DomainRangePushEx, &push_in<Event>);
  set(domains, NVTX_CBID_CORE2_DomainRangePop, &pop_in);
  set(domains, NVTX_CBID_CORE2_DomainRangeStartEx, &start_in<Event>);
  set(domains, NVTX_CBID_CORE2_DomainRangeEnd, &end_in);
  set(domains, NVTX_CBID_CORE2_DomainRegisterStringA, &register_string<char>);
  set(domains, NVTX_CBID_CORE2_DomainRegisterStringW, &register_string<wchar_t>);
  set(domains, NVTX_CBID_CORE2_DomainCreateA, &create_domain<char>);
  set(domains, NVTX_CBID_CORE2_DomainCreateW, &create_domain<wchar_t>);
  return 1;
}
