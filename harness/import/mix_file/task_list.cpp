#include "harness/import/mix_file/task_list.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <ranges>
#include <utility>

#include "harness/import/mix_file/line_error.hpp"
#include "harness/support/arithmetic.hpp"
#include "harness/support/text.hpp"
#include "harness/support/vectors.hpp"

namespace fatkernel::load {
namespace {

BufferId find_buffer(const Node& name, const Scope& scope) {
  const auto found = scope.buffers.find(name.scalar());
  if (found == scope.buffers.end()) {
    fail(name.line, "unknown buffer {}{}", in_quotes(name.text),
         did_you_mean(name.text, scope.buffer_names()));
  }
  return found->second;
}

/// Takes `buffer`, `offset` and `size` from a map that may have other keys.
Slice read_slice_keys(const Node& map, const Scope& scope) {
  Slice slice{find_buffer(map.required("buffer", "a range"), scope), map.line};
  if (const Node& offset = map["offset"]) slice.offset.emplace(offset.scalar(), offset.line, scope);
  if (const Node& size = map["size"]) slice.size.emplace(size.scalar(), size.line, scope);
  return slice;
}

Slice read_slice(const Node& node, const Scope& scope) {
  if (node.kind != Node::Kind::map) return {find_buffer(node, scope), node.line};
  node.allow_only({"buffer", "offset", "size"}, "a range");
  return read_slice_keys(node, scope);
}

constexpr std::size_t max_parameter_bytes = 32764;  // CUDA's.

void require_passable(std::size_t bytes, std::size_t line) {
  if (bytes <= max_parameter_bytes) return;
  fail(line, "a kernel's arguments may take {} bytes, but this one takes {}", max_parameter_bytes,
       bytes);
}

Argument pointer_argument(std::size_t line, std::vector<Argument::Pointer> pointers) {
  return {Argument::Kind::pointer, line, sizeof(void*), alignof(void*), std::move(pointers)};
}

Argument number_argument(const Node& node, const Scope& scope, std::optional<ElementType> type) {
  Argument argument{Argument::Kind::number, node.line};
  if (type) argument.bytes = argument.alignment = size_of(*type);
  argument.values.push_back({Number(node, scope), type});
  return argument;
}

Argument read_word(const Node& node, const Scope& scope) {
  if (scope.buffers.contains(node.text)) {
    if (Number::try_read(node, scope)) {
      fail(node.line, "{} is both a buffer and a number here; rename one of them",
           in_quotes(node.text));
    }
    return pointer_argument(node.line, {{read_slice(node, scope)}});
  }
  if (is_identifier(node.text) && !Number::try_read(node, scope)) {
    std::vector<std::string> known = scope.buffer_names();
    std::ranges::move(scope.number_names(), std::back_inserter(known));
    known.insert(known.end(), {"null", "true", "false"});
    fail(node.line, "unknown buffer or param {}{}", in_quotes(node.text),
         did_you_mean(node.text, known));
  }
  return number_argument(node, scope, std::nullopt);
}

Argument read_argument(const Node& node, const Scope& scope);

Argument read_member(const Node& node, const Scope& scope) {
  Argument member = read_argument(node, scope);
  if (member.kind != Argument::Kind::number || member.values[0].type) return member;
  if (!member.values[0].number.is_boolean()) {
    fail(node.line, "a number in a struct must state its type, as in {{i32: {0}}} or {{f32: {0}}}",
         node.text);
  }
  return number_argument(node, scope, ElementType::u8);
}

Argument read_struct(const Node& members, const Scope& scope) {
  Argument whole{Argument::Kind::aggregate, members.line};
  std::size_t index = 0;
  for (const Node& node : members.items()) {
    Argument member = read_member(node, scope);
    const std::size_t offset = divide_up(whole.bytes, member.alignment) * member.alignment;
    for (Argument::Pointer& pointer : member.pointers) {
      pointer.offset += offset;
      whole.pointers.push_back(std::move(pointer));
    }
    for (Argument::Value& value : member.values) {
      value.offset += offset;
      value.place = fmt::format("_{}{}", index, value.place);
      whole.values.push_back(std::move(value));
    }
    whole.bytes = offset + member.bytes;
    whole.alignment = std::max(whole.alignment, member.alignment);
    require_passable(whole.bytes, node.line);
    ++index;
  }
  // In C++ an empty struct takes one byte.
  whole.bytes = std::max<std::size_t>(divide_up(whole.bytes, whole.alignment), 1) * whole.alignment;
  return whole;
}

Argument read_zeros(const Node& node, const Scope& scope) {
  const Expression bytes(node.scalar(), node.line, scope);
  if (!bytes.inputs(Wanted::integer).variables.empty()) {
    fail(node.line, "\"zeros\" cannot differ from repeat to repeat");
  }
  require_passable(bytes.count("\"zeros\""), node.line);
  return {Argument::Kind::aggregate, node.line, bytes.count("\"zeros\"")};
}

Argument read_argument(const Node& node, const Scope& scope) {
  if (!node) return pointer_argument(node.line, {});
  if (node.kind == Node::Kind::scalar) return read_word(node, scope);
  if (node.kind == Node::Kind::list) {
    fail(node.line, "an argument cannot be a list; a struct or a vector is {{struct: [...]}}");
  }
  if (node["buffer"] || node["offset"] || node["size"]) {
    return pointer_argument(node.line, {{read_slice(node, scope)}});
  }
  std::vector<std::string> keys = {"buffer", "struct", "zeros"};
  keys.insert(keys.end(), std::begin(element_type_names), std::end(element_type_names));
  node.allow_only(keys, "an argument");
  if (node.children.size() != 1) {
    fail(node.line, "an argument has one key, as in {{f32: 2}}, but this has {}",
         node.children.size());
  }
  const Node& field = node.children[0];
  if (field.key == "struct") return read_struct(field, scope);
  if (field.key == "zeros") return read_zeros(field, scope);
  return number_argument(field, scope, element_type_named(field.key));
}

constexpr std::size_t max_repeat_variables = 16;

/// Whether a comma stands outside all parentheses.
bool is_sequence(std::string_view text) {
  int depth = 0;
  for (const char c : text) {
    if (c == '(') ++depth;
    if (c == ')' && --depth < 0) return false;
    if (c == ',' && depth == 0) return true;
  }
  return false;
}

/// Refuses `8, 2` and `(8, 2)`.
void require_brackets(const Node& node) {
  std::string_view sides = node.text;
  if (!is_sequence(sides) && sides.starts_with('(') && sides.ends_with(')')) {
    sides = sides.substr(1, sides.size() - 2);
  }
  if (is_sequence(sides))
    fail(node.line, "a {} of several dimensions is a list: [{}]", node.key, sides);
}

std::vector<Expression> read_extent(const Node& node, const Scope& scope) {
  require_brackets(node);
  const std::span<const Node> items = node.items();
  if (items.empty() || items.size() > 3) {
    fail(node.line, "a {} has 1 to 3 dimensions, but this has {}", node.key, items.size());
  }
  std::vector<Expression> extent;
  for (const Node& item : items) extent.emplace_back(item.scalar(), item.line, scope);
  return extent;
}

KernelCall read_kernel_call(const Node& task, const Scope& scope,
                            std::span<const std::string> sources) {
  const Node& kernel = task["kernel"];
  require_printable(kernel.scalar(), kernel.line);
  KernelCall call{kernel.text, kernel.line};
  if (const Node& source = task["source"]) call.source = find_source(source, sources);
  call.grid = read_extent(task.required("grid", "a kernel's task"), scope);
  call.block = read_extent(task.required("block", "a kernel's task"), scope);
  if (const Node& shared = task["shared"]) call.shared.emplace(shared.scalar(), shared.line, scope);
  const Node& arguments = task["args"];
  call.arguments_line = arguments ? arguments.line : kernel.line;
  for (const Node& item : arguments.items()) call.arguments.push_back(read_argument(item, scope));
  for (const Node& item : task["reads"].items()) call.reads.push_back(read_slice(item, scope));
  if (sources.empty()) fail(kernel.line, "there is a kernel, but the file lists no \"sources\"");
  return call;
}

CopyCall read_copy(const Node& copy, const Scope& scope) {
  copy.allow_only({"from", "to"}, "a copy");
  return {read_slice(copy.required("from", "a copy"), scope),
          read_slice(copy.required("to", "a copy"), scope)};
}

/// The range is either the value of `buffer`, or stands beside it.
FillCall read_fill(const Node& fill, const Scope& scope) {
  const bool is_nested = fill["buffer"].kind == Node::Kind::map;
  std::vector<std::string> keys = {"buffer", "value"};
  if (!is_nested) keys.insert(keys.end(), {"offset", "size"});
  fill.allow_only(keys, "a fill");
  return {is_nested ? read_slice(fill["buffer"], scope) : read_slice_keys(fill, scope),
          Number(fill.required("value", "a fill"), scope)};
}

/// Checks an entry's keys, and returns the value of the one that says what it is.
const Node& defining_field(const Node& node) {
  node.allow_only({"name", "repeat", "after", "kernel", "copy", "fill", "tasks", "source", "grid",
                   "block", "shared", "args", "reads"},
                  "a task");
  for (const char* const key : {"kernel", "copy", "fill", "tasks"}) {
    const Node& field = node[key];
    if (!field) continue;
    for (const Node& other : node.fields()) {
      const std::string& its = other.key;
      const bool is_common = its == key || its == "name" || its == "repeat" || its == "after";
      const bool is_kind = its == "copy" || its == "fill" || its == "tasks";
      if (!is_common && (is_kind || field.key != "kernel")) {
        fail(other.line, R"("{}" cannot stand beside "{}" in one task)", its, key);
      }
    }
    return field;
  }
  fail(node.line, R"(a task needs "kernel", "copy", "fill" or "tasks" of its own)");
}

class TaskListReader {
 public:
  TaskListReader(Scope& scope, std::span<const std::string> sources)
      : scope_(scope), sources_(sources) {}

