#include "harness/record/stretch.hpp"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <tuple>
#include <utility>

#include <fmt/core.h>

#include "harness/record/pointer_scan.hpp"
#include "harness/support/vectors.hpp"

namespace fatkernel::record {
namespace {

/// The operations after those that they wait for, and otherwise in the given order.
std::vector<std::size_t> running_order(const std::vector<Operation>& operations) {
  std::vector<std::size_t> waits(operations.size());
  std::vector<std::vector<std::size_t>> waiters(operations.size());
  std::set<std::size_t> ready;
  for (std::size_t i = 0; i < operations.size(); ++i) {
    waits[i] = operations[i].after.size();
    if (waits[i] == 0) ready.insert(i);
    for (const std::size_t earlier : operations[i].after) waiters[earlier].push_back(i);
  }
  std::vector<std::size_t> order;
  while (!ready.empty()) {
    order.push_back(ready.extract(ready.begin()).value());
    for (const std::size_t waiter : waiters[order.back()]) {
      if (--waits[waiter] == 0) ready.insert(waiter);
    }
  }
  return order;
}

void require_room(std::size_t tasks) {
  if (tasks <= max_tasks) return;
  throw InputError(fmt::format(
      "has over {} launches, copies and memsets, counting each row of a pitched one; choose a "
      "shorter stretch",
      max_tasks));
}

/// Calls `visit(in_one, in_other)` for each run of bytes that has no gap in either box.
template <class Visit>
void for_each_run(const Box& one, const Box& other, BoxSize size, Visit visit) {
  const auto is_dense = [&](std::size_t Box::* pitch) {
    return one.*pitch == size.row_bytes && other.*pitch == size.row_bytes;
  };
  if (is_dense(&Box::row_pitch)) size.row_bytes *= std::exchange(size.rows, 1);
  if (size.rows == 1 && is_dense(&Box::layer_pitch))
    size.row_bytes *= std::exchange(size.layers, 1);
  if (size.row_bytes == 0) return;
  require_room(size.rows * size.layers);
  for (std::size_t layer = 0; layer < size.layers; ++layer) {
    for (std::size_t row = 0; row < size.rows; ++row) {
      const auto run_in = [&](const Box& box) {
        const std::uintptr_t begin =
            box.address + (layer * box.layer_pitch) + (row * box.row_pitch);
        return AddressRange{begin, begin + size.row_bytes};
      };
      visit(run_in(one), run_in(other));
    }
  }
}

/// A name that is taken gains a number.
void number_namesakes(const std::vector<std::string*>& names) {
  std::set<std::string> taken;
  std::map<std::string, std::size_t> uses;
  for (std::string* name : names) {
    const std::string wanted = name->empty() ? "memory" : *name;
    *name = wanted;
    while (!taken.insert(*name).second) *name = fmt::format("{}_{}", wanted, 2 + uses[wanted]++);
  }
}

}  // namespace

Stretch::Stretch(AddressSpace& space, Gpu& gpu, void* context, std::size_t max_bytes)
    : space_(space), gpu_(gpu), context_(context), memory_(space, gpu, max_bytes) {
  std::tie(recording_.gpu, recording_.compute_capability) = gpu.enter(context);
  gpu.wait(nullptr);
}

std::size_t Stretch::number_of(const std::shared_ptr<const KernelCode>& code) {
  if (const auto known = kernels_.find(code); known != kernels_.end()) return known->second;
  const auto [module, is_new] = modules_.try_emplace(code->module.get(), modules_.size());
  if (is_new) {
    recording_.modules.push_back(code->module->image);
    for (const ModuleCode::Variable& variable : code->module->variables)
      memory_.save_variable(variable, module->second);
  }
  Kernel& kernel = recording_.kernels.emplace_back(code->kernel);
  kernel.name = short_name(kernel.entry);
  kernel.module = module->second;
  return kernels_[code] = recording_.kernels.size() - 1;
}

LaunchTask Stretch::launch_of(const LaunchCall& call) {
  const std::shared_ptr<const KernelCode> code = gpu_.code_of(call.function);
  LaunchTask task{number_of(code), call.shape, call.arguments};
  const Kernel& kernel = recording_.kernels[task.kernel];
  for (std::size_t i = 0; i < kernel.parameter_offsets.size(); ++i) {
    const std::size_t begin = kernel.parameter_offsets[i];
    const std::size_t end = begin + code->parameter_sizes[i];
    for (std::size_t at = (begin + 7) / 8 * 8; at + sizeof(void*) <= end; at += sizeof(void*)) {
      std::uint64_t word = 0;
      std::memcpy(&word, &task.arguments[at], sizeof word);
      const Mapping* mapping = space_.pointed_to(word);
      if (mapping == nullptr && word >> 32 != 0 && word >> 48 == 0)
        mapping = mapping_of({word, word + 1});
      const bool is_in_struct = end - begin > sizeof(void*);
      if (mapping != nullptr && !(is_in_struct && is_scalar_and_padding(word, *mapping))) {
        task.pointers.push_back(
            {at, memory_.save(*mapping, word, fmt::format("{}_arg{}", kernel.name, i))});
      }
    }
  }
  return task;
}

const Mapping* Stretch::mapping_of(const AddressRange& range) {
  if (const Mapping* const known = space_.holding(range.begin)) return known;
  const std::optional<Mapping> found = gpu_.find(range.begin);
  if (!found || !space_.overlapping(found->range).empty()) return nullptr;
  return &space_.add(*found);
}

/// The host reuses its buffers as it likes, so each copy gets one of its own.
Address Stretch::end_of_copy(const AddressRange& range, bool is_source, bool is_synchronous) {
  const Mapping* const mapping = mapping_of(range);
  const bool is_pinned = mapping != nullptr && mapping->kind == Mapping::Kind::pinned;
  const bool is_host = mapping == nullptr || is_pinned;
  const bool is_managed = mapping != nullptr && mapping->kind == Mapping::Kind::managed;
  if (is_synchronous ? is_host || is_managed
                     : mapping == nullptr && !is_source && !pending_.is_graph)
    pending_.blocks_host = true;
  const auto is_read = [&](const Download& download) { return download.range.overlaps(range); };
  if (!is_host || (is_pinned && (memory_.has(*mapping) ||
                                 (is_source && std::ranges::any_of(under_way_, is_read)))))
    return memory_.save(*mapping, range.begin);
  // Earlier work may still be writing the source. And a call that blocks must not do so for ever.
  if (!std::exchange(pending_.has_waited, true)) gpu_.wait(&pending_.stream);
  const Space space = is_pinned ? Space::pinned : Space::pageable;
  if (is_source) return {memory_.add_upload(range, space), 0};
  const BufferId buffer = memory_.add_download(range.bytes(), space);
  pending_.downloads.push_back({buffer, range, tasks() + pending_.tasks.size()});
  return {buffer, 0};
}

/// Work that uses pinned memory before the host has waited for a download into it depends on that
/// download, so they must share a buffer.
void Stretch::redirect_downloads() {
  std::erase_if(under_way_, [&](const Download& download) {
    const Mapping* const mapping = space_.holding(download.range.begin);
    if (mapping == nullptr || !memory_.has(*mapping)) return false;
    std::get<CopyTask>(recording_.tasks[download.task].work).to =
        memory_.save(*mapping, download.range.begin);
    memory_.discard(download.buffer);
    return true;
  });
}

/// A graph may upload what it has just downloaded, which cannot be read in between.
void Stretch::save_round_trips(const Work& work) {
  std::set<const Mapping*> sources, targets;
  for (const Operation& operation : work.operations) {
    if (const auto* copy = std::get_if<CopyCall>(&operation.call)) {
      sources.insert(space_.holding(copy->from.address));
      targets.insert(space_.holding(copy->to.address));
    }
  }
  for (const Mapping* mapping : sources) {
    if (mapping == nullptr || mapping->kind != Mapping::Kind::pinned || !targets.contains(mapping))
      continue;
    gpu_.wait(&work.stream);
    memory_.save(*mapping, mapping->range.begin);
  }
}

void Stretch::add_tasks(const Operation& operation, bool is_synchronous) {
  std::vector<RecordedTask>& tasks = pending_.tasks;
  if (const auto* launch = std::get_if<LaunchCall>(&operation.call)) {
    tasks.push_back({launch_of(*launch)});
  } else if (const auto* copy = std::get_if<CopyCall>(&operation.call)) {
    for_each_run(copy->from, copy->to, copy->size, [&](AddressRange from, AddressRange to) {
      const Address source = end_of_copy(from, true, is_synchronous);
      tasks.push_back({CopyTask{source, end_of_copy(to, false, is_synchronous), to.bytes()}});
    });
  } else if (const auto* fill = std::get_if<FillCall>(&operation.call)) {
    for_each_run(fill->to, fill->to, fill->size, [&](AddressRange to, AddressRange /*same*/) {
      const Mapping* const mapping = mapping_of(to);
      if (mapping == nullptr) throw InputError("sets memory that CUDA did not allocate");
      tasks.push_back(
          {FillTask{memory_.save(*mapping, to.begin), to.bytes(), fill->width, fill->bits}});
    });
  }
}

void Stretch::prepare(const Work& work) {
  if (!work.obstacle.empty()) throw InputError(work.obstacle);
  if (work.context != context_) throw InputError("uses several GPUs, or several CUDA contexts");
  for (const CopyTask& copy : memory_.take_from_host()) {
    order_.host_waits(nullptr);
    append({.tasks = {{copy}}, .stream = work.stream});
    order_.host_waits(nullptr);
  }
  memory_.save_new_chunks();
  std::erase_if(under_way_, [&](const Download& one) { return order_.has_ended(one.call); });
  pending_ = {.events = work.events,
              .stream = work.stream,
              .is_graph = work.is_graph,
              .is_programmatic = work.is_programmatic,
              .waits_for_events = work.waits_for_events,
              .calls_host = work.calls_host};
  for (const AddressRange& range : join_ranges(work.allocations, false))
    space_.add({range, Mapping::Kind::scratch});
  if (work.is_graph) save_round_trips(work);

  std::vector<std::vector<TaskId>> ends(work.operations.size());
  for (const std::size_t index : running_order(work.operations)) {
    const Operation& operation = work.operations[index];
    std::vector<TaskId>& after = ends[index];
    for (const std::size_t earlier : operation.after)
      std::ranges::copy(ends[earlier], std::back_inserter(after));
    sort_unique(after);
    const TaskId first = pending_.tasks.size();
    add_tasks(operation, work.is_synchronous);
    require_room(tasks() + pending_.tasks.size());
    for (TaskId id = first; id < pending_.tasks.size(); ++id)
      pending_.tasks[id].after = std::exchange(after, {id});
    const auto is_launch = [&](std::size_t one) {
      return std::holds_alternative<LaunchCall>(work.operations[one].call);
    };
    const auto is_empty = [&](std::size_t one) { return work.operations[one].call.index() == 0; };
    // An empty node may stand for a full edge between the same two.
    if (!is_launch(index) || std::ranges::any_of(operation.after, is_empty)) continue;
    for (const std::size_t earlier : operation.programmatic) {
      if (is_launch(earlier)) pending_.tasks[first].programmatic.push_back(ends[earlier].front());
    }
  }
}

void Stretch::append(Pending pending) {
  if (pending.tasks.empty()) return;
  if (pending.waits_for_events) order_.wait_for_event(pending.stream, nullptr);
  const StreamOrder::Placed placed = order_.add(pending.stream);
  std::vector<TaskId> before;
  for (const std::size_t call : placed.after)
    std::ranges::copy(call_ends_[call], std::back_inserter(before));
  const TaskId first = tasks();
  std::set<TaskId> ends;
  for (RecordedTask& task : pending.tasks) {
    task.stream = placed.stream;
    for (TaskId& earlier : task.after) ends.erase(earlier += first);
    for (TaskId& earlier : task.programmatic) earlier += first;
    if (task.after.empty()) task.after = before;
    for (const TaskId earlier : before) {
      const RecordedTask& other = recording_.tasks[earlier];
      if (pending.is_programmatic && plain_launches_.contains(earlier) &&
          other.stream == task.stream && !other.blocks) {
        task.programmatic.push_back(earlier);
      }
    }
    if (std::holds_alternative<LaunchTask>(task.work)) {
      ++launches_;
      if (!pending.is_graph) plain_launches_.insert(tasks());
    }
    ends.insert(tasks());
    recording_.tasks.push_back(std::move(task));
  }
  call_ends_.emplace_back(ends.begin(), ends.end());
}

void Stretch::commit() {
  if (!pending_.downloads.empty()) gpu_.wait(&pending_.stream);
  for (Download& download : pending_.downloads) {
    memory_.set_downloaded(download.buffer, download.range.begin);
    download.call = call_ends_.size();
    under_way_.push_back(download);
  }
  const Pending done = std::exchange(pending_, {});
  append(done);
  redirect_downloads();
  for (const void* event : done.events) order_.record_event(event, &done.stream);
  if (done.blocks_host && order_.host_waits(&done.stream)) note_host_wait("cudaMemcpy");
  if (done.calls_host) note_host_function();
}

void Stretch::note_host_wait(const std::string& call) {
  RecordedTask& last = recording_.tasks.back();
  if (last.host_wait.empty()) last.host_wait = call;
  last.blocks = order_.has_ended(call_ends_.size() - 1);
  has_host_wait_ = true;
  memory_.hand_to_host();
}

void Stretch::note_host_function() {
  if (tasks() == 0 || !recording_.tasks.back().host_wait.empty()) return;
  recording_.tasks.back().host_wait = "a host function";
  has_host_wait_ = true;
}

Recording Stretch::finish(bool keeps_tail) && {
  Recording& result = recording_;
  result.memory = std::move(memory_).finish();
  while (!keeps_tail && !result.tasks.empty()) {
    RecordedTask& last = result.tasks.back();
    last.host_wait.clear();
    last.blocks = false;
    const auto* const copy = std::get_if<CopyTask>(&last.work);
    Buffer* const target = copy != nullptr ? &result.memory[copy->to.buffer].buffer : nullptr;
    if (target == nullptr || (target->space != Space::pinned && target->space != Space::pageable))
      break;
    *target = {.name = "unused", .type = ElementType::u8};
    result.tasks.pop_back();
  }
  std::vector<std::string*> names;
  for (Memory& memory : result.memory) {
    names.push_back(&memory.buffer.name);
    if (const std::optional<Init>& expect = memory.buffer.expect)
      memory.buffer.compared_as = guess_float_type(*expect->data);
    if (memory.follows && (memory.module || result.memory[*memory.follows].module))
      memory.follows.reset();
  }
  number_namesakes(names);
  names.clear();
  for (Kernel& kernel : result.kernels) names.push_back(&kernel.name);
  number_namesakes(names);
  result.is_graph = 2 * plain_launches_.size() < launches_;
  return std::move(result);
}

}  // namespace fatkernel::record
