"""Compiled loops run whether or not their machine code can be kept."""

import os
import subprocess
import sys

import pytest

LOOP = """
from statlin.numerics.compiled import compiled

@compiled
def double(x):
    return 2 * x

print(double(21))
"""


@pytest.mark.parametrize("writable", [True, False])
def test_a_loop_runs_and_is_cached_only_where_it_can_be(tmp_path, writable):
    script = tmp_path / "loop.py"
    script.write_text(LOOP)
    if not writable:
        (tmp_path / "__pycache__").touch()  # a file in a folder's place stops even the administrator
    no_folder = str(script)
    environment = {**os.environ, "HOME": no_folder, "XDG_CACHE_HOME": no_folder, "NUMBA_CACHE_DIR": ""}
    run = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True)
    assert run.stdout.strip() == "42", run.stderr
    assert bool(list(tmp_path.rglob("*.nbi"))) == writable


def test_kept_code_survives_the_renaming_of_a_class_in_another_file(tmp_path):
    script = tmp_path / "loop.py"
    script.write_text("from pairs import pair\n" + LOOP.replace("2 * x", "2 * x.first").replace("21", "pair"))
    for name in ("Pair", "Renamed"):
        kind = f"from collections import namedtuple\n{name} = namedtuple('{name}', 'first second')\n"
        (tmp_path / "pairs.py").write_text(f"{kind}pair = {name}(21, 0)")
        run = subprocess.run([sys.executable, script], capture_output=True, text=True)
        assert run.stdout.strip() == "42", run.stderr