  TaskList read(const Node& tasks) {
    Outline outline{tasks.line};
    for (const Node& item : tasks.items()) outline.members.push_back(read_item(item));
    for (const Wait& wait : waits_) resolve(wait);
    for (TaskEntry& entry : entries_) sort_unique(entry.after);
    return {std::move(entries_), std::move(outline)};
  }

 private:
  /// The entries that an item is or holds.
  struct Span {
    std::size_t begin = 0, end = 0;
  };
  struct Wait {
    const Node* name;
    Span waiters;
  };

  Outline read_item(const Node& node) {
    const Node& field = defining_field(node);
    Outline outline{node.line, read_loops(node["repeat"])};
    std::string name = read_stated_name(node["name"]);
    const std::size_t begin = entries_.size();
    if (field.key == "tasks") {
      for (const Node& item : field.items()) outline.members.push_back(read_item(item));
    } else {
      if (name.empty()) name = field.key == "kernel" ? field.scalar() : field.key;
      outline.entry = begin;
      entries_.push_back({name, node.line, read_work(node, field)});
    }
    const Span span{begin, entries_.size()};
    if (!name.empty()) named_[name].push_back(span);
    for (const Node& item : node["after"].items()) waits_.push_back({&item, span});
    scope_.variables.resize(scope_.variables.size() - outline.loops.size());
    return outline;
  }

