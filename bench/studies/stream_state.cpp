// Can using many streams slow my graphs? A chain of small kernels is timed in a new context, then
// that context does something else with streams, and the chain is timed again. The gate has by then
// had more than eight plain launches on the first stream.
#include <memory>
#include <utility>
#include <vector>

#include "bench/study.hpp"
#include "harness/model/errors.hpp"
#include "harness/runtime/contexts.hpp"
#include "harness/runtime/graph_launches_only.hpp"
#include "harness/runtime/probes.hpp"

namespace fatkernel::bench {
namespace {

constexpr int chain_length = 100;

void add_chain(MixBuilder& builder, const DeviceSpec& /*device*/) {
  Range end = builder.bias_add(16384);
  for (int i = 1; i < chain_length; ++i) end = builder.bias_add(end);
}

template <int launches>
void use_second_stream(cudaStream_t /*own*/) {
  const Stream second = make_stream();
  for (int i = 0; i < launches; ++i) launch_empty(second.get());
}

/// The streams are used one at a time, and destroyed.
template <int streams>
void use_new_streams(cudaStream_t /*own*/) {
  for (int i = 0; i < streams; ++i) {
    const Stream stream = make_stream();
    launch_empty(stream.get());
    check(cudaStreamSynchronize(stream.get()), "running an empty kernel");
  }
}

void stay_on_one_stream(cudaStream_t own) {
  for (int i = 0; i < 1000; ++i) launch_empty(own);
}

void launch_graphs_on_streams(cudaStream_t own) {
  const GraphLaunchesOnly as_graphs;
  use_new_streams<40>(own);
}

void use_streams_elsewhere(cudaStream_t /*own*/) {
  const std::unique_ptr<PrivateContext> other = PrivateContext::create();
  if (!other) throw UnsupportedError("the driver gives no third context");
  const ContextScope scope(other->handle());
  use_new_streams<40>(other->stream());
}

void use_two_and_then_one(cudaStream_t own) {
  use_second_stream<8>(own);
  for (int i = 0; i < 20; ++i) stay_on_one_stream(own);
}

constexpr std::pair<const char*, void (*)(cudaStream_t)> histories[] = {
    {"one_stream", stay_on_one_stream},
    {"second_stream7", use_second_stream<7>},
    {"second_stream8", use_second_stream<8>},
    {"new_streams7", use_new_streams<7>},
    {"new_streams8", use_new_streams<8>},
    {"new_streams40", use_new_streams<40>},
    {"graphs_on_streams40", launch_graphs_on_streams},
    {"other_context", use_streams_elsewhere},
    {"then_one_stream", use_two_and_then_one}};

void time_before_and_after(const MeasurementContext& context, const Subject& subject) {
  const std::unique_ptr<PrivateContext> fresh = PrivateContext::create();
  if (!fresh) throw UnsupportedError("the driver gives no second context");
  context.verifier.reset();
  {
    const ContextScope scope(fresh->handle());
    const DeviceCode code(context.code.backend);
    const Timer timer = context.timer.on(fresh->stream(), context.memory);
    const std::vector sources = {timer.source(prepare(subject.plan, context.memory, code))};
    const auto time_us = [&] {
      return summarize(sample_in_turns(sources, context.stopping).front()).gpu_us.median;
    };
    const double before_us = time_us();
    variant_of(histories, subject.row)(fresh->stream());
    check(cudaDeviceSynchronize(), "running empty kernels");
    const double after_us = time_us();
    subject.row.extras = {{"before_us", before_us},
                          {"after_us", after_us},
                          {"added_us_each", (after_us - before_us) / chain_length}};
  }
  context.verifier.check_outputs();
}

}  // namespace

std::vector<Experiment> stream_state_study() {
  std::vector<Experiment> study;
  for (const bool as_graph : {true, false}) {
    std::vector<Strategy> variants;
    for (const auto& [name, history] : histories) {
      variants.push_back(one_plan(name, [as_graph](const Problem& problem) {
        return Plan{as_graph ? "1 branch" : "1 stream", plan_serial(problem).front().steps,
                    as_graph};
      }));
    }
    const auto measure = [](const MeasurementContext& context, std::span<const Subject> subjects) {
      for (const Subject& subject : subjects) time_before_and_after(context, subject);
    };
    study.push_back(study_point("stream_state", as_graph ? "chain_as_graph" : "chain_on_stream", "",
                                add_chain, std::move(variants), followed_by(measure)));
  }
  return study;
}

}  // namespace fatkernel::bench
