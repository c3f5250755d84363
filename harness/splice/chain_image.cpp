// The table of a launch of block chains: the tasks' records, a BlockRange for each run, the runs'
// items, and the lists of prefetches.
#include <algorithm>
#include <bit>

#include "harness/splice/image_bytes.hpp"
#include "harness/splice/images.hpp"
#include "harness/support/arithmetic.hpp"

namespace fatkernel {
namespace {

/// What one group of threads does in one round.
struct Item {
  static constexpr std::uint32_t idle = ~0U, end = ~1U;
  static constexpr int piece_shift = 20;

  std::uint8_t body, stride;
  std::uint16_t task;
  std::uint32_t block;  ///< Or one of those. Its piece stands in the bits from `piece_shift`.
};
static_assert(sizeof(Item) == 8 && Item::piece_shift == 20 &&
                  BlockChains::Item().block == Item::idle,
              "snippets.ptx.in has these numbers");

/// A block reads this many rounds ahead of its own.
constexpr std::size_t rounds_ahead = 4;
/// Blocks that each have an SM to themselves first load a table of up to this size into L1.
constexpr std::size_t most_warmed_bytes = 32 << 10;

std::size_t record_bytes_of(Launches tasks) {
  std::size_t bytes = 0;
  for (const KernelLaunch* task : tasks) bytes = std::max(bytes, task->arguments.size());
  return sizeof(detail::TaskShape) + sizeof(ptx::RecordHead) + detail::align_up(bytes);
}

/// Without the prefetches.
std::size_t table_bytes_of(Launches tasks, const BlockChains& chains) {
  std::size_t items = rounds_ahead * chains.width;
  for (const BlockChains::Run& run : chains.runs) items += run.items.size() + chains.width;
  return detail::align_up((tasks.size() * record_bytes_of(tasks)) +
                          (chains.runs.size() * sizeof(detail::BlockRange)) +
                          (items * sizeof(Item)));
}

void put_record(LaunchImage& image, std::size_t at, const KernelLaunch& task,
                std::size_t piece_threads) {
  const auto narrow = [](std::size_t value) { return static_cast<std::uint16_t>(value); };
  const auto [grid, block] = std::pair(task.grid, task.block);
  put(image.table, at,
      detail::TaskShape{grid.x, narrow(grid.y), narrow(grid.z), narrow(block.x), narrow(block.y),
                        narrow(block.z), narrow(block.volume())});
  const std::size_t head = at + sizeof(detail::TaskShape);
  put(image.table, head, ptx::RecordHead::of(task, pieces_in(block.volume(), piece_threads)));
  std::ranges::copy(task.arguments, image.table.data() + head + sizeof(ptx::RecordHead));
  image.tasks.push_back(
      {head + sizeof(ptx::RecordHead), head + offsetof(ptx::RecordHead, block_records)});
}

}  // namespace

bool chains_fit_parameters(Launches tasks, const BlockChains& chains, bool prefetch) {
  return table_bytes_of(tasks, chains) + (prefetch ? tasks.size() * prefetch_bytes : 0) <=
         most_table_bytes;
}

LaunchImage chain_image(const SplicedKernels& kernels, Launches tasks, const BlockChains& chains,
                        Prologue prologue, const DeviceSpec& device, ptx::Variant& variant) {
  const std::size_t record_bytes = record_bytes_of(tasks);
  const std::size_t prefetches = table_bytes_of(tasks, chains);
  prologue.prefetch = variant.fetches_ahead;
  LaunchImage image{.entry = ptx::spliced_entry};
  image.table.resize(prefetches + (prologue.prefetch ? tasks.size() * prefetch_bytes : 0));
  std::vector<std::uint8_t> bodies;
  std::size_t threads = 0;
  std::size_t shared_bytes = 0;
  std::size_t alignment = detail::alignment;
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    const SplicedKernel& kernel = kernels.at(tasks[i]->kernel);
    require_arguments(*kernel.facts, *tasks[i]);
    put_record(image, i * record_bytes, *tasks[i], chains.piece_threads);
    if (prologue.prefetch) image.tasks.back().prefetches = prefetches + (i * prefetch_bytes);
    bodies.push_back(kernel.body);
    threads = std::max(threads, tasks[i]->block.volume());
    shared_bytes =
        std::max(shared_bytes, kernel.static_shared_bytes + tasks[i]->dynamic_shared_bytes);
    alignment = std::max(alignment, kernel.shared_alignment);
  }

  const std::size_t ranges = tasks.size() * record_bytes;
  const std::size_t items = ranges + (chains.runs.size() * sizeof(detail::BlockRange));
  std::uint32_t blocks = 0;
  std::uint32_t next = 0;
  const auto put_item = [&](const Item& item) {
    put(image.table, items + (next++ * sizeof item), item);
  };
  for (std::size_t i = 0; i < chains.runs.size(); ++i) {
    const BlockChains::Run& run = chains.runs[i];
    put(image.table, ranges + (i * sizeof(detail::BlockRange)),
        detail::BlockRange{blocks, blocks + run.blocks, next});
    blocks += run.blocks;
    for (const auto& [task, block, stride, piece] : run.items)
      put_item({bodies[task], stride, static_cast<std::uint16_t>(task),
                block | (std::uint32_t{piece} << Item::piece_shift)});
    for (std::size_t group = 0; group < chains.width; ++group) put_item({0, 0, 0, Item::end});
  }

  if (chains.piece_threads > 0) threads = std::min(threads, chains.piece_threads);
  if (variant.packed) shared_bytes = divide_up(shared_bytes, alignment) * alignment;
  image.grid = {blocks};
  image.block = {static_cast<unsigned>(32 * divide_up(threads, 32)),
                 static_cast<unsigned>(chains.width)};
  image.shared_bytes = chains.width * shared_bytes;
  const std::byte* const base = image.table.data();
  ptx::SplicedValues values{};
  values.queue.table = {base,
                        reinterpret_cast<const detail::BlockRange*>(base + ranges),
                        reinterpret_cast<const detail::Assignment*>(base + items),
                        static_cast<std::uint32_t>(record_bytes),
                        static_cast<std::uint32_t>(chains.runs.size()),
                        Dispatch::range_search,
                        true,
                        {}};
  values.group_shared_bytes = shared_bytes;
  if (blocks <= 2 * device.sm_count && prefetches <= most_warmed_bytes && !variant.fetches_ahead)
    values.warmed_bytes = prefetches;
  finish_spliced(image, values, prologue, prefetches, chains.table_in_parameters, variant);
  return image;
}

}  // namespace fatkernel
