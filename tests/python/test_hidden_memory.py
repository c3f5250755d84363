"""Checksums, and the search through tables of pointers. On the CPU."""

import random

import torch
from fatkernel.torch import _checksums, _reach
from fatkernel.torch._checksums import checksums
from fatkernel.torch._spans import SpanSet, storage_span


def test_a_checksum_changes_with_any_byte_and_with_their_order(monkeypatch):
    monkeypatch.setattr(_checksums, "PIECE_BYTES", 64)
    draw = random.Random(0)
    for size in (2, 63, 64, 65, 200):
        block = torch.tensor(draw.sample(range(256), size), dtype=torch.uint8)
        assert checksums([block, block[:0]]) == checksums([block.clone(), block[:0]])
        assert checksums([block]) != checksums([block.flip(0)])
        for place in range(size):
            changed = block.clone()
            changed[place] ^= 1 << draw.randrange(8)
            assert checksums([block]) != checksums([changed])


def test_a_checksum_draws_none_of_the_programs_random_numbers():
    state = torch.get_rng_state()
    checksums([torch.zeros(8, dtype=torch.uint8)])
    assert torch.equal(torch.get_rng_state(), state)


def reached(pointers, tensors):
    """The names of the tensors that the pointers lead to."""
    names = {storage_span(tensor.untyped_storage()): name for name, tensor in tensors.items()}
    spans = SpanSet(names)

    def read(span):
        block = spans.holding(span[0])
        assert span[1] <= block[1]
        return tensors[names[block]].view(torch.uint8)[span[0] - block[0] : span[1] - block[0]]

    return {names[span] for span in _reach.reach(pointers, spans.holding, read)}


def test_pointers_are_followed_through_tables_and_cycles():
    tensors = {name: torch.zeros(4, dtype=torch.int64) for name in ("outer", "inner", "apart")}
    tensors["odd"] = torch.ones(13, dtype=torch.uint8)
    tensors["outer"][3] = tensors["inner"].data_ptr()
    tensors["inner"][:2] = torch.tensor(
        [tensors["outer"].data_ptr(), tensors["odd"].data_ptr() + 3]
    )
    assert reached([tensors["outer"].data_ptr(), 1 << 40], tensors) == {"outer", "inner", "odd"}
    assert reached([tensors["inner"].data_ptr() + 8], tensors) == {"inner", "odd"}


def test_a_table_is_read_while_it_has_pointers_and_up_to_a_limit(monkeypatch):
    monkeypatch.setattr(_reach, "WINDOW_BYTES", 16)
    tensors = {name: torch.zeros(1) for name in "abcd"}
    a, b, c, d = (tensor.data_ptr() for tensor in tensors.values())
    tensors["table"] = table = torch.tensor([a, 0, 0, b, c, 5, 0, 0, d, 0])
    assert reached([table.data_ptr()], tensors) == {"table", "a", "b", "c"}
    monkeypatch.setattr(_reach, "MOST_TABLES", 1)
    assert reached([table.data_ptr()], tensors) == {"table", "a", "b", "c"}
    assert reached([d, table.data_ptr()], tensors) == {"table", "d"}


def test_a_table_may_start_where_another_ends():
    memory = torch.zeros(4, dtype=torch.int64)
    first, second, between, state = blocks = [
        (memory.data_ptr() + at, memory.data_ptr() + at + 8) for at in range(0, 32, 8)
    ]
    memory[:3] = torch.tensor([between[0], state[0], second[0]])

    def read(span):
        return memory.view(torch.uint8)[span[0] - first[0] : span[1] - first[0]]

    assert _reach.reach([first[0]], SpanSet(blocks).holding, read) == set(blocks)
