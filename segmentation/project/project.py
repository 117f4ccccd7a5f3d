"""`Project`: a stored state, and the model, segments and recipient list computed from it.

Reading a project fits nothing while the active snapshot has a stored fit. The functions that
modify it are in `choices`, `edits`, `snapshots` and `campaigns`.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from segmentation.campaign.assumptions import Assumptions
from segmentation.campaign.planning import Plan, plan, suggest_offers
from segmentation.campaign.record import Campaign, load_campaign
from segmentation.common.cache import Cache
from segmentation.common.errors import Answer, Notice, Question, SegmentationError
from segmentation.common.formatting import format_list, quote_text
from segmentation.exports.tables import infer_csv_style
from segmentation.io.file_options import CsvStyle
from segmentation.io.reader import read_table
from segmentation.model.model import Model
from segmentation.model.refit import match_previous_segments
from segmentation.model.segment import Segment
from segmentation.model.segmented import Segmented
from segmentation.parsing.dates import format_iso_date, get_current_day
from segmentation.parsing.ids import find_id_indices
from segmentation.pipeline.pipeline import Pipeline, apply_post_fit_settings, is_forecast_missing
from segmentation.pipeline.spec import Spec
from segmentation.preprocessing.preparation import apply_matching_roles
from segmentation.preprocessing.prepared_table import PreparedTable
from segmentation.project.directory import ProjectDirectory
from segmentation.project.pricing import resolve_assumptions
from segmentation.project.recipient_list import RecipientList, build_recipient_list
from segmentation.project.state import (
    CampaignEntry,
    DatasetSnapshot,
    DataSource,
    ProjectState,
    StoredFit,
    Upload,
    compute_fingerprint,
)
from segmentation.project.store import StateStore
from segmentation.schema.consent.rules import apply_rule_overrides
from segmentation.schema.table import Table


class Project:
    def __init__(self, folder: ProjectDirectory) -> None:
        self.directory, self.cache = folder, Cache()
        self.lock = self.cache.lock
        self.store = StateStore(folder, self.lock)

    @property
    def state(self) -> ProjectState:
        if self.store.is_deleted:
            self.cache.clear()
        return self.store.state

    @property
    def active_snapshot(self) -> DatasetSnapshot:
        """The table in view."""
        if (period := self.state.active_snapshot) is None:
            raise SegmentationError(
                "This project has no table. Load one first.", code="no_table_loaded"
            )
        return period

    @property
    def spec(self) -> Spec:
        """Every choice for the table in view."""
        work = self.state
        names, rules = work.display_names, work.contact_rules
        return replace(self.active_snapshot.spec, display_names=names, contact_rules=rules)

    def update_state(
        self, change: Callable[[ProjectState], ProjectState], files: Mapping[str, bytes] = {}
    ) -> None:
        """Save a change to the work. After a new margin, the untyped discounts are set anew."""

        def changed(before: ProjectState) -> ProjectState:
            after = change(before)
            period = after.active_snapshot
            if (
                period
                and period.fit
                and before.assumptions.margin_pct != after.assumptions.margin_pct
            ):
                return after.with_active_snapshot(fit=replace(period.fit, is_priced=False))
            return after

        with self.lock:
            self.store.update_state(changed, files)
            period = self.state.active_snapshot
            if period and period.fit and not period.fit.is_priced:
                # Now, so that whoever opens the project next has nothing to write.
                with suppress(SegmentationError):
                    _ = self.segmented

    def set_state_fields(self, **parts: Any) -> None:
        """Set fields of the `ProjectState`."""
        self.update_state(lambda work: replace(work, **parts))

    def read_upload(
        self, upload: Upload, slot: str = "customers", parsed_table: Table | None = None
    ) -> Table:
        """Read a file's rows as they are. `parsed_table` is the table, if already parsed."""

        def read() -> Table:
            return (
                parse_upload(upload, self.store.get_file(upload.digest))
                if parsed_table is None
                else parsed_table
            )

        return self.cache.get_or_compute(f"file {slot}", (upload.digest, upload.options), read)

    def get_csv_style(self, upload: Upload | None = None, slot: str = "customers") -> CsvStyle:
        """As the file was saved, so that a download opens in the same spreadsheet."""
        return infer_csv_style(
            self.read_upload(upload or self.active_snapshot.source.upload, slot).infer_schema()
        )

    def build_pipeline(self, source: DataSource, spec: Spec) -> Pipeline:
        """Set up the pipeline for these files and choices, on this project's cache."""
        join = self.read_upload(source.joined, "joined") if source.joined else None
        return Pipeline(
            self.read_upload(source.upload), spec, join, self.active_snapshot.previous, self.cache
        )

    @property
    def pipeline(self) -> Pipeline:
        """The pipeline for the table in view, without any feature that a step took away."""
        period, spec = self.active_snapshot, self.spec
        if period.awaited_join:
            raise _build_join_question(period.awaited_join)
        pipeline = self.build_pipeline(period.source, spec)
        prepared = pipeline.prepare_table()
        if period.previous is None and is_forecast_missing(prepared, spec):
            spec = replace(spec, features=None, weights={})
        elif spec.features:
            spec = replace(
                spec, features=tuple(filter(prepared.table.has_column, spec.features)) or None
            )
        if spec.outcome and not prepared.table.has_column(spec.outcome) and period.previous is None:
            spec = replace(spec, outcome=None, test=None)
        return replace(pipeline, spec=spec)

    @property
    def prepared_table(self) -> PreparedTable:
        """The table in view with a row per customer, whether or not it can be fitted."""
        fit = self.active_snapshot.fit
        if fit:
            return self._prepare_customers(fit)
        return self.pipeline.prepare_table()

    def _prepare_customers(
        self, fit: StoredFit, precomputed: PreparedTable | None = None
    ) -> PreparedTable:
        """Follow the stored model's own recipe, which learns nothing."""
        model = fit.model

        def follow() -> PreparedTable:
            table = apply_matching_roles(self.read_upload(fit.source.upload), fit.spec.roles)
            join = self.read_upload(fit.source.joined, "joined") if fit.source.joined else None
            prepared = model.prepare_table(table, join, model.recipe.as_of)
            return replace(prepared, table=apply_matching_roles(prepared.table, fit.spec.roles))

        key = fit.source, fit.spec.roles, model.recipe, model.schema
        return self.cache.get_or_compute("customers", key, lambda: precomputed or follow())

    def prepare_earlier_customers(self, model: Model, source: DataSource) -> PreparedTable:
        """The customers that an earlier model was made from."""

        def follow() -> PreparedTable:
            is_in_view = source.upload == self.active_snapshot.source.upload
            table = self.read_upload(source.upload, "customers" if is_in_view else "earlier")
            join = source.joined if model.recipe.join else None
            other = self.read_upload(join, "earlier joined") if join else None
            return model.prepare_table(table, other, model.recipe.as_of)

        return self.cache.get_or_compute(
            "earlier customers", (source, model.recipe, model.inputs), follow
        )

    @property
    def fit(self) -> StoredFit:
        """The stored fit of the table in view. After a change of choices, it is made now."""
        with self.lock:
            period = self.active_snapshot
            if period.fit:
                return period.fit
            fit, others = self._restore_or_create_fit(period, self.pipeline)
            self._replace_snapshot(period, replace(period, fit=fit, other_fits=others))
            return self.fit

    def _replace_snapshot(self, old: DatasetSnapshot, new: DatasetSnapshot) -> None:
        # Another process may have made other choices while this one was computing.
        self.store.update_state(
            lambda work: (
                work.with_active_snapshot(**vars(new)) if work.active_snapshot == old else work
            )
        )

    def _restore_or_create_fit(
        self, period: DatasetSnapshot, pipeline: Pipeline
    ) -> tuple[StoredFit, tuple[StoredFit, ...]]:
        """Fit the table, or bring back its edited fit. Also return the fits that stay aside."""
        found, spec = pipeline.search_k(), pipeline.spec
        # A K that was chosen for other features may be more than these allow.
        k = min(spec.k or found.elbow.advised_k, len(found.elbow.wcss))
        pipeline = replace(pipeline, spec=replace(spec, k=k, max_k=max(spec.max_k, spec.k or 1)))
        features = {(f.name, f.kind, f.weight) for f in found.matrix.features}
        chosen = features, found.scaling, k, found.rules, spec.outcome, spec.test
        for fit in period.other_fits:
            model = fit.model
            features = {(f.name, f.kind, f.weight) for f in model.inputs}
            rules = tuple(rule for rule in model.rules if rule.is_single_segment)
            own = (
                features,
                model.scaling,
                model.fitted_k or k,
                rules,
                fit.spec.outcome,
                fit.spec.test,
            )
            if (fit.source, fit.spec.preparation_key, own) == (
                period.source,
                spec.preparation_key,
                chosen,
            ):
                others = tuple(other for other in period.other_fits if other is not fit)
                return replace(fit, spec=period.spec, is_priced=False), others
        model = self._fit_model(pipeline, period)
        notices = (*model.notices, *_build_lost_feature_notices(period.spec, found.prepared.table))
        fit = StoredFit(
            period.source,
            period.spec,
            model,
            notices,
            unplaced=_find_unmatched_segments(period, model),
        )
        self._prepare_customers(fit, precomputed=found.prepared)
        return fit, period.other_fits

    def preview_model(self, k: int) -> Model:
        """Work out the model that choosing this K would give, and store nothing."""
        with self.lock:
            period, pipeline = self.active_snapshot, self.pipeline
            if period.fit and period.fit.model.fitted_k == k:
                return self.model
            other = period.with_choices(period.source, replace(period.spec, k=k))
            return self._restore_or_create_fit(
                other, replace(pipeline, spec=replace(pipeline.spec, k=k))
            )[0].model

    def _fit_model(self, pipeline: Pipeline, period: DatasetSnapshot) -> Model:
        """Names and offers come from the latest edited fit, or else from the previous period."""
        before = None
        if not period.other_fits:
            if period.previous and period.previous_source:
                with suppress(SegmentationError):
                    before = self.prepare_earlier_customers(period.previous, period.previous_source)
            return pipeline.fit(before)
        edited, prepared = period.other_fits[-1], pipeline.search_k().prepared
        if (edited.source, edited.spec.preparation_key) != (
            period.source,
            period.spec.preparation_key,
        ):
            with suppress(SegmentationError):
                before = self.prepare_earlier_customers(edited.model, edited.source)
        return match_previous_segments(
            pipeline.fit_clusters().assign_segments(prepared), edited.model, before, is_refit=False
        )

    @property
    def segmented(self) -> Segmented:
        """The customers in their segments, with what was typed and the offers as priced."""
        with self.lock:
            fit = self.fit
            prepared, model = self._prepare_customers(fit), fit.model
            shape = (
                prepared,
                model.inputs,
                model.segment_numbers,
                model.centers.tobytes(),
                model.changes,
                model.rules,
            )
            placed = self.cache.get_or_compute(
                "placed", shape, lambda: model.assign_segments(prepared)
            )
            model = apply_post_fit_settings(self.spec, model, prepared)
            if self.spec.outcome and model.outcome_column is None:
                # Version 2 stored an outcome's name, but not its model.
                with suppress(SegmentationError):
                    outcome = self.pipeline.fit_targets().outcome
                    model = replace(model, outcome=outcome) if outcome else model
            if not fit.is_priced:
                model = suggest_offers(replace(placed, model=model), self.state.assumptions)
            if model is not fit.model:
                period, fit = self.active_snapshot, replace(fit, model=model, is_priced=True)
                self._replace_snapshot(period, replace(period, fit=fit))
            return replace(placed, model=replace(model, notices=fit.notices))

    @property
    def model(self) -> Model:
        return self.segmented.model

    @property
    def latest_model(self) -> Model:
        """The model in view or, where today's choices give none, the one before."""
        try:
            return self.model
        except SegmentationError:
            period = self.active_snapshot
            if earlier := period.other_fits[-1].model if period.other_fits else period.previous:
                return earlier
            raise

    @property
    def scoring_model(self) -> Model:
        """What new customers are labelled with: an opened segmentation, or else the one in view."""
        opened = self.state.opened
        return self.apply_contact_rules(opened) if opened else self.model

    def apply_contact_rules(self, model: Model) -> Model:
        """Put the analyst's rules on top of a model's own."""
        return replace(
            model, contact_rules=apply_rule_overrides(model.contact_rules, self.state.contact_rules)
        )

    @property
    def fit_key(self) -> str:
        """Names who is in which segment, so that nothing typed for one fit lands on another."""
        fit = self.fit
        model = fit.model
        weights = {feature.name: feature.weight for feature in model.inputs}
        choices = fit.spec.preparation_key, weights, model.scaling, len(model.clusters), model.rules
        return compute_fingerprint(self.directory.path.name, fit.source, choices, model.changes)

    def compute_cached[Result](
        self, name: str, compute: Callable[[Segmented], Result], *key: object
    ) -> Result:
        """Cache a result that depends on who is in which segment, but not on names or offers."""
        with self.lock:
            segmented = self.segmented
            own = segmented.matrix, segmented.model.display_names, key
            return self.cache.get_or_compute(name, own, lambda: compute(segmented))

    def load_campaign_record(self, sent: CampaignEntry) -> Campaign:
        """Open a campaign's record, with its name and dates as last corrected."""
        file = self.store.get_file(sent.key)
        record = self.cache.get_or_compute(
            f"record {sent.key}", sent.key, lambda: load_campaign(file)
        )
        return replace(record, terms=sent.terms)

    @property
    def next_recipient_list(self) -> RecipientList:
        """Who a download would give which offer."""
        with self.lock:
            work, segmented, assumed = self.state, self.segmented, self.assumptions
            day = work.send_on or format_iso_date(get_current_day())
            campaigns = [(sent.key, sent.terms) for sent in work.campaigns]
            choices = assumed, day, work.send_on, work.rest_days, work.send_with
            newer = work.newer_snapshot

            def listed() -> RecipientList:
                allowed = self._suppress_later_opt_outs(segmented, newer) if newer else segmented
                return build_recipient_list(work, allowed, assumed, day, self.load_campaign_record)

            key = segmented.matrix, segmented.model, campaigns, choices, newer and newer.source
            return self.cache.get_or_compute("next list", key, listed)

    def _suppress_later_opt_outs(self, segmented: Segmented, newer: DatasetSnapshot) -> Segmented:
        """Skip those who must not be contacted by a newer table than the one in view."""
        assert newer.fit is not None
        model, name = self.apply_contact_rules(newer.fit.model), segmented.model.id_column
        later = self.prepare_earlier_customers(model, newer.source)
        if not (name and later.table.has_column(name) and segmented.customers.has_column(name)):
            return segmented
        barred = later.resolve_consent(model.contact_rules, model.id_column).is_suppressed
        places = find_id_indices(
            segmented.customers.get_column(name).normalize_ids(),
            later.table.get_column(name).normalize_ids(),
        )
        return segmented.with_skipped_rows(
            np.append(barred, False)[places], "Opted out in a later table"
        )

    @property
    def plan(self) -> Plan:
        """The counts and costs of the next list."""
        with self.lock:
            listed = self.next_recipient_list
            assumed = self.assumptions if self.state.show_costs else None
            return self.cache.get_or_compute(
                "plan", (listed, assumed), lambda: plan(listed.segmented, assumed)
            )

    @property
    def assumptions(self) -> Assumptions:
        """The assumptions as they apply to the table in view."""
        return resolve_assumptions(self.state, self.segmented)


