import subprocess
import sys

import pytest

import thrice


def test_importing_the_package_imports_no_subpackage():
    program = "import sys, thrice; print(sorted(name for name in sys.modules if name.startswith('thrice')))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "['thrice', 'thrice._version']\n"


@pytest.mark.parametrize("name", dir(thrice))
def test_exported_name_resolves(name):
    assert getattr(thrice, name) is not None


def test_unknown_name_raises_attribute_error():
    with pytest.raises(AttributeError, match="no attribute 'evaluate'"):
        _ = thrice.evaluate


def test_run_is_summarised_through_top_level_names(tmp_path):
    thrice.run_suite(suite="starter", runtimes=["reference"], trials=1, out=tmp_path)
    (results,) = thrice.open_run(tmp_path).tracks
    assert thrice.summarise(results).pass_hat_k.value == 1
