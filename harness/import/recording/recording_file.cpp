#include "harness/import/recording/recording_file.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <fstream>
#include <limits>
#include <map>
#include <string_view>
#include <system_error>

#include "harness/import/mix_file/line_error.hpp"
#include "harness/record/images.hpp"
#include "harness/store/files.hpp"
#include "harness/support/text.hpp"
#include "harness/support/vectors.hpp"

namespace fatkernel::record {
namespace {

namespace fs = std::filesystem;
using load::fail;
using load::in_quotes;
using load::Node;

constexpr std::size_t max_buffer_bytes = std::size_t{1} << 40;
constexpr std::size_t max_parameter_bytes = 32764;

template <class Number>
Number number_in(const Node& node, Number low, Number high) {
  const std::string& text = node.scalar();
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !(value >= low && value <= high))
    fail(node.line, "{}: {} is not a number from {} to {}", node.key, in_quotes(text), low, high);
  return value;
}

std::size_t count_in(const Node& node, std::size_t most) {
  return number_in<std::size_t>(node, 0, most);
}

/// One of `count` things.
std::size_t index_in(const Node& node, std::size_t count) {
  if (count == 0) fail(node.line, "{}: there is nothing for it to name", node.key);
  return count_in(node, count - 1);
}

bool flag_in(const Node& node) { return node && node.choice({"false", "true"}) == 1; }

Extent extent_in(const Node& node) {
  const std::span<const Node> items = node.items();
  if (items.size() > 3) fail(node.line, "{} has over three dimensions", node.key);
  const auto side = [&](std::size_t i) {
    return i < items.size() ? number_in(items[i], 1U, i == 0 ? 0x7fffffffU : 65535U) : 1U;
  };
  return {side(0), side(1), side(2)};
}

class Reader {
 public:
  explicit Reader(const fs::path& folder) : folder_(folder) {}

  RecordingFile read(const Node& root) && {
    root.allow_only({"version", "recording", "modules", "kernels", "buffers", "tasks"},
                    "a recording");
    read_origin(root["recording"]);
    for (const Node& module : root["modules"].items()) read_module(module);
    for (const Node& kernel : root["kernels"].fields()) read_kernel(kernel);
    for (const Node& buffer : root["buffers"].fields()) declare_buffer(buffer);
    for (BufferId id = 0; const Node& buffer : root["buffers"].fields())
      read_buffer(buffer, recording_.memory[id++]);
    const Node& tasks = root.required("tasks", "a recording");
    if (tasks.items().empty() || tasks.items().size() > max_tasks)
      fail(tasks.line, "a recording has from 1 to {} tasks", max_tasks);
    arguments_ = load::at_line(tasks.line, [&] { return read_file(folder_ / "arguments.bin"); });
    for (const Node& task : tasks.items()) read_task(task);
    return {std::move(recording_), std::move(module_paths_)};
  }

 private:
  void read_origin(const Node& node) {
    const char* const owner = "\"recording\"";
    node.allow_only({"program", "stretch", "gpu", "compute_capability", "graph"}, owner);
    recording_.program = node.required("program", owner).scalar();
    recording_.stretch = node.required("stretch", owner).scalar();
    recording_.gpu = node.required("gpu", owner).scalar();
    recording_.compute_capability = number_in(node.required("compute_capability", owner), 10, 999);
    recording_.is_graph = flag_in(node["graph"]);
  }

  void read_module(const Node& node) {
    const fs::path& path = module_paths_.emplace_back(folder_ / node.scalar());
    const std::string& image =
        recording_.modules.emplace_back(load::at_line(node.line, [&] { return read_file(path); }));
    if (path.extension().string() != fmt::format(".{}", extension_of(image)) || !is_whole(image))
      fail(node.line, "{} is damaged or cut short; record the program again", path.string());
  }

