"""Code that runs on a sandbox's own interpreter must not need a newer Python than its documented minimum."""

import ast
import sys
from pathlib import Path

import pytest

from thrice.world import portable
from thrice.world.sandboxes import _inside

MINIMUM_VERSIONS = {_inside: (3, 8), portable: (3, 11)}
MEDIA_LIBRARIES = {"av", "PIL", "playwright", "pypdfium2"}


def list_module_params():
    params = []
    for package in MINIMUM_VERSIONS:
        directory = Path(package.__file__).parent
        for path in sorted(directory.glob("*.py")):
            params.append(pytest.param(package, path, id=f"{directory.name}/{path.name}"))
    return params


def iter_annotations(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.arg | ast.AnnAssign) and node.annotation:
            yield node.annotation
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.returns:
            yield node.returns


def has_future_annotations(tree):
    return any(isinstance(node, ast.ImportFrom) and node.module == "__future__" for node in tree.body)


def find_undefined_annotation_names(source):
    """Return the names that an annotation uses before they exist at run time, which only Python 3.14 allows."""
    tree = ast.parse(source)
    if has_future_annotations(tree):
        return set()
    defined_names = set(vars(sys.modules["builtins"]))
    undefined_names = set()
    for statement in tree.body:
        for annotation in iter_annotations(statement):
            undefined_names |= {node.id for node in ast.walk(annotation) if isinstance(node, ast.Name)} - defined_names
        match statement:
            case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
                defined_names.update(alias.asname or alias.name.partition(".")[0] for alias in aliases)
            case ast.ClassDef(name=name) | ast.FunctionDef(name=name) | ast.Assign(targets=[ast.Name(id=name)]):
                defined_names.add(name)
    return undefined_names


@pytest.mark.parametrize(("package", "path"), list_module_params())
def test_module_is_valid_on_its_minimum_python_version(package, path):
    source = path.read_text("utf-8")
    tree = ast.parse(source, str(path), feature_version=MINIMUM_VERSIONS[package])
    assert find_undefined_annotation_names(source) == set()
    # Python 3.8 cannot evaluate `list[str]` or `str | None`.
    if MINIMUM_VERSIONS[package] < (3, 10) and list(iter_annotations(tree)):
        assert has_future_annotations(tree)


@pytest.mark.parametrize(("package", "path"), list_module_params())
def test_module_imports_only_what_a_sandbox_provides(package, path):
    module_names = set()
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            module_names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module_names.add(node.module)
    external_packages = {name.partition(".")[0] for name in module_names if not name.startswith(f"{package.__name__}.")}
    assert external_packages - sys.stdlib_module_names <= (MEDIA_LIBRARIES if package is portable else set())


@pytest.mark.parametrize(
    ("source", "expected_names"),
    [
        ("class Node:\n    def copy(self) -> Node: ...", {"Node"}),
        ("if TYPE_CHECKING:\n    from PIL import Image\ndef show(image: Image): ...", {"Image"}),
        ("from pathlib import Path\ndef show(path: Path, image: 'Image') -> list[str]: ...", set()),
    ],
)
def test_annotation_check_detects_deferred_evaluation(source, expected_names):
    assert find_undefined_annotation_names(source) == expected_names
