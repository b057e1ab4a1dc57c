"""Using the report and the page of an exploration, in a narrow and in a wide window."""

import re

import numpy as np
import onnx
import pytest
from browser import (
    WIDTHS,
    can_be_pointed_at,
    cells,
    chromium,
    column,
    contrast,
    numbers,
    page_in,
    view,
)
from onnx_models import Network
from playwright.sync_api import expect

import accel
import isa
import sim
from accel.cli import main

TWINS = 14  # layers of one shape, whose dots coincide
SPACE = """
bus_bytes = [8, 16]
queue_depth = [256, 512]
write_latency = [1, 2]
bitserial = [true, false]
"""
# Each text that the canvas gets, with its place, its colour, and the pixels beneath its ends.
WATCH_TEXTS = """() => {
    const prototype = CanvasRenderingContext2D.prototype, fillText = prototype.fillText;
    window.texts = [];
    prototype.fillText = function (text, x, y) {
        const { x: left, y: top } = this.getTransform().transformPoint({ x, y });
        const right = left + this.measureText(text).width;
        const under = [left, right].map((at) => [...this.getImageData(at, top, 1, 1).data]);
        texts.push({ text, right, top, ink: this.fillStyle, under });
        fillText.call(this, text, x, y);
    };
}"""


def quantised_network(folder, twins):
    """Convolutions whose names begin and end alike, and a pool that is fused into the last."""
    net, one, zero = Network(), np.float32(1), np.int8(0)
    x = np.ones((1, 16, 8, 8), np.int8)
    y, kernel = net.input(*x.shape, dtype="int8"), np.ones((16, 16, 3, 3), np.int8)
    for _ in range(twins):
        y = net.QLinearConv(y, one, zero, kernel, one, zero, one * 99, zero, pads=[1] * 4)
    model = net.model(net.MaxPool(y, kernel_shape=[2, 2], strides=[2, 2]))
    for number, node in enumerate(model.graph.node):
        node.name = f"/backbone/of/the/network/block{number}/branch/convolution/ReadVariableOp"
    onnx.save(model, path := folder / "model.onnx")
    return path, x


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("pages")


@pytest.fixture(scope="module")
def run(folder):
    path, x = quantised_network(folder, TWINS)
    run = accel.compile(path).run(x)
    accel.save_report(run, folder / "report.html")
    return run


@pytest.fixture(scope="module")
def study_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    (folder / "space.toml").write_text(SPACE)
    arguments = [quantised_network(folder, 1)[0], "--space", folder / "space.toml"]
    with pytest.raises(SystemExit) as stop:
        main(["explore", *map(str, arguments), "-o", str(folder / "out")])
    assert stop.value.code == 0
    return folder / "out/index.html"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(params=WIDTHS)
def width(request):
    return request.param


@pytest.fixture
def report(browser, folder, run, width):
    with page_in(browser, folder / "report.html", width, 520) as page:
        yield page


@pytest.fixture(params=["report", "study"])
def either(request, browser, folder, run, study_file, width):
    """A page, and the name of its long table."""
    is_report = request.param == "report"
    with page_in(browser, folder / "report.html" if is_report else study_file, width, 520) as page:
        yield page, "layers" if is_report else "points"


def span_of(run, number):
    """The first cycle and the end of the layer in a row."""
    cycles = [layer.cycles for layer in run.layers]
    return sum(cycles[: number - 1]), sum(cycles[:number])


def test_dots_are_in_sight_and_lead_to_rows_and_back(either):
    page, table = either
    for chart in page.locator("svg").all():
        chart.scroll_into_view_if_needed()
        wanted = chart.locator("circle" if table == "layers" else "circle.front")
        assert wanted.count() >= 4
        assert all(can_be_pointed_at(wanted))
    assert page.locator(".leader").count() >= 4  # so they did coincide

    name = wanted.last.get_attribute("data-point")
    row, dot = page.locator(f"#{name}"), page.locator(f"circle[data-point={name}]").first
    dot.hover()
    expect(row).to_have_class("lit")
    assert "cycles" in page.inner_text("#tip")
    dot.click()
    expect(page.locator(f"#{name}.chosen")).to_be_in_viewport(ratio=0.5)
    expect(row.locator(":focus")).to_have_count(1)
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect(dot).to_be_in_viewport()
    page.keyboard.press("Enter")
    expect(row.locator(":focus")).to_be_in_viewport()


