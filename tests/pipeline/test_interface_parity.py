"""The library, the command line and a dashboard project agree for the same parameters."""

import json
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import example, given, settings
from hypothesis import strategies as st

import segmentation as sg
from data.generate import generate_sample_customers
from segmentation.cli import main
from segmentation.exports.tables import serialize_table
from segmentation.pipeline.spec import Spec
from segmentation.project import choices, downloads, snapshots
from segmentation.project.directory import ProjectDirectory
from segmentation.project.project import Project
from segmentation.project.state import Upload
from tests.support.messages import assert_cli_error, raises_code
from tests.support.tables import REPOSITORY_ROOT

CUSTOMERS = generate_sample_customers(240, 1, 3)
TABLES = {
    "clean": CUSTOMERS,
    "opt-outs": CUSTOMERS.assign(opt_out=["yes", "no", "no"] * 80),
    "ambiguous consent": CUSTOMERS.assign(gdpr=["yes", "no"] * 120),
    "unparsable ages": CUSTOMERS.assign(
        age=CUSTOMERS["age"].astype(str).where(CUSTOMERS.index % 5 < 2, "ask")
    ),
    "order log": pd.read_csv(REPOSITORY_ROOT / "data/orders.csv").head(1_500),
}
DEFAULT_FEATURES = None
NUMERIC_FEATURES = ("salary", "spending_score")
MIXED_FEATURES = ("age", "region")
# Each combination of table, features and filter that can be fitted.
VALID_INPUTS = [
    *(
        (table_name, features, where)
        for table_name in ("clean", "opt-outs")
        for features in (DEFAULT_FEATURES, NUMERIC_FEATURES, MIXED_FEATURES)
        for where in ((), ("age > 30",))
    ),
    ("unparsable ages", DEFAULT_FEATURES, ()),
    ("unparsable ages", NUMERIC_FEATURES, ()),
    ("order log", DEFAULT_FEATURES, ()),
]


def write_input_file(directory, table_name):
    path = Path(directory) / "table.csv"
    TABLES[table_name].to_csv(path, index=False)
    return path


def fit_with_library(path, spec):
    table = sg.read_table(path)
    model = sg.fit(table, spec.features, spec.k, scaling=spec.scaling, where=spec.where)
    return model, table


def run_fit_command(path, spec, assumptions):
    """Run `fit`, which writes out.csv beside `path`."""
    arguments = ["fit", path, "--out", path.with_name("out.csv"), "--json"]
    arguments += ["--scaling", spec.scaling, "--margin", assumptions.margin_pct]
    for feature in spec.features or ():
        arguments += ["-f", feature]
    for condition in spec.where:
        arguments += ["--where", condition]
    if spec.k:
        arguments += ["--k", spec.k]
    if assumptions.revenue_column:
        arguments += ["--revenue", assumptions.revenue_column]
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def create_project(path, spec, assumptions):
    project = Project(ProjectDirectory(path.with_name("project")))
    content = path.read_bytes()
    snapshots.add_table(project, Upload.from_bytes(path.name, content), content)
    choices.update_spec(project, **vars(spec))
    choices.update_assumptions(project, margin_pct=assumptions.margin_pct)
    return project


@settings(max_examples=settings().max_examples // 10)
@given(
    inputs=st.sampled_from(VALID_INPUTS),
    k=st.sampled_from([None, 2, 6]),
    scaling=st.sampled_from(["auto", "minmax"]),
    margin_pct=st.sampled_from([15.0, 40.0]),
)
@example(("order log", DEFAULT_FEATURES, ()), None, "auto", 15.0)
@example(("unparsable ages", DEFAULT_FEATURES, ()), 2, "auto", 40.0)
@example(("opt-outs", MIXED_FEATURES, ("age > 30",)), 6, "minmax", 15.0)
def test_interfaces_give_the_same_labels_notices_and_plan(inputs, k, scaling, margin_pct):
    table_name, features, where = inputs
    spec = Spec(features=features, k=k, scaling=scaling, where=where)
    revenue_column = None if table_name == "order log" else "annual_spend"
    assumptions = sg.Assumptions(revenue_column, margin_pct=margin_pct)
    with tempfile.TemporaryDirectory() as directory:
        path = write_input_file(directory, table_name)
        model, table = fit_with_library(path, spec)
        segmented = sg.suggest_offers(model.apply(table), assumptions).apply(table)
        expected_csv = serialize_table(segmented.to_labeled_frame())
        expected_notices = list(map(str, model.notices))
        expected_plan = sg.plan(segmented, assumptions)

        result = run_fit_command(path, spec, assumptions)
        assert result.exit_code == 0, result.output
        assert path.with_name("out.csv").read_bytes() == expected_csv
        assert json.loads(result.stdout)["notices"] == expected_notices

        project = create_project(path, spec, assumptions)
        assert downloads.export_csv(project) == expected_csv
        assert list(map(str, project.model.notices)) == expected_notices
        assert project.plan.headlines == expected_plan.headlines
        assert project.plan.assumptions_text == expected_plan.assumptions_text


@pytest.mark.parametrize(
    ("table_name", "spec", "code"),
    [
        ("clean", Spec(where=("nothing > 1",)), "column_not_found"),
        ("order log", Spec(where=("age > 30",)), "column_not_found"),
        ("ambiguous consent", Spec(), "ambiguous_consent_column"),
        ("ambiguous consent", Spec(where=("nothing > 1",)), "column_not_found"),
        ("unparsable ages", Spec(features=MIXED_FEATURES), "too_many_unparsable_cells"),
        ("unparsable ages", Spec(where=("age > 30",)), "too_many_unparsable_cells"),
    ],
)
def test_interfaces_raise_the_same_error(tmp_path, table_name, spec, code):
    path = write_input_file(tmp_path, table_name)
    assumptions = sg.Assumptions()
    with raises_code(code) as exception_info:
        model, table = fit_with_library(path, spec)
        model.label(table)
    expected_values = exception_info.value.values

    assert_cli_error(run_fit_command(path, spec, assumptions), code, **expected_values)
    with raises_code(code, **expected_values):
        downloads.export_csv(create_project(path, spec, assumptions))
