"""Files that are shared without the customer table contain no personal data."""

import io
import re
import zipfile

import numpy as np
import pytest

import segmentation as sg
from segmentation.model.json_format import serialize_model
from segmentation.pipeline.spec import Spec
from segmentation.project import bundle, choices
from segmentation.project.state import Upload

PERSONAL_DATA_PATTERN = re.compile(r"C0\d{4}|user\d+@", re.IGNORECASE)
CONDITIONS = (
    "email NOT IN ('user1@x.test', 'USER2@x.test')",
    "customer_id <> 'C00007'",
    "email NOT LIKE 'user9@x.test'",
)


@pytest.fixture(scope="module")
def table(sample):
    table = sample.head(300)
    referrer_ids = np.resize(table["customer_id"][:6].to_numpy(), len(table))
    emails = [f"user{index}@x.test" for index in range(len(table))]
    return table.assign(email=emails, referred_by=referrer_ids)


@pytest.fixture(scope="module")
def filtered_model(table):
    return sg.fit(table, k=3, max_k=3, where=CONDITIONS)


def read_archive_text(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return "\n".join(archive.read(name).decode() for name in archive.namelist())


def test_model_file_has_no_ids_or_rare_cell_values(sample):
    table = sample.copy()
    table.loc[0, ["salary", "region"]] = ["ask Mrs Smith", "Smithville"]
    text = serialize_model(sg.fit(table, ["salary", "region"], k=3, max_k=3)).decode()
    assert "Smith" not in text
    assert "C00" not in text


def test_saved_filter_is_redacted_and_excludes_the_same_rows(filtered_model, table, tmp_path):
    path = tmp_path / "model.json"
    filtered_model.save(path)
    assert not PERSONAL_DATA_PATTERN.search(path.read_text(encoding="utf-8"))
    loaded_model = sg.load(path)
    refit = sg.fit(table, max_k=3, previous=loaded_model)
    for model in (filtered_model, loaded_model, refit):
        labeled = model.label(table)
        assert labeled.index[labeled["segment"].isna()].tolist() == [1, 2, 6, 9]


def test_saved_segment_rule_is_redacted_and_matches_the_same_rows(table):
    member_ids = tuple(table["customer_id"][:3])
    model = sg.fit(table, k=2, max_k=2, segments={"Friends": f"customer_id IN {member_ids}"})
    data = serialize_model(model.redact_personal_data())
    for member_id in member_ids:
        assert member_id.encode() not in data
    labeled = sg.load(data).label(table)
    assert labeled.index[labeled["segment_name"] == "Friends"].tolist() == [0, 1, 2]


def test_report_has_no_personal_data(filtered_model, table):
    assert not PERSONAL_DATA_PATTERN.search(sg.report(filtered_model.apply(table)))


def test_project_file_without_rows_has_no_personal_data(table):
    data = table.to_csv(index=False).encode()
    upload = Upload.from_bytes("people.csv", data)
    project = sg.Shelf().import_upload(upload, data, None, Spec(max_k=3))
    choices.update_spec(project, where=CONDITIONS)
    text_with_rows = read_archive_text(bundle.pack_project(project, include_rows=True))
    assert PERSONAL_DATA_PATTERN.search(text_with_rows)
    text_without_rows = read_archive_text(bundle.pack_project(project, include_rows=False))
    assert "customer_id" in text_without_rows
    assert not PERSONAL_DATA_PATTERN.search(text_without_rows)
