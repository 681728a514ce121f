import itertools
import subprocess
import sys
import time
import weakref

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from operations import OPERATIONS, Checks
from strategies import seeded

import restride

torch = pytest.importorskip("torch")
cupy = pytest.importorskip("cupy")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

SIDE = 1500


def stall(stream):
    """Keeps a stream busy for about 0.2 s, so that unordered work overtakes it."""
    with torch.cuda.stream(
        torch.cuda.ExternalStream(getattr(stream, "ptr", 0) or stream.cuda_stream)
    ):
        torch.cuda._sleep(400_000_000)


@pytest.fixture(autouse=True)
def compiled():
    """Loading a kernel waits for the GPU, which would hide a missing order."""
    for library in (torch.zeros(2, SIDE, SIDE, device="cuda"), cupy.zeros((2, SIDE, SIDE), "f4")):
        library += 1
        restride.copy(library[0].T, library[1])
        library[1].sum()
    torch.cuda.synchronize()


def pair():
    src, dst = (torch.zeros(SIDE, SIDE, device="cuda") for _ in range(2))
    torch.cuda.synchronize()
    return src, dst


def test_dtypes_match_pytorch():
    dtypes = [torch.uint8, torch.int32, torch.half, torch.bfloat16, torch.double]
    others = [(dtype, dtype) for dtype in (torch.bool, torch.complex64, torch.float8_e4m3fn)]
    values = torch.rand(33, 70, 101, device="cuda") * 200
    for src_type, dst_type in [*itertools.product(dtypes, dtypes), *others]:
        src = values.to(src_type).permute(2, 0, 1)[:, 1:]
        dst = torch.empty(src.shape, dtype=dst_type, device="cuda")
        restride.copy(src, dst)
        assert torch.equal(dst.view(torch.uint8), src.to(dst_type).contiguous().view(torch.uint8))


def test_it_joins_the_current_stream_of_pytorch_without_waiting():
    (src, dst), stream = pair(), torch.cuda.Stream()
    with torch.cuda.stream(stream):
        stall(stream)
        src += 1
        restride.copy(src.T, dst)
        assert not stream.query()
        assert dst.sum().item() == SIDE**2


def test_it_joins_the_current_stream_of_cupy_without_waiting():
    src, dst = map(cupy.from_dlpack, pair())
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stall(stream)
        src += 1
        restride.copy(src.T, dst)
        assert not stream.done
        assert dst.sum().item() == SIDE**2


def test_two_libraries_are_ordered_both_ways():
    (src, dst), stream = pair(), torch.cuda.Stream()
    src = cupy.from_dlpack(src)
    with torch.cuda.stream(stream), cupy.cuda.Stream(non_blocking=True) as other:
        for busy in (other, stream):
            stall(busy)
            src += 1
            restride.copy(src.T, dst)
            src += -1
            assert dst.sum().item() == SIDE**2


@pytest.mark.parametrize("as_handle", [False, True])
@pytest.mark.parametrize(
    "let_go",
    [
        lambda src: setattr(src, "data", torch.empty(0, device="cuda")),
        lambda src: src.untyped_storage().resize_(0),
    ],
)
def test_a_given_stream_follows_the_current_one_and_its_memory_is_not_reused(let_go, as_handle):
    (_, dst), current, given = pair(), torch.cuda.Stream(), torch.cuda.Stream()
    with torch.cuda.stream(current):
        src = torch.zeros_like(dst)
        stall(current), stall(given), stall(given)
        src += 1
        restride.copy(src.T, dst, stream=given.cuda_stream if as_handle else given)
        let_go(src)
        others = [torch.full_like(dst, 5) for _ in range(3)]
    assert not given.query()
    torch.cuda.synchronize()
    assert dst.sum().item() == SIDE**2
    assert all((other == 5).all() for other in others)


@pytest.mark.parametrize("library", [torch, cupy])
def test_queued_calls_hold_no_more_memory_than_the_librarys_own(library):
    pool = cupy.get_default_memory_pool()
    used = torch.cuda.memory_allocated if library is torch else pool.used_bytes
    y = torch.ones(SIDE, SIDE, device="cuda") if library is torch else cupy.ones((SIDE, SIDE), "f4")
    before = used()
    stall(torch.cuda.current_stream())
    for _ in range(50):
        y = restride.contiguous(y.T)
    assert used() <= before + 2 * y.nbytes
    assert y.sum().item() == SIDE**2


