"""`--report` and `--trace`, with the pages opened in Chromium."""

import json
import re
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import onnx
import pytest
from browser import column, numbers, open_page, total, values, view
from support import ROOT, shared

import accel as sdk
import isa
import sim
from accel import Layer
from accel.report._activity import Activity
from accel.report._advice import Advisor
from accel.report._rows import rows_of
from accel.report._what_if import Outcome, Trials

EXAMPLES = ROOT / "examples"
DIGITS = [EXAMPLES / "digits.onnx", "--input", EXAMPLES / "digits.npz", "--limit", 1]
HOSTILE = "</script><b>"


@pytest.mark.slow
def test_resnet18_has_the_totals_of_the_json_in_a_small_file(accel):
    model = shared("models/resnet18_int8.onnx")
    options = ["--input", model.with_suffix(".npz"), "--limit", 1, "--report", "r.html", "--json"]
    printed = json.loads(accel("run", model, *options)[0])
    assert Path("r.html").stat().st_size < 2e6
    with open_page(Path("r.html")) as page:
        assert total(page, "cycles") == printed["cycles"]
        assert sum(numbers(page, "layers", "bytes read")) > 11e6  # the weights, at least
        page.locator("canvas").scroll_into_view_if_needed()
        assert page.locator("circle").count() == 21
        page.get_by_role("button", name="/layer4/layer4.1/conv2/Conv").click()
        assert view(page)[1] - view(page)[0] in numbers(page, "layers", "cycles")


def assert_has_the_estimates(page, printed):
    for key, figure, table in (
        ("latency", "total_s", "latencies"),
        ("energy", "total_j", "energies"),
    ):
        assert total(page, key) == printed[key][figure]
        assert sum(values(page, table, "estimated")) == pytest.approx(printed[key][figure])
        by_layer = [layer[key][figure] for layer in printed["layers"]]
        assert values(page, "layers", f"estimated {key}") == by_layer
    assert values(page, "layers", "array busy") == [row["array_busy"] for row in printed["layers"]]
    assert f"{printed['activity']['dram_read_bytes']:,}\xa0bytes" in page.inner_text("#energies")
    assert "250 MHz, the host cortex-a53" in page.inner_text("#assumed")
    with_units = page.locator("td, dd").filter(has_text=re.compile(r"\d [mµnp]?[sJ]$"))
    assert set(with_units.evaluate_all("all => all.map((e) => getComputedStyle(e).fontStyle)")) == {
        "italic"
    }


def outcomes(page):
    """For each change of hardware, the config behind its link, and the cycles that it states."""
    names = page.locator("#changes .change > span").all_text_contents()
    links = (link.get_attribute("href") for link in page.locator("#changes a").all())
    configs = (unquote(link.partition(",")[2]) for link in links)
    stated = zip(configs, numbers(page, "changes", "cycles"), strict=True)
    return dict(zip(names, stated, strict=True))