def test_what_matters_is_in_view_and_headings_and_names_stay(either, width):
    page, table = either
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    box = page.locator(f".scroll:has(#{table})")
    box.scroll_into_view_if_needed()
    assert can_be_pointed_at(cells(page, table, "what" if table == "layers" else "status"))[1]

    down, across = box.evaluate("box => (box.scrollTo(1e5, 1e5), [box.scrollTop, box.scrollLeft])")
    assert down > 0
    assert across > 0 or width > 800
    assert can_be_pointed_at(page.locator(f"#{table} th"))[-1]
    assert all(can_be_pointed_at(page.locator(f"#{table} th.stays")))
    assert can_be_pointed_at(cells(page, table, table.removesuffix("s")))[-1]


def test_both_themes_are_legible(either):
    page, _ = either
    papers = []
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        styles = page.locator("body, .note, a:not(svg a), td, [data-layer]").evaluate_all(
            "all => all.map(getComputedStyle).map((style) => [style.color, style.backgroundColor])"
        )
        papers.append(paper := list(map(int, re.findall(r"\d+", styles[0][1]))))
        for ink in {ink for ink, _ in styles}:
            assert contrast(list(map(int, re.findall(r"\d+", ink))), paper) >= 4.5
    assert max(papers[1]) < 60 < 200 < min(papers[0])


def test_reload_and_back_keep_the_order_and_the_chosen_row(either):
    page, table = either
    first, cycles = column(page, table, "cycles"), numbers(page, table, "cycles")
    for reverse in (True, False):
        page.click(f"#{table} th:text-is('cycles'), #{table} th button:text-is('cycles')")
        assert numbers(page, table, "cycles") == sorted(cycles, reverse=reverse)
    ordered = column(page, table, "cycles")
    assert ordered != first
    one, other = (dot.get_attribute("data-point") for dot in page.locator("circle").all()[-2:])
    for name in (one, other):
        page.locator(f"circle[data-point={name}]").last.click()
    page.reload()
    assert (page.get_attribute("tr.chosen", "id"), column(page, table, "cycles")) == (
        other,
        ordered,
    )
    page.go_back()
    expect(page.locator("tr.chosen")).to_have_id(one)
    assert column(page, table, "cycles") == ordered


def test_a_fused_row_names_its_layer(report, run):
    [fused] = (n for n, layer in enumerate(run.layers, 1) if layer.strategy == "fused")
    sentence = report.inner_text(f"#layer-{fused} .advice")
    assert sentence.startswith(f"It is fused into layer {fused - 1} (block{TWINS - 1})")


def test_labels_differ_fit_and_are_legible_in_both_themes(report):
    report.evaluate(WATCH_TEXTS)
    canvas = report.locator("canvas")
    canvas.focus()
    for scheme in ("light", "dark"):
        report.emulate_media(color_scheme=scheme)
        for key in ["+", "+", "ArrowRight", "+", "+", "+", "ArrowLeft", "0"]:
            report.keyboard.press(key)
    expect(canvas).to_be_in_viewport()
    texts = report.evaluate("texts")
    assert max(each["right"] for each in texts) <= canvas.bounding_box()["width"]
    of_layers = {each["text"] for each in texts if 20 < each["top"] < 40} - {"layers"}
    assert sum(bool(re.fullmatch(r"\d+ block\d+", text)) for text in of_layers) >= 4
    assert len({text.split()[0] for text in of_layers}) == TWINS
    on_colours = [each for each in texts if each["under"][0][3]]
    assert {"GEMM", "LOAD WGT"} <= {each["text"] for each in on_colours}
    for each in on_colours:
        ink = bytes.fromhex(each["ink"].removeprefix("#"))
        assert min(contrast(ink, under) for under in each["under"]) >= 4.5, each