@pytest.mark.parametrize("how", ["cupy_source", "stream_not_current"])
def test_captures_take_other_libraries_and_streams(how):
    (src, dst), graph, stream = pair(), torch.cuda.CUDAGraph(), torch.cuda.Stream()
    if how == "cupy_source":
        theirs = cupy.from_dlpack(src)
        with torch.cuda.graph(graph):
            restride.copy(theirs.T, dst)
    else:
        default = torch.cuda.current_stream()
        with torch.cuda.graph(graph, stream=stream), torch.cuda.stream(default):
            restride.copy(src.T, dst, stream=stream)
    src.normal_()
    graph.replay()
    assert torch.equal(dst, src.T)


def test_a_bad_entry_fails_an_assertion_that_names_it():
    program = """if True:
        import restride, torch
        rows, index = torch.ones(2, 3, 8, device="cuda"), torch.tensor([0, 41, 1], device="cuda")
        restride.copy_indexed(*rows, src_index=index)
        torch.cuda.synchronize()
    """
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ended.returncode != 0
    assert all(part in ended.stderr for part in ["entry 41", "skip_negative", "skipped"])


def test_a_program_may_end_while_copies_are_pending():
    program = """if True:
        import restride, torch
        for _ in range(2000):
            restride.copy(*torch.zeros(2, 64, device="cuda"))
    """
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_a_graph_replays_it():
    (src, dst), graph = pair(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        restride.copy(src.T, dst)
    for _ in range(2):
        src.normal_()
        graph.replay()
        assert torch.equal(dst, src.T)


@pytest.mark.parametrize("is_pinned", [False, True])
def test_to_the_gpu_and_back(is_pinned):
    host = torch.rand(SIDE, SIDE + 1, pin_memory=is_pinned)
    gpu, back = cupy.empty((SIDE + 1, SIDE), "f8"), torch.zeros(host.shape, pin_memory=is_pinned)
    assert ("relayed" if is_pinned else "staged") in restride.explain(host.T, gpu)
    restride.copy(host.T, gpu[::-1])
    restride.copy(gpu[::-1].T, back)
    assert torch.equal(back, host)


@pytest.mark.parametrize("check", OPERATIONS)
@settings(seeded, max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_operations_on_cupy_match_numpy(check, data):
    def put(values, is_dense=False):
        return cupy.array(values) if is_dense else cupy.array(values[::-1].copy())[::-1]

    check(Checks(data, put, cupy.asnumpy, ["u1", "f4", "i8"]))


def test_new_arrays_of_cupy():
    src = cupy.arange(24, dtype="i2").reshape(2, 3, 4)[:, ::-1]
    assert cupy.array_equal(restride.contiguous(src, "f4"), src)
    assert cupy.array_equal(restride.rearrange(src, "a b c -> c (b a)"), src.T.reshape(4, 6))


def test_memory_that_pytorch_only_imported_is_kept_until_the_gpu_is_done():
    (_, dst), stream = pair(), torch.cuda.Stream()
    src = torch.from_dlpack(cupy.ones((SIDE, SIDE), "f4"))
    with torch.cuda.stream(stream):
        stall(stream)
        restride.copy(src.T, dst)
    storage = weakref.ref(src.untyped_storage())
    del src
    time.sleep(0.05)
    assert storage() is not None
    stream.synchronize()
    deadline = time.monotonic() + 10
    while storage() is not None and time.monotonic() < deadline:
        time.sleep(0.01)
    assert storage() is None


def test_managed_memory_from_cupy_and_from_numpy():
    managed = cupy.ndarray((300, 200), "f4", cupy.cuda.malloc_managed(240_000))
    values, back = torch.rand(200, 300, device="cuda"), np.zeros((200, 300), "f4")
    restride.copy(values.T, managed)
    torch.cuda.synchronize()
    restride.copy(np.from_dlpack(managed).T, back)
    assert np.array_equal(back, values.cpu())
    restride.copy(values.T * 2, np.from_dlpack(managed))
    assert np.array_equal(managed.get().T, 2 * back)


def test_in_place():
    matrix = torch.rand(SIDE, SIDE, device="cuda")
    wanted = matrix.T.contiguous()
    restride.copy(matrix.T, matrix)
    assert torch.equal(matrix, wanted)


def test_jax_is_a_source_and_no_destination(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    array, dst = pytest.importorskip("jax").numpy.arange(6.0), np.zeros(6)
    assert "staged" in restride.explain(array, dst)
    restride.copy(array, dst)
    assert dst.tolist() == [0, 1, 2, 3, 4, 5]
    with pytest.raises(ValueError, match="read-only"):
        restride.copy(dst, array)