@pytest.mark.parametrize(
    ("model", "config"),
    [
        ("digits", "vta"),
        ("digits", "gen2_zynq7020"),
        pytest.param("mobilenetv1_vww_int8", "default", marks=pytest.mark.slow),
        pytest.param("mobilenetv1_vww_int8", "gen2", marks=pytest.mark.slow),
    ],
)
@pytest.mark.filterwarnings("ignore:upstream's Chisel design")
def test_every_figure_and_saving_is_what_the_command_gives(accel, model, config):
    path = DIGITS[0] if model == "digits" else shared(f"models/{model}.onnx")

    def run(*options):
        given = [path, "--input", path.with_suffix(".npz"), "--limit", 1, "--json"]
        given += ["--clock", "250MHz", "--host", "cortex-a53"]
        return json.loads(accel("run", *given, "--config", *options)[0])

    now = run(config, "--report", "r.html")
    with open_page(Path("r.html")) as page:
        for key in ("cycles", "macs", "utilization", "array_busy"):
            assert total(page, key) == now[key]
        assert_has_the_estimates(page, now)
        slower = values(page, "changes", "estimated latency")
        assert column(page, "layers", "layer") == [layer["name"] for layer in now["layers"]]
        assert numbers(page, "layers", "MACs") == [layer["macs"] for layer in now["layers"]]
        assert numbers(page, "layers", "cycles") == [layer["cycles"] for layer in now["layers"]]
        assert sum(numbers(page, "layers", "bytes read")) == total(page, "read")
        assert sum(numbers(page, "modules", "compute")) == now["cycles"]
        assert sum(numbers(page, "kinds", "cycles")) == now["cycles"]
        stated, differences = outcomes(page), column(page, "changes", "difference")
        sentences, verdict = column(page, "layers", "what"), page.inner_text("#verdict")

    then = {}
    for (change, (text, cycles)), difference in zip(stated.items(), differences, strict=True):
        Path("other.json").write_text(text)
        then[change] = run("other.json")
        assert then[change]["cycles"] == cycles
        assert difference.replace("−", "-") in (f"{cycles / now['cycles'] - 1:+.1%}", "none")
    latencies = [each["latency"]["total_s"] / now["latency"]["total_s"] for each in then.values()]
    assert np.add(slower, 1) == pytest.approx(latencies)
    best = min(then, key=lambda change: then[change]["cycles"])
    assert f"{best} saves the most: {1 - then[best]['cycles'] / now['cycles']:.0%}" in verdict

    advised = 0
    for layer, sentence in zip(now["layers"], sentences, strict=True):
        if found := re.search(r"; (.*) would save (\d+%)(.*)", sentence):
            other, advised = then[found[1]], advised + 1
            [same] = (each for each in other["layers"] if each["name"] == layer["name"])
            assert found[2] == f"{1 - same['cycles'] / layer['cycles']:.0%}"
            assert (other["cycles"] < now["cycles"]) == (found[3] == ".")
    assert advised >= 3
    if (model, config) == ("mobilenetv1_vww_int8", "default"):
        assert verdict.startswith("Depthwise conv2d layers take 57% of the cycles")
        assert then["doubling the array's side (LOG_BLOCK)"]["cycles"] > 1.1 * now["cycles"]


def test_a_tuned_model_is_compared_with_its_untuned_self_too(accel):
    accel("tune", DIGITS[0], "--log", "t.log", "--trials", 2)
    plain = json.loads(accel("run", *DIGITS, "--json")[0])
    accel("run", *DIGITS, "--log", "t.log", "--report", "r.html")
    with open_page(Path("r.html")) as page:
        assert outcomes(page)["the same hardware, without tuning"][1] == plain["cycles"]
        with page.expect_download() as download:
            page.click("#changes a:has-text('LOG_BUS_WIDTH=7')")
        assert isa.Config.load(download.value.path()) == isa.Config(bus_bytes=16)


def test_names_stay_text_in_pages_and_traces(accel):
    model = onnx.load(DIGITS[0])
    [conv, *_] = (node for node in model.graph.node if node.op_type == "Conv")
    conv.name = HOSTILE
    onnx.save(model, "<i>.onnx")
    accel("run", "<i>.onnx", *DIGITS[1:], "--report", "r.html", "--trace", "t.json")
    with open_page(Path("r.html")) as page:
        assert HOSTILE in column(page, "layers", "layer")
        assert page.inner_text("h1") == "<i>.onnx"
        page.locator("canvas").hover(position={"x": 100, "y": 30})
        assert page.inner_text("#tip").startswith(f"{HOSTILE}\n")
        assert page.locator("b").count() == 0
    events = json.loads(Path("t.json").read_text())["traceEvents"]
    origins = {(e["args"]["layer"], e["args"]["stage"]) for e in events if e["name"] == "GEMM"}
    assert {layer for layer, _ in origins} == {HOSTILE, "conv2", "classifier"}
    assert all(stage for _, stage in origins)


def test_a_programs_page_has_the_figures_of_the_json(accel):
    printed = json.loads(accel("sim", EXAMPLES / "matmul.s", "--report", "r.html", "--json")[0])
    with open_page(Path("r.html"), width=420) as page:
        for key in ("cycles", "instructions"):
            assert total(page, key) == printed[key]
        assert (total(page, "macs"), total(page, "written")) == (4 * 16 * 16, 4 * 16)
        for name, module in printed["modules"].items():
            states = [module["busy"], *module["stalls"].values(), module["idle"]]
            assert numbers(page, "modules", name) == states
        assert page.evaluate("document.documentElement.scrollWidth") <= 420


