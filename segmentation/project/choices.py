"""Changing how the active snapshot is read, prepared, clustered and costed."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from segmentation.campaign.assumptions import validate_extra_sales_pct
from segmentation.common.errors import Question, SegmentationError
from segmentation.common.formatting import quote_text
from segmentation.model.response import PastExperiment
from segmentation.parsing.headers import normalize_text
from segmentation.pipeline.spec import Spec
from segmentation.preprocessing.recipe import Step
from segmentation.project.project import Project, parse_upload
from segmentation.project.state import DataSource, ProjectState, StoredFit, Upload
from segmentation.schema.orders.products import is_product_header
lazy from segmentation.preprocessing.expressions import rename_column_references


def update_spec(project: Project, **parts: Any) -> None:
    """Set fields of the `Spec`. A step that fails is not taken."""
    with project.lock:
        period = project.active_snapshot
        _update_source_and_spec(project, period.source, replace(period.spec, **parts))


def set_features(project: Project, names: list[str], weights: Mapping[str, float] = {}) -> None:
    """Set the features. Those that stay keep their weights, unless `weights` has new ones."""
    with project.lock:
        kept = project.active_snapshot.spec.weights | get_feature_weights(project)
        update_spec(project, features=tuple(names), weights=kept | dict(weights))


def set_product_column(project: Project, column: str | None, *, by_products: bool) -> None:
    """Set a log's column of products, and whether the segments go by shares of spend on them."""
    with project.lock:
        period = project.active_snapshot
        spec = replace(period.spec, product=column, by_products=by_products)
        if by_products or period.spec.by_products:
            spec = replace(spec, features=None, weights={}, scaling="auto", k=None)
        project.build_pipeline(period.source, spec).prepare_table()
        _update_source_and_spec(project, period.source, spec)


def list_product_columns(project: Project) -> list[str]:
    """List the columns of the log, and of its product file, that could say what was bought."""
    source, recipe = project.active_snapshot.source, project.prepared_table.recipe
    names = project.read_upload(source.upload).column_names
    if source.joined and recipe.join and recipe.join.on_lines:
        names = [*names, *project.read_upload(source.joined, "joined").column_names]
    in_use = [recipe.summing.products.column] if recipe.summing and recipe.summing.products else []
    return list(dict.fromkeys([*in_use, *filter(is_product_header, names)]))


def set_segment_rule(
    project: Project, old: str | None, name: str = "", condition: str = ""
) -> None:
    """Add a segment by rule, or put it in place of `old`. With no condition, remove `old`."""
    with project.lock:
        segments = project.active_snapshot.spec.segments
        if old is not None and old not in segments:
            raise SegmentationError(
                "That rule was changed in another tab. Make the change again.",
                code="concurrent_edit",
            )
        if condition and name != old and name in segments:
            raise SegmentationError(
                f"There is a rule for {quote_text(name)} already. Edit that one.",
                code="segment_rule_exists",
                values={"name": name},
            )
        if condition:
            project.prepared_table.match_first_condition((condition,))
        rules = [*segments.items(), ("", "")]
        rules[[*segments, None].index(old)] = name, condition
        update_spec(project, segments={own: text for own, text in rules if text})


def set_outcome(project: Project, outcome: str | None, test: PastExperiment | None = None) -> None:
    """Set the outcome to predict and, to cut the customers by who responded, its past test."""
    with project.lock:
        period = project.active_snapshot
        spec = replace(period.spec, outcome=outcome, test=test)
        if (test and test.group) != (period.spec.test and period.spec.test.group):
            spec = replace(spec, features=None, weights={}, k=None)
        elif spec.features:
            spec = replace(spec, features=tuple(n for n in spec.features if n != outcome) or None)
        project.build_pipeline(period.source, spec).fit_targets()
        _update_source_and_spec(project, period.source, spec)
        if test and test.contact_cost:
            update_assumptions(project, contact_cost=test.contact_cost)


def get_feature_weights(project: Project) -> dict[str, float]:
    """The features in use with their weights or, if they give no fit, those that were chosen."""
    try:
        return {feature.name: feature.weight for feature in project.fit.model.inputs}
    except SegmentationError:
        spec, table = project.active_snapshot.spec, project.prepared_table.table
        return {
            name: spec.weights.get(name, 1.0)
            for name in spec.features or ()
            if table.has_column(name)
        }


def set_read_options(project: Project, upload: Upload) -> None:
    """Read the table's file another way. A sheet that was worked on comes back as it was left."""
    with project.lock:
        period = project.active_snapshot
        source, spec = replace(period.source, upload=upload), period.spec
        if upload.options.sheet != period.source.upload.options.sheet:
            sheet = project.read_upload(upload).read_metadata.sheet
            for fit in period.other_fits:
                if project.read_upload(fit.source.upload, "earlier").read_metadata.sheet == sheet:
                    source, spec = fit.source, fit.spec
        _update_source_and_spec(project, source, spec)


def set_join_table(project: Project, upload: Upload | None, data: bytes | None = None) -> None:
    """Join a second file, read it another way, or with None take it away."""
    with project.lock:
        files = {}
        if upload and data is not None:
            files[upload.digest] = data
            project.read_upload(upload, "joined", parse_upload(upload, data))
        period = project.active_snapshot
        _update_source_and_spec(project, replace(period.source, joined=upload), period.spec, files)
        if period.awaited_join:
            project.update_state(lambda work: work.with_active_snapshot(awaited_join=None))


