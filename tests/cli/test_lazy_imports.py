"""The command line as a separate process, in which imports are lazy."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.commands import COMMANDS, write_command_inputs
from tests.support.tables import REPOSITORY_ROOT, SAMPLE_PATH


def run_in_subprocess(arguments):
    """Run a command in the working directory. Its stderr lists the imported modules."""
    return subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "segmentation", *arguments],
        env=os.environ | {"PYTHONPATH": str(REPOSITORY_ROOT)},
        capture_output=True,
        encoding="utf-8",
        check=True,
    )


@pytest.mark.parametrize(
    ("arguments", "required_module", "forbidden_modules"),
    [
        pytest.param(["--help"], "click", "pandas numpy", id="help"),
        pytest.param(
            ["label", SAMPLE_PATH, "--model", "model.json", "--out", "out.csv"],
            "click",
            "sklearn scipy plotly streamlit sqlglot",
            id="label",
        ),
        pytest.param(
            ["fit", SAMPLE_PATH, "--out", "out.csv"],
            "sklearn.cluster._kmeans",
            "sklearn.cluster._dbscan scipy.stats duckdb kneed plotly streamlit sqlglot pydantic",
            id="fit",
        ),
    ],
)
def test_command_imports_only_what_it_needs(
    cli, model, arguments, required_module, forbidden_modules
):
    model.save("model.json")
    import_log = run_in_subprocess(arguments).stderr
    imported_modules = {line.split("|")[-1].strip() for line in import_log.splitlines()}
    assert required_module in imported_modules
    # `importlib.import_module` logs a package's submodules, but not the package itself.
    forbidden_prefixes = tuple(f"{name}." for name in forbidden_modules.split())
    assert not [name for name in imported_modules if f"{name}.".startswith(forbidden_prefixes)]


def test_lazy_and_eager_imports_give_the_same_output(cli):
    write_command_inputs(1_000)
    output_path = Path("out.csv")
    assert COMMANDS
    for command_line in COMMANDS.values():
        arguments = shlex.split(command_line)
        output_path.write_bytes(b"")
        lazy_stdout = run_in_subprocess(arguments).stdout
        lazy_output = output_path.read_bytes()

        output_path.write_bytes(b"")
        eager_result = cli(*arguments)
        assert eager_result.exit_code == 0, command_line
        assert eager_result.stdout == lazy_stdout, command_line
        assert output_path.read_bytes() == lazy_output, command_line
