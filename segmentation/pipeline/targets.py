"""The supervised parts of a fit: segment rules, the outcome model and the response model."""

from dataclasses import dataclass, replace

import numpy as np

from segmentation.common.errors import Notice, SegmentationError
from segmentation.common.formatting import quote_text
from segmentation.model.model import Model
from segmentation.model.outcome import OutcomeModel, is_binary_column
from segmentation.model.response import ResponseModel
from segmentation.model.rules import SegmentRule, build_user_rules
from segmentation.pipeline.spec import Spec
from segmentation.preprocessing.prepared_table import PreparedTable
lazy from segmentation.model.outcome_fit import fit_outcome_model
lazy from segmentation.model.response_fit import fit_response_model


@dataclass(frozen=True, eq=False)
class SupervisedTargets:
    """The segment rules and the fitted outcome and response models.

    With a past experiment, `features` are the columns that the response rules were fitted on.
    """

    rules: tuple[SegmentRule, ...]
    features: tuple[str, ...] | None = None
    outcome: OutcomeModel | None = None
    response: ResponseModel | None = None
    notices: tuple[Notice, ...] = ()


def fit_supervised_targets(
    prepared: PreparedTable, spec: Spec, previous: Model | None
) -> SupervisedTargets:
    """Fit the models that `spec` requests, or reuse those of `previous` if the table has no data.

    The table has no data for them if the outcome or group column is absent or constant.
    """
    table = prepared.table
    targets = SupervisedTargets(build_user_rules(spec.segments))
    if spec.outcome is None:
        return targets
    required_columns = [spec.outcome, spec.test.group] if spec.test else [spec.outcome]
    has_training_data = all(
        table.has_column(name) and table.get_column(name).has_multiple_values()
        for name in required_columns
    )
    if previous and previous.outcome_column == spec.outcome and not has_training_data:
        return _reuse_previous_targets(targets, spec, previous)
    table.require_columns(required_columns)
    excluded_columns = [table.get_column(name).name for name in required_columns]
    for name in spec.features or ():
        if table.has_column(name) and table.get_column(name).name in excluded_columns:
            raise SegmentationError(
                f"{quote_text(name)} is one of the features, so it would predict itself. "
                "Fit the segments without it.",
                code="outcome_is_feature",
                values={"column": name},
            )
    if spec.test:
        response_fit = fit_response_model(
            prepared, spec.test, spec.outcome, spec.features, targets.rules
        )
        targets = SupervisedTargets(
            rules=targets.rules + response_fit.rules,
            features=response_fit.features,
            response=response_fit.response,
            notices=response_fit.notices,
        )
        if not is_binary_column(table.get_column(spec.outcome)):
            return targets
        excluded_columns += [
            name for name in table.column_names if name not in response_fit.features
        ]
    if prepared.kept_mask is not None:
        table = table.take_rows(np.flatnonzero(prepared.kept_mask))
    outcome, notices = fit_outcome_model(
        table, spec.outcome, excluded_columns, is_experiment=bool(spec.test)
    )
    return replace(targets, outcome=outcome, notices=(*targets.notices, *notices))


def _reuse_previous_targets(
    targets: SupervisedTargets, spec: Spec, previous: Model
) -> SupervisedTargets:
    """Add the outcome and response models of `previous` to `targets`, with a notice."""
    notice = Notice(
        "refit",
        f"This table has no new data to learn {quote_text(str(spec.outcome))} from, so the "
        "previously fitted model is reused.",
        code="previous_outcome_model_reused",
        values={"column": spec.outcome},
    )
    targets = replace(targets, outcome=previous.outcome, notices=(notice,))
    if spec.test and previous.response:
        response_rules = tuple(rule for rule in previous.rules if rule.kind == "response")
        response = replace(previous.response, test=spec.test)
        return replace(targets, rules=targets.rules + response_rules, response=response)
    return targets
