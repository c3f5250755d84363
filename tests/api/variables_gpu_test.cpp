// Kernels that use the program's variables. Options that are made before `Memory::variable` is
// called leave that variable unnamed.
#include "tests/api/graph_test.hpp"

namespace fatkernel::test {
namespace {

using VariablesGpu = GraphTest;

TEST_F(VariablesGpu, ReadersAreFusedAndSeeValuesThatAreSetAfterwards) {
  const Graph graph = graph_of([&](cudaStream_t stream) {
    for (int i = 0; i < 48; ++i) {
      read_variable({stream}, i % 2 == 0 ? Variable::device : Variable::constant, memory.device());
    }
  });
  Word* old_value = memory.device();
  add_memset(cudaStreamPerThread, old_value);
  for (const Variable variable : {Variable::device, Variable::constant}) {
    copy_to(variable, old_value, cudaStreamPerThread);
  }
  check(cudaStreamSynchronize(cudaStreamPerThread), "setting the variables");
  const OptimizedGraph results[] = {optimize(graph.get(), options_for(Knowledge::named)),
                                    optimize(graph.get(), options_for(Knowledge::vouched))};

  // From here on, each run begins by giving them other values.
  memory.variable(Variable::device);
  memory.variable(Variable::constant);
  const Snapshot want = run(graph.get());
  for (const OptimizedGraph& result : results) {
    EXPECT_TRUE(has_at_most(4, result));
    EXPECT_TRUE(gives(want, result));
  }
}

TEST_F(VariablesGpu, ReadersSeeWhatACopyNodeOfTheGraphHasSet) {
  for (const Variable variable : {Variable::device, Variable::constant}) {
    SCOPED_TRACE(variable == Variable::device ? "__device__" : "__constant__");
    memory = {};
    Word* source = memory.device();
    const Graph graph = graph_of([&](cudaStream_t stream) {
      for (int i = 0; i < 24; ++i) read_variable(slow(stream), variable, memory.device());
      stir({stream}, source, 1);
      copy_to(variable, source, stream);
      for (int i = 0; i < 24; ++i) read_variable({stream}, variable, memory.device());
    });
    const GraphOptions unnamed = options_for(Knowledge::named);
    memory.variable(variable);
    optimize_and_check(graph, options_for(Knowledge::none));
    for (const GraphOptions& options :
         {unnamed, options_for(Knowledge::named), options_for(Knowledge::vouched)}) {
      EXPECT_TRUE(has_at_most(8, optimize_and_check(graph, options)));
    }
  }
}

TEST_F(VariablesGpu, AWriterKeepsItsOrderWithReadersAndOtherWriters) {
  const Graph graph = graph_of([&](cudaStream_t stream) {
    for (int i = 0; i < 16; ++i) read_variable(slow(stream), Variable::device, memory.device());
    use_variable(slow(stream), Variable::device, memory.device());
    add_independent(stream, 16);
    use_variable({stream}, Variable::device, memory.device());
    for (int i = 0; i < 16; ++i) read_variable({stream}, Variable::device, memory.device());
  });
  const GraphOptions unnamed = options_for(Knowledge::named);
  memory.variable(Variable::device);
  for (const GraphOptions& options : {unnamed, options_for(Knowledge::vouched)}) {
    const OptimizedGraph result = optimize_and_check(graph, options);
    EXPECT_TRUE(has_at_most(8, result));
    EXPECT_TRUE(depth_of(result.graph()) >= 4 || mentions(result, "block chain"))
        << result.account().text;
  }
}

TEST_F(VariablesGpu, TuningRestoresAWrittenVariableThatIsNotNamed) {
  const Graph graph = graph_of([&](cudaStream_t stream) {
    use_variable({stream}, Variable::device, memory.device());
    add_independent(stream, 32);
    tick(stream);
  });
  const GraphOptions options = tuning_options();
  memory.variable(Variable::device);
  const Snapshot want = run(graph.get());
  memory.reset();

  const OptimizedGraph result = optimize(graph.get(), options);
  EXPECT_TRUE(result.account().original_us.has_value()) << result.account().text;
  EXPECT_EQ(differences(memory.snapshot(), memory.first_contents()), "") << result.account().text;
  EXPECT_TRUE(gives(want, result));
}

TEST_F(VariablesGpu, AManagedVariableOrOneInAHelperLeavesItsKernelUnfused) {
  const Graph graph = graph_of([&](cudaStream_t stream) {
    add_independent(stream, 32);
    read_managed({stream, 64}, memory.device());
    read_in_helper({stream, 96}, memory.device());
    add_independent(stream, 32);
  });
  set_managed_and_helper_variables(cudaStreamPerThread, 1);
  check(cudaStreamSynchronize(cudaStreamPerThread), "setting the variables");
  const OptimizedGraph result = optimize(graph.get(), options_for(Knowledge::named));
  EXPECT_TRUE(is_changed(result));
  EXPECT_TRUE(mentions(result, "managed_reader_kernel"));
  EXPECT_TRUE(mentions(result, "helper_reader_kernel"));
  EXPECT_NO_THROW(kernel_with_threads(result.graph(), 64));
  EXPECT_NO_THROW(kernel_with_threads(result.graph(), 96));

  set_managed_and_helper_variables(cudaStreamPerThread, 2);
  EXPECT_TRUE(gives(run(graph.get()), result));
}

}  // namespace
}  // namespace fatkernel::test