  [[nodiscard]] decltype(TaskEntry::work) read_work(const Node& task, const Node& field) const {
    if (field.key == "copy") return read_copy(field, scope_);
    if (field.key == "fill") return read_fill(field, scope_);
    return read_kernel_call(task, scope_, sources_);
  }

  /// Leaves their variables in the scope.
  std::vector<Loop> read_loops(const Node& repeat) {
    if (repeat.kind == Node::Kind::scalar) {
      fail(repeat.line, "a repeat needs a variable, as in {{i: {}}}", repeat.text);
    }
    std::vector<Loop> loops;
    for (const Node& field : repeat.fields()) {
      require_free_name(field.key, field.line, scope_);
      if (scope_.variables.size() == max_repeat_variables) {
        fail(field.line, "repeats are nested more than {} deep", max_repeat_variables);
      }
      loops.push_back({field.key, Expression(field.scalar(), field.line, scope_)});
      scope_.variables.push_back(field.key);
    }
    return loops;
  }

  std::string read_stated_name(const Node& name) {
    if (!name) return {};
    require_printable(name.scalar(), name.line);
    const auto [first, is_new] = stated_lines_.emplace(name.text, name.line);
    if (!is_new) {
      fail(name.line, "duplicate task name {}; the first is on line {}", in_quotes(name.text),
           first->second);
    }
    return name.text;
  }

