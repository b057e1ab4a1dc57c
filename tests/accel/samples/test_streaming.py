"""Data sets that are run a few samples at a time, on several cores."""

import os
import sys
import threading
import tracemalloc

import numpy as np
import pytest
from onnx_models import Network
from PIL import Image
from support import ROOT

import accel
import isa
from accel.samples import Preparation, evaluate, read_samples
from accel.samples._cores import in_order


@pytest.fixture(autouse=True)
def three_cores(monkeypatch):
    monkeypatch.setattr("accel.samples._evaluate.thread_count", lambda: 3)


@pytest.fixture(scope="module")
def averager(tmp_path_factory):
    """It takes 192 KiB for each sample, and gives 12 bytes."""
    net, path = Network(), tmp_path_factory.mktemp("averager") / "model.onnx"
    return accel.compile(net.save(path, net.GlobalAveragePool(net.input(1, 3, 128, 128))), "cpu")


def opened(model, path):
    return read_samples([path], list(model.inputs), lambda: model.inputs, Preparation())


def save_pictures(path, x):
    path.mkdir()
    for number, each in enumerate(x):
        Image.fromarray(np.uint8(each.transpose(1, 2, 0) * 255)).save(path / f"{number:03}.bmp")


WRITERS = {
    "x.npy": np.save,
    "x.npz": lambda path, x: np.savez(path, input=x),
    "compressed.npz": lambda path, x: np.savez_compressed(path, input=x),
    "pictures": save_pictures,
}


@pytest.mark.parametrize("name", WRITERS)
def test_ten_times_the_samples_take_no_more_memory(averager, name, tmp_path):
    def peak(count):
        (folder := tmp_path / str(count)).mkdir()
        levels = np.arange(count, dtype=np.float32) % 2
        WRITERS[name](folder / name, np.tile(levels[:, None, None, None], (1, 3, 128, 128)))
        tracemalloc.start()
        try:
            [y] = evaluate(averager, opened(averager, folder / name)).outputs.values()
            most = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert np.array_equal(y[:, 0].ravel(), levels)
        return most

    # The further samples are 42 MiB. The slack is for how many passes happen to be under way.
    assert peak(25) + (3 << 20) > peak(250)


@pytest.mark.parametrize(("order", "forks"), [("C", sys.platform == "linux"), ("F", False)])
def test_several_cores_give_the_results_of_one_call(order, forks, tmp_path, monkeypatch):
    model = accel.compile(ROOT / "examples/digits.onnx", shapes=[(3, 1, 8, 8)])
    x = np.load(ROOT / "examples/digits.npz")["input"][:200]
    np.save(tmp_path / "x.npy", np.asarray(x, order=order))
    expected, run = model(x), model.run

    def signed_run(*inputs):
        (tmp_path / f"by {os.getpid()} {threading.get_ident()}").touch()
        return run(*inputs)

    monkeypatch.setattr(model, "run", signed_run)
    monkeypatch.setattr("accel.samples._cores._FORKS", forks)
    for limit in (None, 100):
        result = evaluate(model, opened(model, tmp_path / "x.npy"), limit, check=bool(limit))
        assert np.array_equal(*result.outputs.values(), expected[:limit])
    assert result.check.mismatch is None
    assert len(list(tmp_path.glob("by *"))) > 2


def test_a_workers_refusal_reaches_the_caller(tmp_path):
    net = Network()
    model = accel.compile(net.save(tmp_path / "m.onnx", net.Abs(net.input(1, 4, dtype="int8"))))
    np.save(tmp_path / "x.npy", np.arange(160).reshape(40, 4))
    with pytest.raises(isa.Error, match="the input 'input0'"):
        evaluate(model, opened(model, tmp_path / "x.npy"))


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forks only on Linux")
def test_a_worker_that_dies_is_reported():
    with pytest.raises(isa.Error, match="a worker died"):
        list(in_order(os._exit, iter(range(9)), 2))


def test_faults_late_in_a_file_are_found_before_any_sample_runs(averager, tmp_path):
    x, path = np.zeros((9, 3, 128, 128), np.float32), tmp_path / "x.npz"
    x[7, 2, 5, 6] = np.nan
    np.savez(path, input=x)
    with pytest.raises(isa.Error, match=r"has NaN at \(7, 2, 5, 6\)"):
        opened(averager, path)
    content = bytearray(path.read_bytes())
    content[-1000] ^= 1
    path.write_bytes(content)
    with pytest.raises(isa.Error, match="its member 'input' is damaged"):
        opened(averager, path)
    np.save(path := tmp_path / "x.npy", x)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(isa.Error, match="is not a complete"):
        opened(averager, path)
