"""Campaign records from releases 2 and 3 can be evaluated. Never regenerate the fixtures."""

import segmentation as sg
from tests.support.stored_files import VERSION_2_DIRECTORY, VERSION_3_DIRECTORY, assert_same_csv

RESULT_COLUMNS = ["customer_id", "annual_spend"]


def test_version_2_record_keeps_its_control_group():
    labeled = sg.read_table(VERSION_2_DIRECTORY / "labelled.csv")
    campaign = sg.load_campaign(VERSION_2_DIRECTORY / "campaign.json")
    evaluation = sg.evaluate(campaign, labeled[RESULT_COLUMNS])
    expected_count = (labeled["control_group"] == "yes").sum()
    assert expected_count > 0
    assert evaluation.overall["control"] == expected_count


def test_version_3_record_gives_the_stored_results(tmp_path):
    results = sg.read_table(VERSION_3_DIRECTORY / "customers.csv")[RESULT_COLUMNS]
    evaluation = sg.evaluate(sg.load_campaign(VERSION_3_DIRECTORY / "campaign.json"), results)
    evaluation.table.to_csv(tmp_path / "results.csv", index=False)
    assert_same_csv(tmp_path / "results.csv", VERSION_3_DIRECTORY / "campaign_results.csv")