def _update_source_and_spec(
    project: Project, source: DataSource, spec: Spec, files: Mapping[str, bytes] = {}
) -> None:
    period = project.active_snapshot
    project.read_upload(source.upload)
    has_new_step = not set(spec.steps) <= set(period.spec.steps)
    if has_new_step or source.joined != period.source.joined or period.awaited_join:
        # After a question, the change stands and the page asks.
        with suppress(Question):
            project.build_pipeline(source, spec).prepare_table()

    def changed(work: ProjectState) -> ProjectState:
        return work.with_active_snapshot(**vars(work.periods[-1].with_choices(source, spec)))

    project.update_state(changed, files)


def apply_answer(
    project: Project, choices: Mapping[str, Any], *, for_scoring_input: bool = False
) -> None:
    """Keep an answer's choices, about the table in view or about the newcomers' file."""
    with project.lock:
        work = project.state
        if choices.keys() & {"contact", "if_absent"}:
            rules = (
                Spec(contact_rules=work.contact_rules).with_answer_choices(choices).contact_rules
            )
            project.set_state_fields(contact_rules=rules)
        elif for_scoring_input and (new := work.newcomers):
            source, orders = new.source.with_answer(choices), new.orders.with_choices(choices)
            project.set_state_fields(newcomers=replace(new, source=source, orders=orders))
        elif "join_again" in choices:
            set_join_table(
                project, project.active_snapshot.awaited_join if choices["join_again"] else None
            )
        else:
            period = project.active_snapshot
            _update_source_and_spec(
                project,
                period.source.with_answer(choices),
                period.spec.with_answer_choices(choices),
            )


def replace_step(project: Project, old: Step | None, new: Step | None) -> None:
    """Add, edit or remove a condition or a derived column."""
    with project.lock:
        spec = project.active_snapshot.spec
        if old is not None and old not in spec.steps:
            raise SegmentationError(
                "That step was changed in another tab. Make the change again.",
                code="concurrent_edit",
            )
        taken = {normalize_text(step.name) for step in spec.steps if step.name and step != old}
        if new and new.name and normalize_text(new.name) in taken:
            raise SegmentationError(
                f"There is a column {quote_text(new.name)} already. Edit that one.",
                code="derived_column_exists",
                values={"columns": [new.name]},
            )
        steps: list[Step | None] = [*spec.steps, None]
        steps[steps.index(old)] = new
        where = tuple(step.expression for step in steps if step and step.name is None)
        derive = {step.name: step.expression for step in steps if step and step.name is not None}
        spec = replace(spec, where=where, derive=derive)
        renames = {}
        if old and new and old.name and new.name and old.name != new.name:
            renames[old.name] = " ".join(new.name.split())
            spec = _rename_spec_column(spec, old.name, renames[old.name])
        if fit := _try_reuse_fit(project, spec, renames):
            project.update_state(lambda work: work.with_active_snapshot(spec=spec, fit=fit))
        else:
            _update_source_and_spec(project, project.active_snapshot.source, spec)


def _try_reuse_fit(project: Project, spec: Spec, renames: Mapping[str, str]) -> StoredFit | None:
    """Carry the fit in view over to other steps, if they leave its features' values as they are."""
    fit = project.active_snapshot.fit
    if fit is None or spec.features is None or spec.segments or spec.outcome:
        return None
    with suppress(SegmentationError):
        before, prepared = (
            project.segmented,
            project.build_pipeline(fit.source, spec).prepare_table(),
        )
        old = fit.model.recipe
        as_of = old.as_of or prepared.recipe.as_of
        known = {field.name: field for field in fit.model.schema.fields}
        fields = tuple(
            known.get(field.name, field) for field in prepared.table.infer_schema().fields
        )
        model = replace(
            fit.model,
            recipe=replace(prepared.recipe, as_of=as_of, clock=prepared.recipe.clock or old.clock),
            schema=replace(fit.model.schema, fields=fields),
            inputs=tuple(replace(f, name=renames.get(f.name, f.name)) for f in fit.model.inputs),
        )
        if np.array_equal(
            model.assign_segments(prepared).center_distances,
            before.center_distances,
            equal_nan=True,
        ):
            return replace(fit, spec=spec, model=model)
    return None


def _rename_spec_column(spec: Spec, old: str, new: str) -> Spec:
    def renamed(name: str) -> str:
        return new if name == old else name

    return replace(
        spec,
        where=tuple(rename_column_references(text, old, new) for text in spec.where),
        derive={
            name: rename_column_references(text, old, new) for name, text in spec.derive.items()
        },
        segments={
            name: rename_column_references(text, old, new) for name, text in spec.segments.items()
        },
        outcome=spec.outcome and renamed(spec.outcome),
        features=spec.features and tuple(map(renamed, spec.features)),
        weights={renamed(name): weight for name, weight in spec.weights.items()},
        roles={renamed(name): role for name, role in spec.roles.items()},
    )


def update_assumptions(project: Project, **parts: Any) -> None:
    """Set fields of the `Assumptions`."""
    project.update_state(lambda work: replace(work, assumptions=replace(work.assumptions, **parts)))


def set_expected_lift(project: Project, number: int, extra_sales_pct: float | None) -> None:
    """Set the extra sales that one segment's offer is assumed to bring, or with None clear it."""
    validate_extra_sales_pct(extra_sales_pct or 0)

    def changed(work: ProjectState) -> ProjectState:
        expected = work.periods[-1].expected_sales | {number: extra_sales_pct}
        return work.with_active_snapshot(
            expected_sales={n: p for n, p in expected.items() if p is not None}
        )

    project.update_state(changed)
