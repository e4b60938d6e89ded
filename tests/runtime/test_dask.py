"""Kernels in the tasks of a local cluster of two processes."""

import os
import pickle

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal

import clnb

SOURCE = '#include "factor.h"\nkernel void scale(global int* y, global const int* x) { y[get_global_id(0)] = FACTOR * x[get_global_id(0)]; }'


@pytest.fixture(scope="module")
def client():
    cluster = LocalCluster(n_workers=2, threads_per_worker=2, dashboard_address="127.0.0.1:0")
    with cluster, Client(cluster) as client:
        yield client


@pytest.fixture
def program(tmp_path):
    (tmp_path / "factor.h").write_text("#define FACTOR 3")
    program = clnb.compile(SOURCE, ["-I", str(tmp_path)])
    (tmp_path / "factor.h").unlink()  # a worker may be on another machine
    return program


def test_each_worker_compiles_once_for_its_own_device(client, program):
    def count_work():
        from clnb import compiler
        from clnb.runtime.launching import plans

        clnb.work = []
        for owner, name in (compiler, "import_program"), (plans, "Pipeline"):
            real = getattr(owner, name)
            setattr(
                owner, name, lambda *a, n=name, real=real, **k: clnb.work.append(n) or real(*a, **k)
            )

    def scaled(block, kernel):
        result = np.empty_like(block)
        kernel(result, block)
        return result

    client.run(count_work)
    x = da.arange(64_000, chunks=1000, dtype=np.int32)
    for worker in client.nthreads():
        # Named apart, or the scheduler could reuse results that the other worker still holds.
        y = da.map_blocks(scaled, x, program.scale, name=f"on-{worker}", meta=np.empty(0, np.int32))
        y = client.compute(y, workers=[worker]).result()
        assert_array_equal(y, 3 * np.arange(64_000))
    done = client.run(lambda: (os.getpid(), clnb.work))
    assert [work for _, work in done.values()] == [["import_program", "Pipeline"]] * 2
    assert len({os.getpid(), *(pid for pid, _ in done.values())}) == 3


def test_a_worker_can_be_told_its_device(client):
    assert set(client.run(clnb.use, clnb.use()).values()) == {clnb.use()}


def test_errors_come_back_whole(client, program):
    ones = np.ones(4, np.int32)
    with pytest.raises(clnb.KernelFault, match="has 4 elements") as raised:
        client.submit(program.scale, ones, ones, global_size=5, check=True).result()
    assert (raised.value.kind, raised.value.global_id) == ("out_of_bounds", (4, 0, 0))
    with pytest.raises(clnb.ArgumentError) as raised:
        client.submit(program.scale, ones, np.ones(4)).result()
    assert raised.value.parameter == "x"


def test_a_launch_and_a_program_can_be_sent(client, program):
    ones = np.ones(4, np.int32)
    launch = client.submit(program.scale, ones.copy(), ones).result()
    assert_array_equal(launch.wait().outputs["y"], 3)
    assert pickle.loads(pickle.dumps(program)).spirv == program.spirv
