"""From the text of LLVM IR to machine code, which is cached and loaded into this process."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import llvmlite
from llvmlite import binding as llvm

from accel.backends.llvm._processor import Processor, baseline
from accel_plumbing import cached

_DEFINITION = re.compile(r"^define [^{\n]*", re.MULTILINE)
_CONSTANT_MASK = re.compile(
    r"^(.*call void @llvm\.masked\.store\.v\d+i\d+\..*, )"
    r"<([1-5]?\d|6[0-4]) x i1> (<i1 [^>]*>)(\).*)$",
    re.MULTILINE,
)


def _machine(cpu: Processor, to_load: bool) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    model: dict[str, object] = {"jit": True} if to_load else {"reloc": "pic", "codemodel": "small"}
    if cpu.core:
        model["abiname"] = cpu.core.abi
    if cpu.is_bare_metal:  # RISC-V's small model reaches only the lowest 2 GiB, where RAM is not.
        model |= {"reloc": "static", "codemodel": "medium" if cpu.pointer_bits == 64 else "small"}
    target = llvm.Target.from_triple(cpu.triple)
    return target.create_target_machine(cpu=cpu.name, features=cpu.flags, opt=3, **model)


def optimised(source: str, cpu: Processor) -> Any:
    machine, module = _machine(cpu, to_load=False), llvm.parse_assembly(source)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    for function in module.functions if cpu.core else ():  # or Arm's code needs a C++ runtime
        function.add_function_attribute("nounwind")
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
    passes.getModulePassManager().run(module, passes)
    if cpu.core:
        return module
    text, count = _CONSTANT_MASK.subn(_with_opaque_mask, str(module))
    return llvm.parse_assembly(text) if count else module


def _with_opaque_mask(store: re.Match[str]) -> str:
    """The same store, with its mask passed through empty assembly so that it is no constant.

    Where one lane of a constant mask is set, LLVM 22 on AVX-512 forgets that a store narrows its
    value, and writes past it. Its own vectoriser makes such masks too, so this follows the passes.
    """
    call, lanes, mask, rest = store.groups()
    name = f"%mask.{store.start()}"
    return (
        f"  {name}.bits = bitcast <{lanes} x i1> {mask} to i{lanes}\n"
        f"  {name}.wide = {'bitcast' if lanes == '64' else 'zext'} i{lanes} {name}.bits to i64\n"
        f'  {name}.hidden = call i64 asm "", "=r,0"(i64 {name}.wide)\n'
        f"  {name}.same = {'bitcast' if lanes == '64' else 'trunc'} i64 {name}.hidden to i{lanes}\n"
        f"  {name} = bitcast i{lanes} {name}.same to <{lanes} x i1>\n"
        f"{call}<{lanes} x i1> {name}{rest}"
    )


def assembly(source: str, cpu: Processor) -> str:
    return _machine(cpu, to_load=False).emit_assembly(optimised(source, cpu))


def object_code(source: str, cpu: Processor, to_load: bool = False) -> bytes:
    return _machine(cpu, to_load).emit_object(optimised(source, cpu))


def portable_code(source: str, cpu: Processor) -> bytes:
    """An object that uses only the features in `cpu.flags`. The processor's name just tunes it."""
    tuned = _DEFINITION.sub(rf'\g<0> "tune-cpu"="{cpu.name}"', source)
    return object_code(tuned, dataclasses.replace(cpu, name=baseline(cpu)))


def joined(sources: Sequence[str]) -> str:
    first, *others = map(llvm.parse_assembly, sources)
    for module in others:
        first.link_in(module)
    return str(first)


def load(source: str, cpu: Processor) -> Any:
    """An engine that holds the code for as long as it lives, and has its functions' addresses."""
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine(cpu, to_load=True))
    engine.add_object_file(llvm.ObjectFileRef.from_data(_cached_object(source, cpu)))
    engine.finalize_object()
    return engine


def _cached_object(source: str, cpu: Processor) -> bytes:
    # This file's own text stands for the passes and options that it chooses.
    versions = llvmlite.__version__, llvm.llvm_version_info, Path(__file__).read_bytes()
    identity = source, cpu.triple, cpu.name, cpu.flags, versions
    return cached("llvm", identity, lambda: object_code(source, cpu, to_load=True))
