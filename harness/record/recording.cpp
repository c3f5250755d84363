#include "harness/record/recording.hpp"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <span>
#include <system_error>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "harness/model/errors.hpp"
#include "harness/record/images.hpp"

namespace fatkernel::record {
namespace {

namespace fs = std::filesystem;

/// fmt's escapes are YAML's too.
std::string yaml_string(const std::string& text) { return fmt::format("{:?}", text); }

std::string yaml_extent(Extent extent) {
  if (extent.y == 1 && extent.z == 1) return fmt::format("{}", extent.x);
  return fmt::format("[{}, {}, {}]", extent.x, extent.y, extent.z);
}

class Writer {
 public:
  Writer(const fs::path& folder, const Recording& recording)
      : folder_(folder), recording_(recording) {}

  void write() {
    constexpr std::size_t max_text_mib = 16;  // As for any mix file.
    for (const char* part : {"", "code", "memory"}) {
      if (mkdir((folder_ / part).c_str(), S_IRWXU) != 0) fail_to_write(errno);
    }
    std::string text = fmt::format(
        "{} This folder holds the program's code and data.\nversion: 2\nrecording:\n"
        "  program: {}\n  stretch: {}\n  gpu: {}\n  compute_capability: {}\n  graph: "
        "{}\nmodules:\n",
        marker, yaml_string(recording_.program), yaml_string(recording_.stretch),
        yaml_string(recording_.gpu), recording_.compute_capability, recording_.is_graph);
    for (std::size_t i = 0; const std::string& image : recording_.modules) {
      const std::string name = fmt::format("code/{}.{}", i++, extension_of(image));
      put(name, std::span(image));
      text += fmt::format("  - {}\n", name);
    }
    text += "kernels:\n";
    for (const Kernel& kernel : recording_.kernels) {
      text += fmt::format(
          "  {}: {{module: {}, entry: {}, ptx_architecture: {}, binary_architecture: {}, "
          "parameter_offsets: [{}], parameter_bytes: {}}}\n",
          yaml_string(kernel.name), kernel.module, yaml_string(kernel.entry),
          kernel.ptx_architecture, kernel.binary_architecture,
          fmt::join(kernel.parameter_offsets, ", "), kernel.parameter_bytes);
    }
    text += "buffers:\n";
    for (BufferId id = 0; id < recording_.memory.size(); ++id) text += buffer_line(id);
    text += "tasks:\n";
    for (const RecordedTask& task : recording_.tasks) text += task_line(task);
    if (text.size() > max_text_mib << 20) {
      throw InputError(
          fmt::format("its mix file would be over {} MiB; choose a shorter stretch", max_text_mib));
    }
    put("arguments.bin", std::span(arguments_));
    put("mix.yaml", std::span(text));
  }

 private:
  [[noreturn]] static void fail_to_write(int error) {
    throw InputError("the recording cannot be written: " + std::generic_category().message(error));
  }

  template <class Element>
  void put(const std::string& name, std::span<Element> contents) const {
    std::span bytes = std::as_bytes(contents);
    // Past that limit, the program would be ended by a signal.
    if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes.size() > limit.rlim_cur)
      fail_to_write(EFBIG);
    const int file =
        open((folder_ / name).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0) fail_to_write(errno);
    int error = 0;
    while (!bytes.empty() && error == 0) {
      const ssize_t count = ::write(file, bytes.data(), bytes.size());
      if (count < 0 && errno != EINTR) error = errno;
      if (count > 0) bytes = bytes.subspan(count);
    }
    if (close(file) != 0 && error == 0) error = errno;
    if (error != 0) fail_to_write(error);
  }

  [[nodiscard]] std::string name_of_buffer(BufferId id) const {
    return yaml_string(recording_.memory[id].buffer.name);
  }

  [[nodiscard]] std::string place(const Address& address) const {
    return fmt::format("{{buffer: {}, offset: {}}}", name_of_buffer(address.buffer),
                       address.offset_bytes);
  }

  /// The files are written for `stem`, and may serve `key` too.
  [[nodiscard]] std::string contents_keys(BufferId id, const char* key, const char* stem,
                                          const Init& init) const {
    const bool is_new = std::string_view(key) == stem;
    const std::string data = fmt::format("memory/{}.{}.bin", id, stem);
    if (is_new) put(data, std::span(*init.data));
    std::string text = fmt::format(", {}: {}", key, data);
    if (init.pointers.empty()) return text;
    const std::string pointers = fmt::format("memory/{}.{}.pointers", id, stem);
    static_assert(sizeof(StoredPointer) == 3 * sizeof(std::uint64_t));
    if (is_new) put(pointers, std::span(init.pointers));
    return fmt::format("{}, {}_pointers: {}", text, key, pointers);
  }

