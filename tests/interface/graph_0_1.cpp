// What a user of version 0.1 may write with fatkernel::fatkernel, in C++17. Every later version
// must compile it, so never edit it: a version that adds to the interface adds a file.
#include <cstddef>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include <fatkernel/graph.hpp>

using Strings = std::vector<std::string>;
using Figure = std::optional<double>;

fatkernel::GraphOptions every_option(const float* data) {
  using Type = fatkernel::NamedBuffer::Type;
  fatkernel::GraphOptions options;
  options.buffers = {{data, 64}, {data, 64, "x"}};
  for (const Type type : {Type::bytes, Type::f16, Type::bf16, Type::f32, Type::f64}) {
    options.buffers.push_back({data, 64, "y", type, 1e-5, 1e-7});
  }
  fatkernel::NamedBuffer& buffer = options.buffers.emplace_back();
  buffer.data = data;
  buffer.bytes = 64;
  buffer.name = "z";
  buffer.type = Type::f32;
  buffer.rtol = 1e-5;
  buffer.atol = 1e-7;

  options.kernels_stay_in_allocations = true;
  options.tune = true;
  options.tune_seconds = 0.5;
  options.ptx_files = Strings{"kernels.ptx"};
  options.ptx_texts = Strings{".version 9.0"};
  options.search_binaries = false;
  options.cache_folder = std::optional<std::string>("cache");
  options.save_plan = "new.json";
  options.load_plan = "old.json";
  options.name = "step";
  options.results_folder = "results";
  return options;
}

template <class Wanted, class... Fields>
constexpr bool are = (std::is_same_v<Wanted, Fields> && ...);

using fatkernel::Account;
static_assert(are<bool, decltype(Account::changed)>);
static_assert(are<std::string, decltype(Account::reason), decltype(Account::text)>);
static_assert(are<std::size_t, decltype(Account::nodes_before), decltype(Account::nodes_after)>);
static_assert(are<Figure, decltype(Account::original_us), decltype(Account::optimized_us)>);

using Row = fatkernel::Result::Row;
static_assert(are<std::string, decltype(Row::strategy), decltype(Row::status), decltype(Row::plan),
                  decltype(Row::note), decltype(fatkernel::Result::text)>);
static_assert(are<Figure, decltype(Row::gpu_us), decltype(Row::wall_us), decltype(Row::speedup)>);

Account optimize_twice(cudaGraph_t graph, cudaGraphExec_t* exec) {
  const fatkernel::OptimizedGraph tuned = fatkernel::optimize(graph, every_option(nullptr));
  fatkernel::OptimizedGraph result = fatkernel::optimize(graph);
  if (tuned.account().changed) result = tuned;
  fatkernel::check(cudaGraphInstantiate(exec, result.graph(), 0), "instantiating");
  return result.account();
}

std::vector<Row> compare_all(cudaGraph_t graph) {
  return fatkernel::compare(graph, every_option(nullptr)).rows;
}