def parse_upload(upload: Upload, data: bytes | Path) -> Table:
    return Table.from_frame(read_table(data, **vars(upload.options)))


def _build_join_question(earlier: Upload) -> Question:
    return Question(
        f"The last table was joined to {quote_text(earlier.name)}. Upload the newer "
        "file, or choose:",
        [
            Answer("Join that same file again", {"join_again": True}),
            Answer("Go on without a second file", {"join_again": False}),
        ],
        code="previous_join_unresolved",
        values={"file_name": earlier.name},
    )


def _build_lost_feature_notices(spec: Spec, table: Table) -> list[Notice]:
    missing_columns = [name for name in spec.features or () if not table.has_column(name)]
    if not missing_columns:
        return []
    names = format_list(quote_text(name) for name in missing_columns)
    message = f"No longer in the table, so not used: {names}."
    return [
        Notice(
            "steps",
            message,
            code="features_no_longer_in_table",
            values={"columns": missing_columns},
        )
    ]


def _find_unmatched_segments(period: DatasetSnapshot, model: Model) -> tuple[Segment, ...]:
    """Find the typed names and offers that no segment of a new fit took over."""
    earlier = period.other_fits[-1].model if period.other_fits else period.previous
    placed = {(segment.number, segment.typed) for segment in model.segments}
    typed = [segment for segment in earlier.segments if segment.typed] if earlier else []
    return tuple(segment for segment in typed if (segment.number, segment.typed) not in placed)