  /// Several entries may share a default name, which then stands for all the earlier ones.
  void resolve(const Wait& wait) {
    const Node& name = *wait.name;
    const auto found = named_.find(name.scalar());
    if (found == named_.end()) {
      const auto known = to_vector(std::views::keys(named_));
      fail(name.line, "unknown task {}{}", in_quotes(name.text), did_you_mean(name.text, known));
    }
    const std::vector<Span>& spans = found->second;  // In the order of their ends.
    if (spans.front().end > wait.waiters.begin) {
      fail(name.line,
           "{} does not come before this task, so waiting for it makes a cycle; tasks run in the "
           "file's order",
           in_quotes(name.text));
    }
    for (const Span& span : spans) {
      if (span.end > wait.waiters.begin) break;
      add_edges(span, wait);
    }
  }

  void add_edges(const Span& earlier, const Wait& wait) {
    edges_ += (earlier.end - earlier.begin) * (wait.waiters.end - wait.waiters.begin);
    if (edges_ > max_stated_edges) {
      fail(wait.name->line, "\"after\" makes more than {} edges", max_stated_edges);
    }
    for (std::size_t waiter = wait.waiters.begin; waiter < wait.waiters.end; ++waiter) {
      for (std::size_t i = earlier.begin; i < earlier.end; ++i) entries_[waiter].after.push_back(i);
    }
  }

  Scope& scope_;
  std::span<const std::string> sources_;
  std::vector<TaskEntry> entries_;
  std::map<std::string, std::size_t> stated_lines_;
  std::map<std::string, std::vector<Span>> named_;
  std::vector<Wait> waits_;
  std::size_t edges_ = 0;
};

}  // namespace

Range Slice::range(std::span<const Buffer> buffers, Indices indices) const {
  const Buffer& whole = buffers[buffer];
  const std::size_t start = offset ? offset->count("an offset", indices) : 0;
  const std::size_t rest = whole.size - std::min(start, whole.size);
  const std::size_t length = size ? size->count("a size", indices) : rest;
  if (start > whole.size || length > rest) {
    fail(line, "the range of {} at offset {} lies outside buffer {}, which has {}",
         counted(length, "element"), start, in_quotes(whole.name), whole.size);
  }
  return {buffer, start, length};
}

std::size_t find_source(const Node& node, std::span<const std::string> sources) {
  const auto normal = [](const std::filesystem::path& path) { return path.lexically_normal(); };
  const auto found = std::ranges::find(sources, normal(node.scalar()), normal);
  if (found == sources.end()) {
    fail(node.line, "{} is not one of \"sources\"{}", in_quotes(node.text),
         did_you_mean(node.text, sources));
  }
  return found - sources.begin();
}

TaskList read_task_list(const Node& tasks, Scope& scope, std::span<const std::string> sources) {
  return TaskListReader(scope, sources).read(tasks);
}

}  // namespace fatkernel::load
