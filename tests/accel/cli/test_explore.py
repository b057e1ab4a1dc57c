"""`accel explore`."""

import contextlib
import csv
import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from browser import column, open_page, values
from cluster import Cluster
from graphs import one_product, recorded
from support import ROOT, unavailable

import isa
import sim.rtl
from accel import graph
from accel.cli import main
from accel.graph import ir
from accel.tune._workers import Failure

DIGITS = ROOT / "examples/digits.onnx"
NAME = '<i>&"dense".accel'
SPACE = """
part = { dsps = 100 }
uop_bytes = 1024
inp_bytes = 1024
wgt_bytes = 2048
acc_bytes = 2048
block = [2, 4, 8, 16, 12]
extensions = [["requantize"], "none"]
"""


def files_in(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def rows_in(folder):
    with open(Path(folder, "points.csv"), newline="") as file:
        return {row["point"]: row for row in csv.DictReader(file)}


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    """A folder with a small model, a space, and what the local cores make of them."""
    folder, x = tmp_path_factory.mktemp("explore"), np.arange(32).reshape(1, 32)
    weights = np.random.default_rng(0).integers(-9, 9, (16, 32))
    rounding = recorded(isa.Requant(multiplier=3, shift=5))
    network = one_product(
        ir.Dense, x, "int8", weights, "int8", name="</title><b>", rounding=rounding
    )
    graph.compile_graph(network, "cpu").save(folder / NAME)
    np.save(folder / "x.npy", x)
    (folder / "space.toml").write_text(SPACE)
    arguments = ["explore", folder / NAME, "--space", folder / "space.toml", "-o", folder / "out"]
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    assert stop.value.code == 0
    return folder


class InProcess(contextlib.AbstractContextManager):
    """Saves starting the workers. A config with a latency of 13 is lost, and 14 is Ctrl-C."""

    def __init__(self, scheduler):
        pass

    def __exit__(self, *exception):
        pass

    def map(self, function, configs):
        for index, config in reversed(list(enumerate(configs))):
            if config.read_latency == 14:
                raise KeyboardInterrupt
            try:
                yield index, Failure("lost") if config.read_latency == 13 else function(config)
            except isa.Error as error:
                yield index, Failure(str(error))


@pytest.fixture
def explore(accel, done, monkeypatch):
    monkeypatch.setattr("accel.tune.internal.Workers", InProcess)

    def run(space, *options, model=done / NAME, status=0):
        Path("space.toml").write_text(space)
        return accel(
            "explore", model, "--space", "space.toml", "-o", "out", *options, status=status
        )

    return run


def test_each_point_has_its_status(done):
    rows = rows_in(done / "out")
    assert [row["status"] for row in rows.values()] == [
        *["front", "more on host"] * 3,
        *["too large"] * 2,
        *["not built"] * 2,
    ]
    assert [row["fits"] for row in rows.values()] == ["true"] * 6 + ["false"] * 2 + [""] * 2
    assert [row["host_layers"] for row in rows.values()] == ["0", "1"] * 4 + [""] * 2
    assert "the config lacks the requantize extension" in rows["p02"]["reason"]
    assert rows["p07"]["reason"] == "needs 166 DSPs of 100"
    assert rows["p09"]["reason"] == "block is 12; it must be a power of two from 2 to 128"
    assert len(list(done.glob("out/configs/*"))) == 8
    # The weights, the input and the records of the rounding are read, and the output is written.
    assert int(rows["p01"]["dram_read_bytes"]) > 16 * 32 + 32 + 16 * 16
    assert int(rows["p01"]["dram_written_bytes"]) == 16


def test_the_verilog_takes_the_predicted_cycles(accel, done):
    if advice := sim.rtl.missing("cocotb"):
        unavailable(advice)
    front = [row for row in rows_in(done / "out").values() if row["status"] == "front"]
    assert len(front) == 3
    for row in front:
        options = ["--config", done / "out" / row["config"], "--device", "vpi", "--json"]
        report = json.loads(accel("run", done / NAME, "--input", done / "x.npy", *options)[0])
        assert report["cycles"] == int(row["cycles"])
        assert report["utilization"] == pytest.approx(float(row["utilization"]))


def test_a_point_is_a_config_for_rtl_and_hls(accel, done):
    accel("rtl", "--config", done / "out/configs/p03.json", "-o", "rtl")
    accel("hls", "--config", done / "out/configs/p03.json", "-o", "hls")
    assert "`define ACCEL_BLOCK 4\n" in Path("rtl/core/accel_config.vh").read_text()


def test_a_cluster_that_loses_a_worker_gives_the_same_files(accel, done, monkeypatch):
    with Cluster() as cluster:

        def show(what, finished, total):
            if finished == 2:
                cluster.kill_worker()

        monkeypatch.setattr("accel.cli._explore.progress_bar", lambda: contextlib.nullcontext(show))
        options = ["--space", done / "space.toml", "-o", "out", "--scheduler", cluster.address]
        out, _ = accel("explore", done / NAME, *options)
        assert len(cluster.workers) == 1
    assert files_in("out") == files_in(done / "out")
    assert [line.split()[0] for line in out.splitlines()[2:5]] == ["p05", "p03", "p01"]
    assert "10 point(s): 3 on the front, 3 with more on the host, 2 too large" in out
    assert "p09, p10: block is 12" in out


def test_the_page(done):
    rows = rows_in(done / "out")
    with open_page(done / "out/index.html") as page:
        assert page.inner_text("h1") == NAME
        assert "'</title><b>'" in page.inner_text("#p02")
        assert "block is 12" in page.inner_text("#refused")
        assert page.locator("#luts circle").count() == 8
        front = page.locator("#dsps circle.front").all()
        boxes = {circle.get_attribute("data-point"): circle.bounding_box() for circle in front}
        assert sorted(boxes, key=lambda name: boxes[name]["x"]) == ["p01", "p03", "p05"]
        assert sorted(boxes, key=lambda name: boxes[name]["y"]) == ["p01", "p03", "p05"]

        page.hover("#luts circle[data-point=p03]")
        assert page.locator("circle.lit").count() == 3
        page.click("#luts circle[data-point=p03]")
        assert f"{int(rows['p03']['cycles']):,}" in page.inner_text("tr.chosen")
        page.click("#points th:has-text('LUTs')")
        largest = max(rows.values(), key=lambda row: int(row["luts"] or 0))
        assert page.get_attribute("#points tbody tr", "id") == largest["point"]


def test_buffers_that_shrink_are_said_to(explore):
    out, _ = explore("block = [8, 16]")
    assert "p1: inp_bytes 16 KiB, wgt_bytes 64 KiB, acc_bytes 64 KiB\nwrote" in out
    assert [row["acc_bytes"] for row in rows_in("out").values()] == ["65536", "131072"]
    assert Path("out/index.html").read_text().count("Unlike the base: inp_bytes 16 KiB") == 1


def test_an_onnx_model_with_symbolic_axes_and_json(accel, explore):
    model = onnx.load(DIGITS)
    model.graph.input[0].type.tensor_type.shape.dim[2].dim_param = "height"
    onnx.save(model, "open.onnx")
    assert "give its shape" in explore("batch = 1", model="open.onnx", status=2)[1]

    options = ["--shape", "1x1x8x8", "--part", "pynq", "--config", "zynq7020", "--json"]
    report = json.loads(explore("latency = [13, 32]", *options, model="open.onnx")[0])
    lost, point = report["points"]
    assert (lost["status"], lost["reason"]) == ("not built", "the model fails: lost")
    assert (report["front"], report["part"]["name"], point["fits"]) == (["p2"], "xc7z020", True)
    assert isa.Config.load(Path("out", point["config"])) == isa.PRESETS["zynq7020"]

    run = graph.compile(DIGITS, config="zynq7020").run(np.zeros((1, 1, 8, 8), np.float32))
    assert (point["cycles"], point["utilization"]) == (run.cycles, run.utilization)


def test_no_point_fits(explore):
    out, _ = explore("batch = 1", "--part", "xc7z010")
    assert "0 on the front, 1 too large for xc7z010\n  p1: needs" in out


def test_a_second_run_replaces_only_its_own_files(explore):
    explore("latency = [1, 2, 3]")
    Path("out/notes.txt").write_text("mine")
    Path("out/configs/best.json").write_text("mine")
    explore("latency = [1, 4]")
    kept = files_in("out")
    names = ["configs/best.json", "configs/p1.json", "configs/p2.json", "index.html", "notes.txt"]
    assert sorted(kept) == [".generated", *names, "points.csv"]

    explore("latency = [14, 5]", status=130)
    assert "p1, p2: the model fails: lost" in explore("latency = 13\nbatch = [1, 2]", status=2)[1]
    assert "would be lost" in explore("batch = 2", "--config", "out/configs/p1.json", status=2)[1]
    assert files_in("out") == kept

    Path("out/points.csv").write_text("edited")
    assert "points.csv was edited" in explore("latency = 14", status=2)[1]  # before any work


def test_a_size_of_an_extension_that_no_point_has_is_refused(explore):
    _, err = explore("line_length = [32, 64]", status=2)
    assert "line_length sizes the depthwise extension, which no point has" in err
    assert not Path("out").exists()


def test_the_page_of_several_models_ranked_by_an_estimate(accel, done):
    Path("space.toml").write_text('bus_bytes = [8, 16]\nextensions = ["all", "none"]')
    options = ["--space", "space.toml", "--rank", "energy", "--clock", "50MHz", "-o", "out"]
    accel("explore", DIGITS, done / NAME, *options)
    rows = rows_in("out")
    with open_page(Path("out/index.html"), width=800) as page:
        assert "at 50 MHz" in page.inner_text("header")
        listed = [rows[name] for name in column(page, "points", "point")]
        own = next(key for key in listed[0] if key.startswith("cycles:"))
        for heading, key in {
            "estimated energy": "score",
            "estimated latency": "estimated_latency_s",
            "array busy": "array_busy",
            f"{own.removeprefix('cycles:')}: cycles": own,
        }.items():
            assert values(page, "points", heading) == pytest.approx([float(r[key]) for r in listed])
        least, most = (
            pick(rows, key=lambda name: float(rows[name]["score"])) for pick in (min, max)
        )
        low, high = (page.locator(f"#luts [data-point={n}]").bounding_box() for n in (least, most))
        assert low["y"] > high["y"]
        assert "J" in page.text_content("#luts")


def run_report(accel, model, samples, point, *options):
    options = "--input", samples, "--limit", 1, "--config", Path("out", point["config"]), *options
    return json.loads(accel("run", model, *options, "--json")[0])


@pytest.mark.parametrize(
    ("rank", "key", "unit"), [("latency", "latency", "total_s"), ("energy", "energy", "total_j")]
)
def test_several_models_are_ranked_by_an_estimate(accel, explore, done, rank, key, unit):
    assumed = ["--clock", "40MHz", "--host", "vexriscv"]
    space = 'base = "gen2_ecp5"\nextensions = ["none", "gen2"]'
    report = json.loads(explore(space, DIGITS, "--rank", rank, *assumed, "--json")[0])
    plain, full = report["points"]
    assert plain["host_layers"] > full["host_layers"]
    assert report["front"] == ["p2", "p1"]  # The first leaves more to the host, and is smaller.

    models = {NAME.removesuffix(".accel"): (done / NAME, done / "x.npy", "--device", "sim")}
    models["digits"] = DIGITS, DIGITS.with_suffix(".npz")
    runs = {
        n: run_report(accel, m, x, full, *more, *assumed) for n, (m, x, *more) in models.items()
    }
    assert full["score"] == pytest.approx(sum(run[key][unit] for run in runs.values()), 1e-9, 0)
    assert full["cycles"] == sum(run["cycles"] for run in runs.values())
    for name, run in runs.items():
        assert full[f"estimated_{key}_{unit[-1]}:{name}"] == run[key][unit]
        assert rows_in("out")["p2"][f"cycles:{name}"] == str(run["cycles"])


def test_batch_sizes_are_compared_for_one_sample(explore):
    report = json.loads(explore("block = 16", "--batch", "1,4", "--json", model=DIGITS)[0])
    for point, samples in zip(report["points"], (1, 4), strict=True):
        cycles = graph.compile(DIGITS, shapes=[(samples, 1, 8, 8)]).costs().cycles
        assert (point["samples"], point["cycles"]) == (samples, cycles)
        assert point["score"] == cycles / samples
    assert report["front"] == ["p2"]

    assert "its first axis is fixed" in explore("samples = [1, 2]", status=2)[1]
    assert "--batch: 0 is not a whole" in explore("block = 8", "--batch", "0", status=2)[1]
    assert "unknown rank 'area'" in explore("block = 8", "--rank", "area", status=2)[1]


def test_a_log_applies_to_the_points_that_it_was_tuned_for(accel, explore):
    accel("tune", DIGITS, "--log", "log.jsonl", "--trials", 4)
    options = "--log", "log.jsonl", "--json"
    tuned, other = json.loads(explore("block = [16, 8]", *options, model=DIGITS)[0])["points"]
    assert (tuned["tuned"], other["tuned"]) == (True, False)
    run = run_report(accel, DIGITS, DIGITS.with_suffix(".npz"), tuned, "--log", "log.jsonl")
    assert tuned["cycles"] == run["cycles"] < graph.compile(DIGITS).costs().cycles
    assert "has no schedule" in explore("block = 8", *options, model=DIGITS)[1]