  void read_kernel(const Node& node) {
    load::require_printable(node.key, node.line);
    const std::string owner = "kernel " + in_quotes(node.key);
    node.allow_only({"module", "entry", "ptx_architecture", "binary_architecture",
                     "parameter_offsets", "parameter_bytes"},
                    owner);
    const std::size_t bytes =
        count_in(node.required("parameter_bytes", owner), max_parameter_bytes);
    kernels_[node.key] = recording_.kernels.size();
    recording_.kernels.push_back(
        {node.key, index_in(node.required("module", owner), recording_.modules.size()),
         node.required("entry", owner).scalar(),
         number_in(node.required("ptx_architecture", owner), 0, 999),
         number_in(node.required("binary_architecture", owner), 0, 999),
         to_vector(node["parameter_offsets"].items(),
                   [&](const Node& offset) { return index_in(offset, bytes); }),
         bytes});
  }

  void declare_buffer(const Node& node) {
    load::require_printable(node.key, node.line);
    const std::string owner = "buffer " + in_quotes(node.key);
    node.allow_only(
        {"size", "memory", "module", "symbol", "managed", "follows", "continues", "compare_as",
         "rtol", "atol", "init", "init_pointers", "expect", "expect_pointers"},
        owner);
    buffers_[node.key] = recording_.memory.size();
    Buffer& buffer = recording_.memory.emplace_back().buffer;
    buffer = {.name = node.key,
              .size = count_in(node.required("size", owner), max_buffer_bytes),
              .type = ElementType::u8};
    if (const Node& space = node["memory"])
      buffer.space = static_cast<Space>(space.choice({"device", "pinned", "mapped", "pageable"}));
  }

  void read_buffer(const Node& node, Memory& memory) {
    Buffer& buffer = memory.buffer;
    if (const Node& module = node["module"]) {
      memory.module = index_in(module, recording_.modules.size());
      memory.variable = node.required("symbol", "a module's variable").scalar();
      std::ignore = node.required("init", "a module's variable");
    }
    memory.is_managed = flag_in(node["managed"]);
    memory.continues = static_cast<bool>(node["continues"]);
    if (const Node& before = node[memory.continues ? "continues" : "follows"]) {
      memory.follows = buffer_named(before);
      if (recording_.memory[*memory.follows].buffer.space != buffer.space)
        fail(before.line, "a buffer can follow only one in the same kind of memory");
    }
    if (const Node& type = node["compare_as"]) {
      buffer.compared_as = element_type_named(type.scalar());
      std::ignore = type.choice({"f16", "bf16", "f32", "f64"});
      if (buffer.size % size_of(buffer.compared_as.value_or(buffer.type)) != 0)
        fail(type.line, "{} bytes are no whole number of {} elements", buffer.size, type.text);
    }
    for (const auto& [key, tolerance] :
         {std::pair("rtol", &buffer.tolerance.rtol), std::pair("atol", &buffer.tolerance.atol)}) {
      if (!node[key]) continue;
      if (!buffer.compared_as) fail(node.line, "{} needs \"compare_as\", such as f32", key);
      *tolerance = number_in(node[key], 0.0, std::numeric_limits<double>::max());
    }
    if (node["init"]) buffer.init = read_contents(node["init"], node["init_pointers"], buffer.size);
    if (const Node& expect = node["expect"]) {
      const bool is_unchanged = expect.text == node["init"].text &&
                                node["expect_pointers"].text == node["init_pointers"].text;
      buffer.expect =
          is_unchanged ? buffer.init : read_contents(expect, node["expect_pointers"], buffer.size);
    }
  }

