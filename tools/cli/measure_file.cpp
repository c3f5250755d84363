#include "tools/cli/measure_file.hpp"

#include <memory>
#include <utility>

namespace fatkernel::cli {

Mix lend_variables(const MixFile& file, const PtxProgram& program, DeviceCode& code) {
  Mix mix = file.mix;
  const Stream stream = make_stream();
  for (const Symbol& symbol : file.symbols) {
    const DeviceCode::Variable& variable =
        code.variables.emplace_back(symbol.home(program).module(), symbol.variable,
                                    symbol.is_managed, symbol.starts_with_address);
    const Modules::Variable memory =
        code.modules.variable(variable.module, variable.name, variable.is_managed);
    if (symbol.is_set) {
      const std::vector<std::byte> bytes = contents_of(symbol.contents, symbol.contents.init);
      queue_copy(bytes.data(), memory.address, bytes.size(), stream.get());
      check(cudaStreamSynchronize(stream.get()), "setting " + symbol.contents.name);
    }
    if (!symbol.buffer) continue;
    Buffer& buffer = mix.buffers[*symbol.buffer];
    buffer.borrowed = memory.address;
    if (symbol.is_set) continue;
    auto bytes = std::make_shared<std::vector<std::byte>>(buffer.bytes());
    download<std::byte>(static_cast<std::byte*>(memory.address), *bytes, stream.get());
    buffer.init = {.kind = Init::Kind::data, .data = std::move(bytes)};
  }
  return mix;
}

std::vector<Measurement> measure_file(const MixFile& file, const PtxProgram& program,
                                      std::span<const Strategy> strategies,
                                      const DeviceSpec& device, Settings settings) {
  settings.guard_bytes = 16 << 10;  // What a block of 1,024 threads writes in float4s.
  DeviceCode code(program);
  return compare(file.name, lend_variables(file, program, code), strategies, code, device,
                 settings);
}

}  // namespace fatkernel::cli
