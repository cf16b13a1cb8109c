#include <sys/resource.h>

#include "runtime/testing/runtime_fixture.h"

namespace warplens::runtime::fake {
namespace {

class GraphTest : public RuntimeTest {
 protected:
  void replay() {
    launch_graph(exec_);
    ASSERT_EQ(synchronize(), CUDA_SUCCESS);
  }

  CUgraph_st graph_;
  CUgraph_st other_graph_;
  CUgraphExec_st exec_;
};

TEST_F(GraphTest, CaptureIsLeftAloneAndEachReplayGetsItsOwnFiles) {
  const CUfunction k = kernel("k");
  const CUstream stream = cuda_.create_stream();
  begin_capture(stream, graph_);
  launch({.function = k, .out = &out_, .stream = stream});
  launch({.function = k, .out = &out_, .records = 9, .stream = stream, .packed = true});
  end_capture(stream);
  EXPECT_THAT(log_lines("LAUNCH"), IsEmpty());

  instantiate(exec_, graph_);
  launch_graph(exec_);
  replay();
  const std::string longer = "complete: 4 warps x 9";
  EXPECT_THAT(folder_.summaries(), ElementsAre(kWhole, longer, kWhole, longer));
  EXPECT_THAT(log_lines("LAUNCH").at(3),
              AllOf(HasSubstr("grid launch id 3"), Not(HasSubstr("hash"))));
}

TEST_F(GraphTest, ProgramsGraphIsRestored) {
  const CUfunction k = kernel("k");
  add_kernel_node(graph_, {k, &out_});
  add_kernel_node(graph_, {.function = k, .out = &out_, .packed = true});
  const CUgraph_st before = graph_;
  instantiate(exec_, graph_);
  auto original = before.nodes.begin();
  for (const CUgraphNode_st& node : graph_.nodes) {
    EXPECT_EQ(node.launch.function, k);
    EXPECT_EQ(node.launch.values, original->launch.values);
    EXPECT_EQ(node.launch.packed, original++->launch.packed);
  }
}

TEST_F(GraphTest, UnselectedNodesAreOnlyLogged) {
  settings_.kernel_filters = {"wanted"};
  add_kernel_node(graph_, {kernel("other"), &out_});
  instantiate(exec_, graph_);
  replay();
  EXPECT_THAT(log_lines("LAUNCH"), SizeIs(1));
  EXPECT_THAT(folder_.files("kernel_"), IsEmpty());
  EXPECT_EQ(cuda_.stream_operations, 0);
}

TEST_F(GraphTest, TwoExecutablesOfOneGraphRunTogether) {
  add_kernel_node(graph_, {kernel("k"), &out_, 500});
  CUgraphExec_st second;
  instantiate(exec_, graph_);
  instantiate(second, graph_);
  launch_graph(second, cuda_.create_stream());
  replay();
  EXPECT_THAT(folder_.summaries(), AllOf(SizeIs(2), Each("complete: 4 warps x 500")));
}

TEST_F(GraphTest, ReplayInAnotherStreamWaitsBeforeRetagging) {
  add_kernel_node(graph_, {kernel("k"), &out_, 2000});
  instantiate(exec_, graph_);
  launch_graph(exec_, cuda_.create_stream());
  replay();
  EXPECT_THAT(folder_.summaries(), AllOf(SizeIs(2), Each("complete: 4 warps x 2000")));
}

TEST_F(GraphTest, NodeCanBeGivenAnotherKernel) {
  settings_.kernel_filters = {"wanted"};
  const CUfunction other = kernel("other", "variant 1");
  const CUfunction wanted = kernel("wanted", "variant 2");
  const CUgraphNode node = add_kernel_node(graph_, {other, &out_});
  instantiate(exec_, graph_);

  ASSERT_EQ(set_kernel_node(exec_, node, {wanted, &out_}), CUDA_SUCCESS);
  replay();
  ASSERT_EQ(set_any_node(exec_, node, {wanted, &out_, 3, {.grid = {3, 1, 1}}}), CUDA_SUCCESS);
  replay();
  ASSERT_NE(set_kernel_node(exec_, node, {other, &out_, 1, {.grid = {}}}), CUDA_SUCCESS);
  replay();
  ASSERT_EQ(set_kernel_node(exec_, node, {other, &out_}), CUDA_SUCCESS);
  replay();
  EXPECT_EQ(out_, 1U);
  EXPECT_THAT(folder_.summaries(),
              ElementsAre(kWhole, "complete: 3 warps x 3", "complete: 3 warps x 3"));
}

TEST_F(GraphTest, UpdatePairsNodesByTopologyNotByCreationOrder) {
  const CUfunction k = kernel("k");
  const CUgraphNode first = add_kernel_node(graph_, {k, &out_});
  add_kernel_node(graph_, {k, &out_});
  instantiate(exec_, graph_);

  add_kernel_node(other_graph_, {k, &out_, 1});
  add_kernel_node(other_graph_, {k, &out_, 2, {.grid = {7, 1, 1}}});
  other_graph_.nodes.reverse();
  ASSERT_EQ(update(exec_, other_graph_), CUDA_SUCCESS);
  set_kernel_node(exec_, first, {k, &out_, 3});
  replay();
  EXPECT_THAT(folder_.summaries(), ElementsAre("complete: 4 warps x 3", "complete: 7 warps x 2"));
}

TEST_F(GraphTest, RefusedUpdateChangesNothing) {
  add_kernel_node(graph_, {kernel("k"), &out_});
  instantiate(exec_, graph_);
  add_kernel_node(other_graph_, {kernel("j"), &out_, 1, {}});
  add_copy_node(other_graph_, &out_, 0);
  ASSERT_NE(update(exec_, other_graph_), CUDA_SUCCESS);
  replay();
  EXPECT_THAT(folder_.summaries(), ElementsAre(kWhole));
}

TEST_F(GraphTest, ChildGraphsAreTracedAndCanBeReplaced) {
  const CUfunction k = kernel("k");
  CUgraph_st child;
  add_kernel_node(child, {k, &out_, 1});
  add_kernel_node(graph_, {k, &out_});
  const CUgraphNode node = add_child_node(graph_, child);
  instantiate(exec_, graph_);
  replay();
  add_kernel_node(other_graph_, {k, &out_, 2, {}});
  set_child_node(exec_, node, other_graph_);
  replay();
  EXPECT_THAT(folder_.summaries(),
              ElementsAre(kWhole, "complete: 4 warps x 1", kWhole, "complete: 1 warps x 2"));
}

TEST_F(GraphTest, ConditionalBodyIsCompleteWhetherOrNotItRuns) {
  const CUfunction k = kernel("k");
  CUgraph_st skipped;
  add_kernel_node(skipped, {k, &out_});
  add_kernel_node(other_graph_, {k, &out_});
  add_loop_node(graph_, other_graph_, 1);
  add_loop_node(graph_, skipped, 0);
  instantiate(exec_, graph_);
  replay();
  EXPECT_THAT(folder_.summaries(), ElementsAre(kWhole, "complete:"));
}

TEST_F(GraphTest, DisabledNodeGetsNoTrace) {
  const CUfunction k = kernel("k");
  const CUgraphNode node = add_kernel_node(graph_, {k, &out_, 1});
  add_kernel_node(graph_, {k, &out_});
  instantiate(exec_, graph_);
  set_enabled(exec_, node, false);
  replay();
  EXPECT_THAT(folder_.summaries(), ElementsAre(kWhole));
}

TEST_F(GraphTest, ConstantsAreCopiedAtEachReplay) {
  const CUfunction k = kernel("k", "variant 7 constant scale");
  uint32_t unrelated = 0;
  add_copy_node(graph_, &unrelated, 1);
  add_kernel_node(graph_, {k, &out_});
  instantiate(exec_, graph_);
  k->module->variables["scale"] = 100;
  replay();
  EXPECT_EQ(out_, 107U);
  EXPECT_THAT(folder_.summaries(), ElementsAre(kWhole));
}

TEST_F(GraphTest, NodeWhoseConstantsTheGraphWritesRunsNatively) {
  const CUfunction k = kernel("k", "variant 7 constant scale");
  add_copy_node(graph_, &k->module->variables["scale"], 100);
  add_kernel_node(graph_, {k, &out_});
  instantiate(exec_, graph_);
  replay();
  EXPECT_EQ(out_, 107U);
  EXPECT_THAT(folder_.summaries(), ElementsAre(HasSubstr("native: a node of its graph writes")));
}

TEST_F(GraphTest, DeviceLaunchableGraphRunsNatively) {
  add_kernel_node(graph_, {kernel("k"), &out_});
  instantiate(exec_, graph_, CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH);
  replay();
  EXPECT_THAT(folder_.summaries(), ElementsAre(HasSubstr("native: its graph can be launched")));
}

TEST_F(GraphTest, ReplayThatCannotBeTracedStillRunsToItsEnd) {
  add_kernel_node(graph_, {kernel("k"), &out_, 2000});
  instantiate(exec_, graph_);
  cuda_.out_of_pinned_memory = true;
  replay();
  EXPECT_EQ(out_, 7U);
  EXPECT_THAT(folder_.summaries(), ElementsAre(HasSubstr("native: cuMemHostAlloc")));
}

TEST_F(GraphTest, DestroyingItMidReplayLosesNothing) {
  start();
  const CUmodule module = load_module("kernel waiter 16 kernel k 16 variant 7");
  add_kernel_node(graph_, {get_function(module, "waiter"), &out_});
  add_kernel_node(graph_, {get_function(module, "k"), &out_});
  instantiate(exec_, graph_);
  launch_graph(exec_);
  destroy(exec_);
  release_waiter();
  synchronize();
  EXPECT_THAT(folder_.summaries(), ElementsAre(kWhole, kWhole));
}

TEST_F(GraphTest, MoreNodesThanFileDescriptors) {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit lowered{64, limit.rlim_max};
  ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &lowered), 0);
  const CUfunction k = kernel("k");
  for (int i = 0; i < 300; ++i) add_kernel_node(graph_, {k, &out_, 50});
  instantiate(exec_, graph_);
  replay();
  ::setrlimit(RLIMIT_NOFILE, &limit);
  EXPECT_THAT(folder_.summaries(), AllOf(SizeIs(300), Each("complete: 4 warps x 50")));
  EXPECT_THAT(folder_.files(".warplens"), IsEmpty());
}

}  // namespace
}  // namespace warplens::runtime::fake
