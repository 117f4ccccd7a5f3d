"""Settings and fixtures for all tests."""

import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

import segmentation as sg
from segmentation.cli import main
from tests.support.app_driver import AppDriver, clear_open_projects
from tests.support.messages import record_messages
from tests.support.tables import SAMPLE_FEATURES, SAMPLE_PATH

NO_CORPUS_REASON = "set SEGMENTATION_CORPUS to the directory of public data files"

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=int(os.environ.get("SEGMENTATION_EXAMPLES", 100)),
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")
record_messages()


def pytest_addoption(parser):
    parser.addoption(
        "--no-skips",
        action="store_true",
        help="Fail on a skipped test, unless it needs the public data.",
    )


def pytest_xdist_setupnodes():
    """Give each worker one OpenMP and BLAS thread: idle ones busy-wait and starve other workers."""
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep each file on one worker, so that its module-scoped fixtures are built once."""
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(f"{item.path.parent.name}.{item.path.stem}"))


def pytest_sessionfinish(session):
    if not session.config.getoption("--no-skips"):
        return
    reports = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped", [])
    if any(NO_CORPUS_REASON not in report.longrepr[2] for report in reports):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(autouse=True)
def data_directory(tmp_path, monkeypatch):
    """The directory of this test's projects, in place of the user's own."""
    directory = tmp_path / "projects_home"
    monkeypatch.setenv("SEGMENTATION_DATA_DIR", str(directory))
    return directory


@pytest.fixture(scope="session")
def corpus():
    """The directory of public data files."""
    directory = os.environ.get("SEGMENTATION_CORPUS")
    if not directory:
        pytest.skip(NO_CORPUS_REASON)
    return Path(directory)


@pytest.fixture(scope="session")
def sample():
    """The generated sample of 1,000 customers."""
    return sg.read_table(SAMPLE_PATH)


@pytest.fixture(scope="session")
def model(sample):
    """The sample's five segments, by salary and spending score."""
    return sg.fit(sample, SAMPLE_FEATURES)


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """A function that runs the command line in an empty directory."""
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments):
        return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)

    return run_command


@pytest.fixture
def dashboard():
    """The dashboard with no project."""
    clear_open_projects()
    return AppDriver()


@pytest.fixture
def loaded_dashboard(dashboard):
    """The dashboard with the sample loaded."""
    return dashboard.click_button("Try sample customers")