  /// `bytes` is what its size must be, or with `is_unit`, a multiple of.
  [[nodiscard]] Bytes read_data(const Node& node, std::size_t bytes, bool is_unit) const {
    const fs::path path = folder_ / node.scalar();
    std::error_code error;
    const std::size_t size = fs::file_size(path, error);
    if (error) fail(node.line, "cannot read {}: {}", path.string(), error.message());
    if (is_unit ? size % bytes != 0 : size != bytes) {
      fail(node.line, "{} has {}, and should have {}{}", path.string(), counted(size, "byte"),
           is_unit ? "a multiple of " : "", bytes);
    }
    Bytes data(size);
    if (!std::ifstream(path, std::ios::binary)
             .read(reinterpret_cast<char*>(data.data()), static_cast<std::streamsize>(size))) {
      fail(node.line, "cannot read {}: {}", path.string(), std::generic_category().message(errno));
    }
    return data;
  }

  [[nodiscard]] Init read_contents(const Node& data, const Node& pointers, std::size_t size) const {
    Init init{Init::Kind::data, 0, std::make_shared<const Bytes>(read_data(data, size, false))};
    if (!pointers) return init;
    const Bytes table = read_data(pointers, sizeof(StoredPointer), true);
    init.pointers.resize(table.size() / sizeof(StoredPointer));
    std::ranges::copy(table, reinterpret_cast<std::byte*>(init.pointers.data()));
    for (const StoredPointer& pointer : init.pointers) check(pointer, size, pointers.line);
    return init;
  }

  void check(const StoredPointer& pointer, std::size_t holder_bytes, std::size_t line) const {
    const auto& [at, target] = pointer;
    if (holder_bytes < sizeof(void*) || at > holder_bytes - sizeof(void*) ||
        at % sizeof(void*) != 0)
      fail(line, "no pointer can stand at byte {} of {}", at, holder_bytes);
    if (target.buffer >= recording_.memory.size() ||
        target.offset_bytes > recording_.memory[target.buffer].buffer.size) {
      fail(line, "the pointer at byte {} points outside the buffers", at);
    }
    if (recording_.memory[target.buffer].buffer.space == Space::pageable)
      fail(line, "the pointer at byte {} points to pageable memory", at);
  }

  static std::size_t find(const std::map<std::string, std::size_t>& known, const Node& name,
                          const char* kind) {
    const auto found = known.find(name.scalar());
    if (found == known.end()) fail(name.line, "there is no {} {}", kind, in_quotes(name.text));
    return found->second;
  }
  [[nodiscard]] BufferId buffer_named(const Node& name) const {
    return find(buffers_, name, "buffer");
  }

  [[nodiscard]] Address read_place(const Node& node, std::size_t bytes) const {
    node.allow_only({"buffer", "offset"}, "a place");
    const BufferId id = buffer_named(node.required("buffer", "a place"));
    const Address address{id, count_in(node.required("offset", "a place"), max_buffer_bytes)};
    // It may run on into the buffers that continue this one.
    std::size_t room = 0;
    std::optional<BufferId> next = id;
    for (std::size_t parts = 0; next && parts < recording_.memory.size(); ++parts) {
      room += recording_.memory[*next].buffer.size;
      if (address.offset_bytes + bytes <= room) return address;
      const auto later = std::ranges::find_if(recording_.memory, [&](const Memory& one) {
        return one.continues && one.follows == next;
      });
      next = later != recording_.memory.end() ? std::optional(later - recording_.memory.begin())
                                              : std::nullopt;
    }
    fail(node.line, "{} bytes from byte {} do not fit in buffer {}", bytes, address.offset_bytes,
         in_quotes(node["buffer"].text));
  }