def test_the_keyboard_goes_from_a_row_to_an_instruction_and_its_operands(report, run):
    [program], keyboard, details = run.programs, report.keyboard, report.locator("#details")
    report.locator("#layer-5 [data-layer]").press("Enter")
    expect(report.locator("canvas")).to_be_focused()
    expect(report.locator("canvas")).to_be_in_viewport(ratio=1)
    begin, end = view(report)
    assert (begin, end) == span_of(run, 5)
    keyboard.press("+")
    keyboard.press("ArrowRight")
    assert begin + (end - begin) // 4 < view(report)[0] < view(report)[1] < end

    keyboard.press("ArrowDown")
    keyboard.press("ArrowDown")
    assert report.inner_text("#pin-place") == "compute lane"
    for _ in range(20):
        if found := re.match(r"instruction (\d+): GEMM", details.inner_text()):
            break
        keyboard.press("n")
    gemm, timing = program.instructions[index := int(found[1])], sim.timing(program)
    expect(details).to_contain_text(f"uop_end={gemm['uop_end']}")
    pinned = details.inner_text()
    assert f"cycles {timing.start[index]:,} to {timing.end[index]:,}" in pinned

    for _ in range(12):
        keyboard.press("ArrowRight")
    assert details.inner_text() == pinned
    assert "out of view" in report.inner_text("#pin-place")
    moved = view(report)
    report.reload()
    expect(details).to_have_text(pinned)
    assert view(report) == moved
    report.locator("canvas").press("Enter")
    assert view(report)[0] < timing.start[index] < timing.end[index] < view(report)[1]
    report.go_back()
    expect(report.locator("#view")).to_contain_text(f"{moved[0]:,} to")
    report.locator("canvas").press("Escape")
    expect(details).to_be_empty()


def test_the_wheel_scrolls_the_page_and_zooms_only_with_ctrl(report, run):
    canvas, tip = report.locator("canvas"), report.locator("#tip")
    canvas.hover(position={"x": 400, "y": 30})
    before = report.evaluate("scrollY")
    report.mouse.wheel(0, 40)
    report.wait_for_function("before => scrollY >= before + 40", arg=before)
    assert view(report) == (0, run.cycles)

    canvas.click(position={"x": 400, "y": 30})
    pointed, before = tip.inner_text(), report.evaluate("scrollY")
    assert report.inner_text("#details") == pointed
    report.keyboard.down("Control")
    report.mouse.wheel(0, -300)
    report.keyboard.up("Control")
    expect(report.locator("#view")).not_to_contain_text("cycles 0 ")
    assert (tip.inner_text(), report.evaluate("scrollY")) == (pointed, before)
    for _ in range(2):
        report.keyboard.press("ArrowRight")
    assert tip.inner_text() != pointed  # Another layer is under the pointer now.
    assert report.inner_text("#details") == pointed


def test_a_stall_leads_to_the_instruction_that_gives_its_token(browser, tmp_path, width):
    b = isa.Builder("gen2")
    b.tensor("picture", (1 << 16,))
    b.load("inp", 0, 0, 3)
    b.load("inp", 8, 16, 900, push="compute")
    b.load("inp", 1000, 0, 2)
    b.loop(0, 7), b.loop(1, 11), b.loop(2, 13), b.bases(src=128)
    b.vector(2, imm=0, pop="load"), b.finish()
    accel.save_report(b.build(), tmp_path / "r.html")
    with page_in(browser, tmp_path / "r.html", width) as page:
        details = page.locator("#details")
        page.locator("canvas").press("Enter")
        assert details.inner_text().startswith("stalled for load")
        assert "waits for the end of instruction 1: LOAD INP" in details.inner_text()
        page.keyboard.press("n")
        expect(details).to_contain_text(re.compile("VECTOR.*src=128.*count=7.*count=11", re.S))
        assert "count=13" not in details.inner_text()
        page.keyboard.press("p")
        page.keyboard.press("w")
        assert details.inner_text().startswith("instruction 1: LOAD INP")
        assert re.search(
            r"picture\+8 sram_base=16.*x_size=900.* push=compute", details.inner_text()
        )
