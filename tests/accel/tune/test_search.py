"""The search of the library's schedules, for the accelerator."""

import dataclasses

import numpy as np
from graphs import an_input, graph_to, one_product, placed_alone, recorded
from tuning import InProcess, lines_of

import isa
from accel import graph, strategy, target, tune
from accel.graph import ir
from accel.graph._tuning import Network
from accel.strategy import Window
from accel.tune import _trials
from accel.tune._log import Log
from accel.tune._records import Candidate, Record
from accel.tune._search import Budget, Search

# So small that many tilings cannot fit.
CRAMPED = isa.Config(inp_bytes=1024, wgt_bytes=1024, acc_bytes=1024)


def test_every_candidate_builds_and_the_search_comes_within_1_percent_of_the_best(log):
    x, w = np.zeros((1, 1, 4, 48)), np.random.default_rng(0).integers(-9, 9, (1, 1, 48, 32))
    rounding = recorded(isa.Requant(multiplier=3, shift=8))
    network = one_product(ir.Conv, x, "int8", w, "int8", Window.of(1), rounding=rounding)
    placed = placed_alone(network, where := target.create("vta", CRAMPED))
    [task] = Network([placed], [placed.kernel.result]).tasks(where)
    Search(Log.read(log, create=True), InProcess(), Budget(trials=10)).explore([task])
    found = [line["cycles"] for line in lines_of(log)]

    space = task.spaces["integer"]
    fits = np.isfinite(space.costs())
    choices = (Candidate.of("integer", space.choice_at(at)) for at in np.argwhere(fits))
    every = [_trials.measure((task, candidate)).cost for candidate in choices]
    assert 5 * len(found) < len(every) < fits.size
    default = _trials.measure((task, task.default)).cost
    assert min(found) <= 1.01 * min(every) < default


def test_a_users_strategy_is_searched_with_the_librarys(log, in_process, monkeypatch):
    def mine(workload, where, wanted):
        own = strategy.table().choose(workload, where, wanted, "integer").implementation

        def write():
            cfg, choice = tune.get_config(), own.space.best()[0]
            cfg.define_knob("channels", own.space.knobs["tile_c"])
            return own.space.schedule(choice | {"tile_c": cfg["channels"].val})

        return dataclasses.replace(own, space=tune.TemplateSpace(write))

    weights = np.random.default_rng(0).integers(-9, 9, (32, 16))
    network = one_product(ir.Dense, np.zeros((1, 16)), "int8", weights, "int8")
    monkeypatch.setitem(strategy.table()._strategies["dense", "vta"], "mine", mine)
    with tune.Dispatch(log, tune_missing=True, trials=6):
        model = graph.compile_graph(network)
    tried = [line for line in lines_of(log) if line.get("strategy") == "mine" and "cycles" in line]
    assert {line["knobs"]["channels"] for line in tried} == {1, 2}
    x = np.arange(16)
    assert model.run(x).cycles <= min(line["cycles"] for line in tried)
    np.testing.assert_array_equal(model(x), [weights @ x])


def two_layers_of_two_bits():
    """One workload twice. Only the second layer could have its data as bit planes."""
    rng, layer = np.random.default_rng(0), an_input((1, 32), "uint2")
    x = wanted = isa.IntType.parse("uint2").random((1, 32), rng)
    for name in ("first", "second"):
        w = rng.integers(-1, 2, (32, 32), np.int8)
        rounding = recorded(isa.Requant(low=0, high=3), "uint2")
        layer = ir.Dense(layer, ir.constant(w, "int8"), rounding=rounding).named(name)
        wanted = (wanted.astype(int) @ w.T).clip(0, 3)
    kernels = graph.kernels_for(model := graph_to(layer))
    network = Network(graph.plan.place(kernels, target.create("llvm")), kernels.outputs.values())
    return model, [network.task(placed) for placed in network.layers], x, wanted


def test_a_layer_whose_data_is_not_packed_takes_a_logged_bit_serial_kernel(log):
    model, [task, _], x, wanted = two_layers_of_two_bits()
    assert task.default.strategy == "integer"
    winner = Candidate.of("bitserial", task.spaces["bitserial"].best()[0])
    Log.read(log, create=True).append(Record(task.key, winner, 1e-6, verified=True, default=2e-6))
    run = graph.compile_graph(model, "cpu", log=log).run(x)
    assert [layer.strategy for layer in run.layers] == ["bitserial"] * 2
    np.testing.assert_array_equal(run.outputs["y"], wanted)


def test_layers_that_share_a_key_but_no_candidate_each_get_a_winner(log):
    _, [task, _], _, _ = two_layers_of_two_bits()
    tasks = [
        dataclasses.replace(
            task,
            strategies={name: task.strategies[name]},
            default=Candidate.of(name, own.best()[0]),
        )
        for name, own in task.spaces.items()
    ]
    steps = iter(range(50))  # so that a search without end fails
    search = Search(Log.read(log, create=True), InProcess(), Budget(1), lambda *_: next(steps))
    search.explore(tasks)
    search.crown(tasks)
    winners = {record.candidate.strategy for record in search.log.winners(task.key)}
    assert winners == {"integer", "bitserial"}
