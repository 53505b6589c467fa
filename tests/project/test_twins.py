"""A kernel, its stub and its NumPy twin offer the same calls, so one type check covers both."""

import ast
import inspect
from importlib import import_module
from pathlib import Path

import pytest

from plainfit import _kernels

NATIVE = Path(_kernels.__file__).parent / "native"
KERNELS = pytest.mark.parametrize("kernel", _kernels.__all__)


def declared(scope):
    """Yield the dotted name and the syntax of each public thing in a stub."""
    for node in scope.body:
        name = node.target.id if isinstance(node, ast.AnnAssign) else getattr(node, "name", "_")
        if isinstance(node, ast.AnnAssign) and (node.value or not isinstance(scope, ast.Module)):
            continue  # a type alias, or an attribute that only instances have
        if name == "__init__" or not name.startswith("_"):
            yield name, node
            if isinstance(node, ast.ClassDef):
                yield from ((f"{name}.{inner}", part) for inner, part in declared(node))


def stub_of(kernel):
    return dict(declared(ast.parse((NATIVE / f"{kernel}.pyi").read_text(encoding="utf-8"))))


def find(module, dotted):
    for name in dotted.split("."):
        module = getattr(module, name, None)
    return module


def test_every_kernel_is_listed():
    assert {path.stem for path in NATIVE.glob("*.pyx")} - {"cpu"} == set(_kernels.__all__)


@KERNELS
def test_the_twin_has_the_stubs_signatures(kernel):
    twin = import_module(f"plainfit._kernels.fallback.{kernel}")
    for name, node in stub_of(kernel).items():
        found = find(twin, name)
        assert found is not None, f"the twin lacks {name}"
        if isinstance(node, ast.FunctionDef) and inspect.isfunction(found):
            arguments = node.args.posonlyargs + node.args.args + node.args.kwonlyargs
            assert list(inspect.signature(found).parameters) == [a.arg for a in arguments], name


@KERNELS
def test_the_stub_describes_the_module_in_use(kernel):
    module, stub = getattr(_kernels, kernel), stub_of(kernel)
    assert [name for name in stub if find(module, name) is None] == []
    compiled = [name for name, value in vars(module).items() if inspect.isbuiltin(value)]
    own = [name for name in compiled if getattr(module, name).__self__ is module]
    assert [name for name in own if not name.startswith("_") and name not in stub] == []