  [[nodiscard]] LaunchTask read_launch(const Node& node) const {
    const char* const owner = "a launch";
    LaunchTask launch{
        find(kernels_, node["kernel"], "kernel"),
        {extent_in(node.required("grid", owner)), extent_in(node.required("block", owner))}};
    LaunchShape& shape = launch.shape;
    if (shape.block.volume() > 1024) fail(node.line, "a block has at most 1024 threads");
    if (node["shared"]) shape.shared_bytes = count_in(node["shared"], 1 << 20);
    shape.cluster = extent_in(node["cluster"]);
    shape.cooperative = flag_in(node["cooperative"]);
    if (node["priority"]) shape.priority = number_in(node["priority"], -100, 100);
    if (node["carve_out"]) shape.carve_out_pct = number_in(node["carve_out"], 0, 100);
    const std::size_t bytes = recording_.kernels[launch.kernel].parameter_bytes;
    const std::size_t at = count_in(node.required("args_at", owner), max_buffer_bytes);
    if (at + bytes > arguments_.size())
      fail(node.line, "arguments.bin ends before its arguments do");
    const std::span own = std::as_bytes(std::span(arguments_)).subspan(at, bytes);
    launch.arguments.assign(own.begin(), own.end());
    for (const Node& pointer : node["pointers"].items()) {
      const std::span<const Node> parts = pointer.items();
      if (parts.size() != 3) fail(pointer.line, "a pointer is [byte, buffer, offset]");
      launch.pointers.push_back({count_in(parts[0], max_parameter_bytes),
                                 {buffer_named(parts[1]), count_in(parts[2], max_buffer_bytes)}});
      check(launch.pointers.back(), bytes, pointer.line);
    }
    return launch;
  }

  [[nodiscard]] FillTask read_fill(const Node& node) const {
    const std::size_t bytes = count_in(node["fill"], max_buffer_bytes);
    const std::size_t width = std::size_t{1}
                              << node.required("width", "a fill").choice({"1", "2", "4"});
    const Address to = read_place(node.required("to", "a fill"), bytes);
    if (bytes % width != 0) fail(node.line, "a fill's size must be a multiple of its width");
    return {to, bytes, width, number_in(node.required("value", "a fill"), 0U, ~0U)};
  }

  void read_task(const Node& node) {
    std::vector<std::string> keys = {"stream", "after", "programmatic", "host_wait", "blocks"};
    const auto allow = [&](std::initializer_list<const char*> more, const char* owner) {
      keys.insert(keys.end(), more.begin(), more.end());
      node.allow_only(keys, owner);
    };
    RecordedTask task{.line = node.line};
    if (node["copy"]) {
      allow({"copy", "from", "to"}, "a copy");
      const std::size_t bytes = count_in(node["copy"], max_buffer_bytes);
      task.work = CopyTask{read_place(node.required("from", "a copy"), bytes),
                           read_place(node.required("to", "a copy"), bytes), bytes};
    } else if (node["fill"]) {
      allow({"fill", "to", "value", "width"}, "a fill");
      task.work = read_fill(node);
    } else {
      allow({"kernel", "grid", "block", "shared", "cluster", "cooperative", "priority", "carve_out",
             "args_at", "pointers"},
            "a launch");
      std::ignore = node.required("kernel", "a task that is no copy or fill");
      task.work = read_launch(node);
    }
    task.stream = count_in(node.required("stream", "a task"), max_tasks);
    const auto earlier = [&](const Node& one) { return index_in(one, recording_.tasks.size()); };
    task.after = to_vector(node["after"].items(), earlier);
    task.programmatic = to_vector(node["programmatic"].items(), earlier);
    sort_unique(task.after);
    for (const TaskId id : task.programmatic) {
      if (task.work.index() != 0 || recording_.tasks[id].work.index() != 0 ||
          !std::ranges::binary_search(task.after, id)) {
        fail(node.line, R"("programmatic" may name only launches in a launch's "after")");
      }
    }
    if (node["host_wait"]) task.host_wait = node["host_wait"].scalar();
    task.blocks = flag_in(node["blocks"]);
    recording_.tasks.push_back(std::move(task));
  }

  const fs::path& folder_;
  Recording recording_;
  std::vector<fs::path> module_paths_;
  std::map<std::string, std::size_t> kernels_, buffers_;
  std::string arguments_;
};

}  // namespace

RecordingFile read_recording(const Node& root, const fs::path& folder) {
  return Reader(folder).read(root);
}

}  // namespace fatkernel::record
