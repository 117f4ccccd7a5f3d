"""No sequence of actions in two tabs loses an edit or changes a recorded campaign."""

import shutil
import tempfile
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from segmentation.pipeline.spec import Spec
from segmentation.project import campaigns, choices, edits, snapshots
from segmentation.project.directory import ProjectDirectory
from segmentation.project.project import Project
from tests.support.messages import raises_code
from tests.support.projects import CUSTOMERS, build_upload, set_control_group
from tests.support.tables import SAMPLE_FEATURES

MONTHLY_UPLOADS = [build_upload(CUSTOMERS[offset:], f"{offset}.csv") for offset in (0, 10, 20)]
TAB_INDICES = st.integers(0, 1)
SPEC_CHANGES = [{"k": 2}, {"k": 4}, {"scaling": "minmax"}, {"scaling": "auto"}]


def get_fit_identity(fit):
    """Return the inputs and parameters that distinguish `fit` from the project's other fits."""
    weights = {feature.name: feature.weight for feature in fit.model.inputs}
    return fit.source, fit.spec.preparation_key, weights, fit.model.scaling, len(fit.model.clusters)


class ProjectStateMachine(RuleBasedStateMachine):
    """Two `Project` objects on one directory, like tabs that are served by two processes."""

    def __init__(self):
        super().__init__()
        self.directory = ProjectDirectory(Path(tempfile.mkdtemp()) / "project")
        self.tabs = [Project(self.directory), Project(self.directory)]
        spec = Spec(features=("salary",), max_k=5)
        snapshots.add_table(self.tabs[0], *MONTHLY_UPLOADS[0], spec=spec)
        # The fit key and segment numbers that each tab last rendered, by tab index.
        self.rendered_fits = {}
        # (fit identity, text) by (fit key, segment number, field name).
        self.expected_edits = {}
        # The bytes of each campaign record, by campaign key.
        self.expected_records = {}
        self.edit_count = 0

    def teardown(self):
        shutil.rmtree(self.directory.path.parent)

    @rule(tab_index=TAB_INDICES)
    def render_tab(self, tab_index):
        project = self.tabs[tab_index]
        self.rendered_fits[tab_index] = project.fit_key, project.model.segment_numbers

    @rule(
        tab_index=TAB_INDICES,
        segment_index=st.integers(0, 9),
        field_name=st.sampled_from(["name", "offer", "story"]),
    )
    def edit_segment_text(self, tab_index, segment_index, field_name):
        project = self.tabs[tab_index]
        current_fit = project.fit_key, project.model.segment_numbers
        fit_key, segment_numbers = self.rendered_fits.get(tab_index, current_fit)
        segment_number = segment_numbers[segment_index % len(segment_numbers)]
        self.edit_count += 1
        text = f"text {self.edit_count}"

        def set_text(segmented):
            return segmented.model.with_offer(segment_number, **{field_name: text})

        if fit_key == project.fit_key:
            edits.edit_model(project, fit_key, set_text)
            assert project.fit_key == fit_key
            edit_key = fit_key, segment_number, field_name
            self.expected_edits[edit_key] = get_fit_identity(project.fit), text
        else:
            with raises_code("concurrent_edit"):
                edits.edit_model(project, fit_key, set_text)
            del self.rendered_fits[tab_index]

    @rule(tab_index=TAB_INDICES, spec_change=st.sampled_from(SPEC_CHANGES))
    def change_spec(self, tab_index, spec_change):
        choices.update_spec(self.tabs[tab_index], **spec_change)

    @rule(tab_index=TAB_INDICES, features=st.sampled_from([["salary"], SAMPLE_FEATURES, ["age"]]))
    def choose_features(self, tab_index, features):
        choices.set_features(self.tabs[tab_index], features)

    @rule(tab_index=TAB_INDICES, conditions=st.sampled_from([(), ("age > 25",)]))
    def filter_rows(self, tab_index, conditions):
        choices.update_spec(self.tabs[tab_index], where=conditions)

    @rule(tab_index=TAB_INDICES, encoding=st.sampled_from([None, "cp1252"]))
    def set_encoding(self, tab_index, encoding):
        project = self.tabs[tab_index]
        upload = project.active_snapshot.source.upload
        choices.set_read_options(project, upload.with_options(encoding=encoding))

    @rule(tab_index=TAB_INDICES, month_index=st.integers(0, 2))
    def load_table(self, tab_index, month_index):
        snapshots.add_table(self.tabs[tab_index], *MONTHLY_UPLOADS[month_index])

    @rule(tab_index=TAB_INDICES)
    def record_campaign(self, tab_index):
        project = self.tabs[tab_index]
        set_control_group(project, 20)
        _, campaign_key = campaigns.record_campaign(project)
        record = self.directory.get_upload_path(campaign_key).read_bytes()
        self.expected_records.setdefault(campaign_key, record)

    @rule(tab_index=TAB_INDICES)
    def restart_process(self, tab_index):
        self.tabs[tab_index] = Project(self.directory)
        self.rendered_fits.pop(tab_index, None)

    @invariant()
    def check_edits_are_stored(self):
        edited_fits = [
            fit
            for snapshot in self.directory.load_state().periods
            for fit in (snapshot.fit, *snapshot.other_fits)
            if fit and fit.is_edited
        ]
        for (_, segment_number, field_name), (identity, text) in self.expected_edits.items():
            (fit,) = [fit for fit in edited_fits if get_fit_identity(fit) == identity]
            assert getattr(fit.model.get_segment(segment_number), field_name) == text

    @invariant()
    def check_campaign_records_are_unchanged(self):
        campaign_keys = [campaign.key for campaign in self.directory.load_state().campaigns]
        assert campaign_keys == list(self.expected_records)
        for campaign_key, expected_record in self.expected_records.items():
            assert self.directory.get_upload_path(campaign_key).read_bytes() == expected_record


TestProjectStateMachine = ProjectStateMachine.TestCase
TestProjectStateMachine.settings = settings(
    max_examples=settings().max_examples // 8, stateful_step_count=20
)
