"""Two GPUs, as the fake driver in `tests/` plays them. Each test runs in a process of its own."""

import contextlib
import ctypes
import os
import subprocess
import sys
import time
import types
import weakref
from pathlib import Path

import numpy as np
import pytest
from producer import Array

import restride

CUDA, MANAGED = 2, 13


@pytest.fixture(scope="module")
def fake_driver(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    subprocess.run([Path(__file__).parents[3] / "tests/driver/build.sh", folder], check=True)
    names = ["LD_LIBRARY_PATH", "RESTRIDE_NVRTC", "RESTRIDE_CACHE"]
    return os.environ | dict.fromkeys(names, str(folder))


def current_gpu(driver):
    return driver.fake_current_gpu()


def select(driver, gpu):
    context = ctypes.c_void_p()
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), gpu)
    driver.cuCtxSetCurrent(context)


def on(gpu, kind=Array):
    return kind(np.ones((4, 4)), (CUDA, gpu))


def the_current_device_stays(driver):
    for gpu in (-1, 0):
        if gpu >= 0:
            select(driver, gpu)
        for src in (on(1), np.ones((4, 4))):
            restride.explain(src, on(1))
            restride.copy(src, on(1))
            with pytest.raises(ValueError, match="broadcast"):
                restride.copy(np.ones(3), on(1))
            assert (current_gpu(driver), driver.fake_gpu_of_last_work()) == (gpu, 1)


def a_tensor_need_not_be_on_the_current_device(driver):
    class Tensor(Array):
        requires_grad = False

        def is_neg(self):
            return False

        def storage_offset(self):
            return 0

        def __dlpack__(self, **options):
            assert current_gpu(driver) == self.device[1]
            return super().__dlpack__(**options)

    @contextlib.contextmanager
    def device(gpu):
        before = current_gpu(driver)
        select(driver, gpu)
        yield
        select(driver, before)

    cuda = types.SimpleNamespace(device=device, current_stream=lambda _: 0)
    sys.modules["torch"] = types.SimpleNamespace(Tensor=Tensor, cuda=cuda, __version__=(9, 9))
    sys.modules["torch.autograd.graph"] = types.SimpleNamespace(increment_version=id)
    select(driver, 0)
    restride.copy(on(1, Tensor), on(1, Tensor))
    assert (current_gpu(driver), driver.fake_gpu_of_last_work()) == (0, 1)


def explain_gives_other_libraries_a_real_stream(_):
    src, dst = on(0), on(0)
    restride.explain(src, dst)
    assert src.streams == dst.streams == [1]


def managed_memory_is_on_the_gpu_that_the_driver_names(driver):
    select(driver, 1)
    address = ctypes.c_uint64()
    driver.cuMemAllocManaged(ctypes.byref(address), 128, 1)
    managed = Array(np.ones((4, 4)), (MANAGED, 0), data=address.value)
    select(driver, 0)
    restride.copy(on(1), managed)
    assert driver.fake_gpu_of_last_work() == 1

    view = np.from_dlpack(managed)
    assert view.__dlpack_device__() == (MANAGED, 0)
    restride.copy(view, dst := on(0))
    assert np.array_equal(dst.array, view)


def arrays_are_kept_until_the_gpu_is_done(driver):
    select(driver, 0)
    # Only a thread that has the GIL can let go of one.
    sys.setswitchinterval(1000)
    for _ in range(3):
        src = on(0)
        memory = weakref.ref(src.array)
        restride.copy(src, on(0))
        del src
        assert memory() is not None
        deadline = time.monotonic() + 10
        while memory() is not None and time.monotonic() < deadline:
            time.sleep(0.001)
        assert memory() is None


def a_given_stream_is_the_one_that_other_libraries_order(driver):
    select(driver, 0)
    stream = ctypes.c_void_p()
    driver.cuStreamCreate(ctypes.byref(stream), 1)
    src, dst = on(0), on(0)
    restride.copy(src, dst, stream.value)
    assert src.streams == dst.streams == [stream.value]


SCENARIOS = [
    arrays_are_kept_until_the_gpu_is_done,
    a_given_stream_is_the_one_that_other_libraries_order,
    the_current_device_stays,
    a_tensor_need_not_be_on_the_current_device,
    explain_gives_other_libraries_a_real_stream,
    managed_memory_is_on_the_gpu_that_the_driver_names,
]


@pytest.mark.parametrize("name", [scenario.__name__ for scenario in SCENARIOS])
def test_with_two_gpus(fake_driver, name):
    assert subprocess.run([sys.executable, __file__, name], env=fake_driver).returncode == 0


def test_the_command_line_times_a_copy_on_the_oldest_driver(fake_driver, tmp_path):
    np.save(tmp_path / "in.npy", np.eye(3))
    command = ["layout-planner", "copy", "--device", "cuda", "in.npy", "out.npy"]
    assert "1.500 ms" in subprocess.check_output(command, env=fake_driver, cwd=tmp_path, text=True)


if __name__ == "__main__":
    globals()[sys.argv[1]](ctypes.CDLL("libcuda.so.1"))