  [[nodiscard]] std::string buffer_line(BufferId id) const {
    constexpr const char* spaces[] = {"device", "pinned", "mapped", "pageable"};
    const Memory& memory = recording_.memory[id];
    const Buffer& buffer = memory.buffer;
    std::string text = fmt::format("  {}: {{size: {}", name_of_buffer(id), buffer.size);
    if (buffer.space != Space::device)
      text += fmt::format(", memory: {}", spaces[static_cast<int>(buffer.space)]);
    if (memory.module)
      text += fmt::format(", module: {}, symbol: {}", *memory.module, yaml_string(memory.variable));
    if (memory.is_managed) text += ", managed: true";
    if (memory.follows) {
      text += fmt::format(", {}: {}", memory.continues ? "continues" : "follows",
                          name_of_buffer(*memory.follows));
    }
    if (buffer.compared_as) text += fmt::format(", compare_as: {}", name_of(*buffer.compared_as));
    if (buffer.init.data) text += contents_keys(id, "init", "init", buffer.init);
    if (buffer.expect) {
      const bool is_unchanged = buffer.expect->data == buffer.init.data;
      text += contents_keys(id, "expect", is_unchanged ? "init" : "expect", *buffer.expect);
    }
    return text + "}\n";
  }

  std::string launch_keys(const LaunchTask& launch) {
    const LaunchShape& shape = launch.shape;
    std::string text = fmt::format("kernel: {}, grid: {}, block: {}",
                                   yaml_string(recording_.kernels[launch.kernel].name),
                                   yaml_extent(shape.grid), yaml_extent(shape.block));
    if (shape.shared_bytes > 0) text += fmt::format(", shared: {}", shape.shared_bytes);
    if (shape.cluster.volume() > 1) text += ", cluster: " + yaml_extent(shape.cluster);
    if (shape.cooperative) text += ", cooperative: true";
    if (shape.priority != 0) text += fmt::format(", priority: {}", shape.priority);
    if (shape.carve_out_pct >= 0) text += fmt::format(", carve_out: {}", shape.carve_out_pct);
    text += fmt::format(", args_at: {}", arguments_.size());
    arguments_.insert(arguments_.end(), launch.arguments.begin(), launch.arguments.end());
    std::vector<std::string> pointers;
    pointers.reserve(launch.pointers.size());
    for (const auto& [at, target] : launch.pointers) {
      pointers.push_back(
          fmt::format("[{}, {}, {}]", at, name_of_buffer(target.buffer), target.offset_bytes));
    }
    return fmt::format("{}, pointers: [{}]", text, fmt::join(pointers, ", "));
  }

  std::string task_line(const RecordedTask& task) {
    std::string text = "  - {";
    if (const auto* launch = std::get_if<LaunchTask>(&task.work)) {
      text += launch_keys(*launch);
    } else if (const auto* copy = std::get_if<CopyTask>(&task.work)) {
      text += fmt::format("copy: {}, from: {}, to: {}", copy->bytes, place(copy->from),
                          place(copy->to));
    } else {
      const auto& fill = std::get<FillTask>(task.work);
      text += fmt::format("fill: {}, to: {}, value: {}, width: {}", fill.bytes, place(fill.to),
                          fill.bits, fill.width);
    }
    text += fmt::format(", stream: {}, after: [{}]", task.stream, fmt::join(task.after, ", "));
    if (!task.programmatic.empty())
      text += fmt::format(", programmatic: [{}]", fmt::join(task.programmatic, ", "));
    if (!task.host_wait.empty()) {
      text += fmt::format(", host_wait: {}, blocks: {}", yaml_string(task.host_wait), task.blocks);
    }
    return text + "}\n";
  }

  const fs::path& folder_;
  const Recording& recording_;
  Bytes arguments_;
};

/// Whether a float with these bits of exponent is zero, or within 2^40 of 1 either way.
bool is_ordinary(std::uint32_t high_word, int exponent_bits) {
  const int exponent = static_cast<int>((high_word << 1) >> (32 - exponent_bits));
  return high_word << 1 == 0 || std::abs(exponent - (1 << (exponent_bits - 1))) <= 40;
}

}  // namespace

void write_recording(const fs::path& folder, const Recording& recording) {
  Writer(folder, recording).write();
}

/// A double's low word looks like an ordinary float a third of the time.
std::optional<ElementType> guess_float_type(const Bytes& bytes) {
  constexpr std::size_t most_samples = 65536;
  if (bytes.size() % sizeof(float) != 0) return std::nullopt;
  const std::size_t step = 8 * (((bytes.size() / 8 / most_samples) + 1) | 1);
  std::size_t samples = 0, floats = 0, doubles = 0;
  for (std::size_t at = 0; at < bytes.size(); at += step) {
    std::uint32_t words[2] = {};
    std::memcpy(words, &bytes[at], std::min(sizeof words, bytes.size() - at));
    if ((words[0] | words[1]) == 0) continue;
    ++samples;
    floats += is_ordinary(words[0], 8) && is_ordinary(words[1], 8) ? 1 : 0;
    doubles += words[1] != 0 && is_ordinary(words[1], 11) ? 1 : 0;
  }
  if (samples == 0) return std::nullopt;
  if (bytes.size() % 8 == 0 && 10 * doubles >= 9 * samples && 2 * floats < samples)
    return ElementType::f64;
  return 2 * floats >= samples ? std::optional(ElementType::f32) : std::nullopt;
}

}  // namespace fatkernel::record
