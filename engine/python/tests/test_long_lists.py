"""The memory that lists of very many arrays take. Each case runs in a process of its own."""

import itertools
import subprocess
import sys

import pytest

import restride

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's counts of memory")

PRELUDE = """
import resource, numpy as np, restride

def used(what):
    line = next(line for line in open("/proc/self/status") if line.startswith(what))
    return 1024 * int(line.split()[1])

COUNT = 2**18
whole, other, index = np.ones((COUNT, 2), "u1"), np.zeros((COUNT, 2), "u1"), np.array([1, 0])
srcs, dsts = [*whole], [*other]
np.random.default_rng(1).shuffle(srcs), np.random.default_rng(2).shuffle(dsts)
restride.copy(np.ones(1 << 22), np.ones(1 << 22, "f4"))
"""
CALLS = [
    "restride.concat(srcs, other.ravel())",
    "restride.split(whole.ravel(), dsts)",
    "restride.copy_many(srcs, dsts)",
    "restride.copy_indexed(srcs, dsts, src_index=index)",
]


def output_of(program):
    return subprocess.check_output([sys.executable, "-c", PRELUDE + program], text=True).split()


@pytest.mark.parametrize("call", CALLS)
def test_a_piece_takes_at_most_300_bytes(call):
    grown, is_copied = output_of(f"""
open("/proc/self/clear_refs", "w").write("5")
before = used("VmRSS")
{call}
print((used("VmHWM") - before) / COUNT, other.all())
""")
    assert float(grown) <= 300
    assert is_copied == "True"


@pytest.mark.parametrize("call", CALLS)
def test_a_lack_of_memory_raises_with_nothing_written(call):
    assert output_of(f"""
resource.setrlimit(resource.RLIMIT_DATA, (used("VmData") + (12 << 20), -1))
try:
    {call}
except MemoryError:
    print(other.any())
""") == ["False"]


def test_a_list_past_the_limit_is_refused_before_its_pieces_are_looked_at():
    with pytest.raises(ValueError, match="limit"):
        restride.concat(itertools.repeat("no array"), bytearray(1))
