"""From operators to nodes, with made-up addresses."""

from types import SimpleNamespace

import torch
from fatkernel.torch._declarations import Node, Operator, Touch, declare, find_workspaces
from fatkernel.torch._inductor import describe_launch
from fatkernel.torch._recorder import HeldMemory
from fatkernel.torch._spans import SpanSet, gaps
from fatkernel.torch._workspaces import MOST_COPIES, spread_workspaces

X, WEIGHT, Y, SCRATCH = ((begin, begin + 100) for begin in (1000, 2000, 3000, 4000))
WORKSPACE = 1 << 30, (1 << 30) + (1 << 20)
ATEN = "_ZN2at6native6kernel"


def reads(span):
    return Touch(span, [span], False)


def writes(span):
    return Touch(span, [span], True)


def two_kernels(symbol, second_pointers):
    nodes = [Node(1, "kernel", symbol, [2000, 4000]), Node(2, "kernel", symbol, second_pointers)]
    operator = Operator("aten::norm", True, nodes, [reads(X), reads(WEIGHT), writes(Y)], [SCRATCH])
    return [(one.reads, one.writes) for one in declare(operator)]


def test_atens_kernels_touch_what_they_point_to():
    assert two_kernels(ATEN, [1008, 3000, 4000]) == [([WEIGHT], [SCRATCH]), ([X], [Y, SCRATCH])]


def test_a_tensor_that_no_node_points_to_counts_for_all():
    assert two_kernels(ATEN, [3000, 4000])[0] == ([X, WEIGHT], [SCRATCH])


def test_a_librarys_kernels_touch_all_that_their_operator_does():
    assert two_kernels("sm90_xmma_fprop", [1008, 3000]) == [([X, WEIGHT], [Y, SCRATCH])] * 2


def test_a_workspace_is_what_a_library_points_to_beside_its_tensors():
    def found(symbol, *pointers):
        operator = Operator("aten::mm", True, [Node(1, "kernel", symbol, pointers)], [reads(X)])
        return find_workspaces(operator, SpanSet([WORKSPACE, X]).holding)

    assert found("nvjet", 1000, WORKSPACE[0] + 256) == [WORKSPACE]
    assert found("nvjet", 1000, 77) == found(ATEN, WORKSPACE[0]) == []


def product(source, result, name="aten::mm", pointer=WORKSPACE[0]):
    touches = [reads((source, source + 1)), writes((result, result + 1))]
    return Operator(name, True, [Node(0, "kernel", "nvjet", [pointer])], touches, [], [WORKSPACE])


def copies(operators, budget_mib=99):
    return [move.copy for move in spread_workspaces(operators, lambda _: True, budget_mib << 20)]


def test_a_chain_of_products_shares_a_workspace_and_branches_get_their_own():
    chains = [product(chain + link, chain + link + 1) for chain in (10, 20) for link in range(3)]
    assert copies(chains) == [0, 0, 0, 1, 1, 1]
    branches = [product(0, result) for result in range(1, 11)]
    assert copies(branches) == [*range(MOST_COPIES), 0, 1]
    assert copies(branches, budget_mib=2) == [0, 1] * 5
    assert copies(branches, budget_mib=0) == []


def test_only_a_products_sure_pointers_are_moved():
    assert (
        copies([product(0, 1, "aten::convolution"), product(0, 1, pointer=WORKSPACE[1] - 8)]) == []
    )


def test_past_the_budget_the_oldest_storage_goes():
    held, storages = HeldMemory(100), [torch.UntypedStorage(size) for size in (40, 40, 60, 40)]
    for storage in storages:
        held.hold(storage)
    assert [storage for storage, _ in held._held] == [storages[1], storages[3]]


def test_gaps():
    assert gaps((0, 10), [(4, 6), (0, 2)]) == [(2, 4), (6, 10)]


def test_inductors_arguments_say_what_a_triton_kernel_writes():
    names = ["in_out_ptr0", "in_ptr0", "in_ptr1", "out_ptr0", "xnumel"]
    kernel = SimpleNamespace(
        custom_kernel=False,
        inductor_meta={"mutated_arg_names": ["in_ptr1"]},
        triton_meta={"signature": dict.fromkeys(names)},
        fn=SimpleNamespace(__name__="triton_poi_0"),
    )
    columns = torch.zeros(3, 8)[:, :2]
    call = describe_launch(kernel, [columns] * 4 + [6])
    found = [(use.writes, len(use.spans())) for use in call.arguments]
    assert call.is_vouched and found == [(True, 1), (False, 1), (True, 1), (True, 3)]
    kernel.custom_kernel = True
    call = describe_launch(kernel, [columns] * 4 + [6])
    assert not call.is_vouched and all(use.writes for use in call.arguments)