def test_the_cpu_has_a_table_and_no_timeline(accel):
    printed = json.loads(
        accel("run", *DIGITS, "--device", "cpu", "--report", "r.html", "--json")[0]
    )
    with open_page(Path("r.html")) as page:
        assert (total(page, "cycles"), total(page, "macs")) == (0, printed["macs"])
        assert page.locator("canvas").count() == 0
    _, err = accel("run", *DIGITS, "--device", "cpu", "--trace", "t.json", status=2)
    assert "no layer runs there" in err


@pytest.mark.parametrize("option", ["--report", "--trace"])
def test_a_source_is_never_written_over(accel, option):
    Path("p.s").write_text((EXAMPLES / "matmul.s").read_text())
    np.save("x.npy", np.ones((4, 16), int))
    for source in ("p.s", "x.npy"):
        assert (
            "would be lost"
            in accel("sim", "p.s", "--input", "x=x.npy", option, source, status=2)[1]
        )


def advice_for(tmp_path, work, **settings):
    builder = isa.Builder(isa.Config(**settings))
    builder.tensor(None, (1 << 18,))
    work(builder, builder.kernel([(0, 0, 0)]))
    builder.finish()
    sdk.save_report(program := builder.build(), tmp_path / "r.html")
    text = (tmp_path / "r.html").read_text()
    return re.search(r'"advice":"([^"]*)"', text)[1], sim.timing(program).cycles


def _stream(builder, _):
    builder.load("acc", 0, 0, 2000)


def _short_loads(builder, _):
    for _ in range(50):
        builder.load("acc", 0, 0, 1)


def _store(builder, _):
    builder.store("acc", 0, 0, 2000, push="compute")
    builder.nop("compute", pop="store")


@pytest.mark.parametrize(
    ("work", "bound", "knob", "change"),
    [
        (lambda b, k: b.gemm(k, loops=(99, 99)), "The array", "LOG_BLOCK", None),
        (lambda b, k: b.alu("add", k, loops=(99, 99), imm=1), "Passes over", "LOG_BLOCK", None),
        (lambda b, k: [b.gemm(k) for _ in range(400)], "The fixed cost", "larger tiles", None),
        (_stream, "Reading DRAM", "LOG_BUS_WIDTH", {"bus_bytes": 16}),
        (_short_loads, "Reading DRAM", "READ_LATENCY", {"read_latency": 16}),
        (_store, "Writing DRAM", "LOG_BUS_WIDTH", {"bus_bytes": 16}),
    ],
)
def test_advice_names_the_bound_and_a_knob_that_saves_what_it_says(
    tmp_path, work, bound, knob, change
):
    sentence, cycles = advice_for(tmp_path, work)
    assert sentence.startswith(bound)
    assert knob in sentence
    if change:
        _, fewer = advice_for(tmp_path, work, **change)
        assert sentence.endswith(f"would save {1 - fewer / cycles:.0%}.")


def test_advice_names_the_vector_lanes_where_they_are_fewer_than_a_row(tmp_path):
    def work(b, _):
        b.loop(0, 5000), b.bases(), b.vector(1, imm=0)

    second = {"extensions": isa.PRESETS["gen2"].extensions}
    sentence, cycles = advice_for(tmp_path, work, vector_lanes=4, **second)
    _, fewer = advice_for(tmp_path, work, vector_lanes=8, **second)
    assert sentence.endswith(f"(LOG_VECTOR_LANES) would save {1 - fewer / cycles:.0%}.")
    assert "LOG_VECTOR_LANES" not in advice_for(tmp_path, work, **second)[0]


def test_a_change_that_slows_the_whole_is_not_advised():
    def outcome(change, first, second, device="sim"):
        layers = [Layer("a", "dense", "sim", 9, first), Layer("b", "dense", device, 9, second)]
        return Outcome(change, isa.Config(read_latency=first), layers)

    now, activity = outcome("", 100, 100), Activity([], 100, 9, 1, 1, {"array": 100})
    [row, _] = rows_of(now.layers, {"a": activity}, {})
    slower, hosted = outcome("slower", 10, 222), outcome("hosted", 20, 0, "cpu")
    for outcomes, remedy in [
        ([slower, hosted, outcome("modest", 80, 100)], "modest would save 20%."),
        ([slower], "slower would save 90% here, but add 16% to the cycles of the whole."),
        ([hosted], "hosted would save 80% here, but leave more to the host."),
        ([outcome("idle", 99, 50)], "no change that was tried would help."),
    ]:
        assert Advisor(Trials(now, outcomes), False)(row).endswith(f"; {remedy}")
