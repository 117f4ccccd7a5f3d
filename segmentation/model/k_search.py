"""Feature scaling, the search over K, and the fit of a `Model` at the chosen K."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from segmentation.clustering import fallback_k
from segmentation.clustering.k_selection import Elbow
from segmentation.clustering.search import KSweep, find_best_centers, sweep_k_range
from segmentation.clustering.weighted_sample import draw_sample
from segmentation.common.arrays import IntArray
from segmentation.common.errors import Notice, SegmentationError
from segmentation.common.formatting import format_count, format_list, quote_text
from segmentation.common.parallel import limit_blas_threads
from segmentation.common.progress import report_progress
from segmentation.features.defaults import select_default_features
from segmentation.features.fitting import build_feature_notices, fit_feature_matrix
from segmentation.features.matrix import FeatureMatrix
from segmentation.features.numeric import Scaling
from segmentation.features.selection import select_features
from segmentation.model.assignment import RuleAssignment, assign_rows
from segmentation.model.matching import rescale_centers
from segmentation.model.model import Model
from segmentation.model.outcome import OutcomeModel
from segmentation.model.partitions import (
    PartitionFit,
    cluster_partitions,
    fit_single_segment,
    refine_partition,
)
from segmentation.model.response import ResponseModel
from segmentation.model.rules import (
    SegmentRule,
    build_stage_rules,
    compute_rule_indices,
    list_rule_keys,
)
from segmentation.model.segment import Segment
from segmentation.model.separation import measure_numeric_separation
from segmentation.naming.stages import has_stages
from segmentation.naming.suggestions import NAMING_SAMPLE_SIZE, Suggestion
from segmentation.parsing.dates import get_current_day, parse_unambiguous_date
from segmentation.preprocessing.preparation import find_latest_day
from segmentation.preprocessing.prepared_table import PreparedTable
from segmentation.preprocessing.recipe import Step
from segmentation.preprocessing.steps import compute_magnitudes, find_input_columns
from segmentation.schema.consent.rules import merge_rules
from segmentation.schema.identifiers import check_duplicate_ids, find_id_column

_SEPARATION_SAMPLE_SIZE = 5_000
# Two clusters are too few to be useful, so a natural K of 2 needs strong separation.
_MIN_K_FOR_FAIR_SEPARATION = 3
# A segment is tiny if it is within both limits. The ratio is to the mean segment size.
_MAX_TINY_SEGMENT_SIZE = 5
_MAX_TINY_SEGMENT_RATIO = 0.1
_MIN_NAMING_ROWS_PER_RULE = 100


@dataclass(frozen=True, eq=False)
class KSearch:
    """The results of fitting that do not depend on K, so that fitting another K is cheap.

    `matrix` holds only the rows that pass the filters.
    """

    prepared: PreparedTable
    matrix: FeatureMatrix
    sweep: KSweep
    elbow: Elbow
    scaling: Scaling
    seed: int
    id_column: str | None
    notices: tuple[Notice, ...]
    # The single-segment rules. `sweep` covers the rows that match none of them.
    rules: tuple[SegmentRule, ...] = ()
    outcome: OutcomeModel | None = None
    response: ResponseModel | None = None

    def fit_model(self, k: int | None = None, previous: Model | None = None) -> Model:
        """Fit a model with `k` clusters, or with the advised K if `k` is None.

        The centres of `previous`, refined on this table, are kept if they fit nearly as well.
        """
        k = self.elbow.advised_k if k is None else int(k)
        if k not in self.sweep.solutions:
            raise _build_k_too_large_error(k, len(self.sweep.solutions))
        rules = self.rules + self._select_stage_rules(k)
        with limit_blas_threads():
            fits = self._fit_partitions(rules, k, previous)
        elbow = self.elbow if rules else self.sweep.calibrate_elbow(self.elbow, fits[0].clustering)
        fitted_rule_keys = {fit.rule_key for fit in fits}
        known_contact_rules = merge_rules(
            self.outcome.event.contact_rules if self.outcome else (),
            previous.contact_rules if previous else (),
        )
        model = Model(
            recipe=self.prepared.recipe,
            schema=self.prepared.table.known_schema,
            inputs=self.matrix.features,
            segments=self._build_segments(rules, fits),
            scaling=self.scaling,
            seed=self.seed,
            wcss=sum(fit.clustering.wcss for fit in fits),
            elbow=elbow,
            reach=max(fit.outlier_distance for fit in fits),
            id_column=self.id_column,
            contact_rules=self.prepared.resolve_consent(known_contact_rules, self.id_column).rules,
            rules=tuple(rule for rule in rules if rule.key in fitted_rule_keys),
            outcome=self.outcome,
            response=self.response,
        )
        suggestions = self._build_suggestions(model)
        model = model.with_segments(
            segment.with_suggestion(suggestion)
            for segment, suggestion in zip(model.segments, suggestions, strict=True)
        )
        elbow_notices = elbow.build_notices(k) if model.fitted_k else []
        return replace(model, notices=(*self.notices, *elbow_notices, *_build_size_notices(model)))

    def _to_table_indices(self, filtered_indices: IntArray) -> IntArray:
        """Convert indices among the rows that pass the filters to indices in the full table."""
        kept_mask = self.prepared.kept_mask
        if kept_mask is None:
            return filtered_indices
        return np.flatnonzero(kept_mask)[filtered_indices]

    def _select_stage_rules(self, k: int) -> tuple[SegmentRule, ...]:
        """Return the lifecycle stage rules for the rows that match none of `self.rules`."""
        rule_indices = _compute_filtered_rule_indices(self.rules, self.prepared)
        unmatched_indices = np.flatnonzero(rule_indices == len(self.rules))
        if not (len(unmatched_indices) and has_stages(self.prepared, self.matrix.features)):
            return ()
        return build_stage_rules(self.prepared, self._to_table_indices(unmatched_indices), k)

    def _fit_partitions(
        self, rules: Sequence[SegmentRule], k: int, previous: Model | None
    ) -> list[PartitionFit]:
        """Fit centres to each rule's rows, and to the rows that match no rule.

        Each single-segment rule gets one centre. The other partitions share `k` centres.
        """
        matrix, _ = self.matrix.sort_features_by_name()
        rule_indices = _compute_filtered_rule_indices(rules, self.prepared)
        partitions = {
            key: matrix.filter_rows(rule_indices == index) if rules else matrix
            for index, key in enumerate(list_rule_keys(rules))
        }
        single_segment_fits = [
            fit_single_segment(rule.key, partitions.pop(rule.key), self.sweep.subsample, self.seed)
            for rule in self.rules
        ]
        partitions = {key: partition for key, partition in partitions.items() if len(partition)}
        previous_rule_keys = [cluster.rule for cluster in previous.clusters] if previous else []
        if list(partitions) == [""]:
            initial_centers = None
            if previous:
                previous_centers = rescale_centers(previous, matrix.features, previous.clusters)
                initial_centers = previous_centers[np.array(previous_rule_keys) == ""]
            centers = find_best_centers(self.sweep, k, self.seed, initial_centers)
            fits = [refine_partition("", partitions[""], self.sweep.subsample, centers)]
        else:
            fits = cluster_partitions(partitions, k, self.seed, previous_rule_keys)
        nonempty_count = sum(int(np.count_nonzero(fit.clustering.sizes)) for fit in fits)
        if fits and nonempty_count < k:
            raise _build_k_too_large_error(k, nonempty_count)
        return fits + single_segment_fits

    def _build_segments(
        self, rules: Sequence[SegmentRule], fits: list[PartitionFit]
    ) -> tuple[Segment, ...]:
        """Build an unnamed segment for each cluster, numbered by decreasing size.

        Ties are ordered by centre. The segments of user rules come last, in the rules' order.
        """
        rule_keys = [fit.rule_key for fit in fits for _ in fit.clustering.sizes]
        centers = np.concatenate([fit.clustering.centers for fit in fits])
        sizes = np.concatenate([fit.clustering.sizes for fit in fits])
        cluster_wcss = np.concatenate([fit.clustering.cluster_wcss for fit in fits])
        radii = np.sqrt(cluster_wcss / np.maximum(sizes, 1)).tolist()
        # Unlike the cluster sizes, these include the rows in which every feature is blank.
        rule_sizes = np.bincount(
            _compute_filtered_rule_indices(rules, self.prepared), minlength=len(rules)
        )
        user_rule_ranks = np.zeros(len(rule_keys))
        for rule_index, rule in enumerate(self.rules):
            cluster_index = rule_keys.index(rule.key)
            sizes[cluster_index] = rule_sizes[rule_index]
            user_rule_ranks[cluster_index] = rule_index + 1 if rule.kind == "own" else 0
        # The last key of `lexsort` is the primary one.
        order = np.lexsort([*centers.round(9).T[::-1], -sizes, user_rule_ranks])
        # The fits have their features sorted by name. Restore the model's order.
        _, dimension_order = self.matrix.sort_features_by_name()
        coordinates = centers[:, dimension_order].tolist()
        return tuple(
            Segment(
                number=number,
                name=str(number),
                discount_pct=0.0,
                offer="",
                centre=tuple(coordinates[index]),
                size=int(sizes[index]),
                radius=radii[index],
                rule=rule_keys[index],
            ).with_new_lineage()
            for number, index in enumerate(order.tolist(), 1)
        )

    def _build_suggestions(self, model: Model) -> list[Suggestion]:
        """Suggest a name and an offer for each segment, from a sample of the training rows."""
        matrix = self.matrix
        sampled_rows = matrix.to_table_indices(matrix.sample_indices(NAMING_SAMPLE_SIZE))
        row_indices = np.arange(matrix.table_row_count)[sampled_rows]
        rule_indices = _compute_filtered_rule_indices(model.rules, self.prepared)
        if model.rules:
            # The sample may miss every row of a small rule, so add some.
            sample_counts = np.bincount(rule_indices[row_indices], minlength=len(model.rules))
            for rule_index in np.flatnonzero(sample_counts < _MIN_NAMING_ROWS_PER_RULE):
                member_indices = np.flatnonzero(rule_indices == rule_index)
                row_indices = np.union1d(row_indices, member_indices[:_MIN_NAMING_ROWS_PER_RULE])
        sample = matrix.take_rows(row_indices)
        rule_assignment = RuleAssignment(model.rules, rule_indices[row_indices])
        assignment = assign_rows(sample, model.segments, (), model.segment_numbers, rule_assignment)
        return model.build_suggestions(
            self.prepared, sample, self._to_table_indices(row_indices), assignment.segment_indices
        )


def _compute_filtered_rule_indices(
    rules: Sequence[SegmentRule], prepared: PreparedTable
) -> IntArray:
    """Return the result of `compute_rule_indices` for the rows that pass the filters."""
    rule_indices = compute_rule_indices(rules, prepared)
    kept_mask = prepared.kept_mask
    return rule_indices if kept_mask is None else rule_indices[kept_mask]


def _build_size_notices(model: Model) -> list[Notice]:
    """Report the rules that match no row, and the clusters that are too small to be useful."""
    notices = [
        Notice(
            "segments",
            f"No customer meets the rule of {quote_text(segment.title)}.",
            code="empty_rule_segment",
            values={"segment": segment.number},
        )
        for segment in model.segments
        if not segment.size
    ]
    relative_limit = _MAX_TINY_SEGMENT_RATIO * model.training_row_count / model.k
    size_limit = max(min(_MAX_TINY_SEGMENT_SIZE, relative_limit), 1)
    largest_size = max(segment.size for segment in model.segments)
    tiny_segments = [
        segment
        for segment in model.segments
        if not segment.rule and segment.size <= size_limit < largest_size
    ]
    if tiny_segments:
        descriptions = [
            f"{quote_text(segment.title)} has {format_count(segment.size, 'customer')}"
            for segment in tiny_segments
        ]
        advice = "fewer segments" if model.scaling == "auto" else "auto scaling, or fewer segments"
        notices.append(
            Notice(
                "segments",
                f"{format_list(descriptions)}. That is too few for a segment: try {advice}.",
                code="tiny_segments",
                values={"segments": [segment.number for segment in tiny_segments]},
            )
        )
    return notices


def search_k(
    prepared: PreparedTable,
    features: Sequence[str] | None = None,
    max_k: int = 10,
    scaling: Scaling = "auto",
    seed: int = 0,
    *,
    weights: Mapping[str, float] | None = None,
    as_of: str | None = None,
    rules: tuple[SegmentRule, ...] = (),
    outcome: str | None = None,
) -> KSearch:
    """Select and scale the features, and run K-means for each K up to `max_k`.

    Rows that match one of the single-segment `rules` are left out of the search, unless all rows
    do. The `outcome` column is excluded from the default features.
    """
    report_progress("Scaling the features", 0)
    if len(prepared.table) <= 1:
        raise _build_too_few_rows_error(prepared, len(prepared.table))
    id_column = find_id_column(prepared.table.infer_schema())
    max_k, seed = int(max_k), int(seed)
    select_defaults = partial(
        select_default_features,
        prepared,
        should_balance_weights=scaling == "auto",
        excluded_column=outcome,
    )
    selection = select_features(prepared.table, features, select_defaults)
    table = selection.table
    feature_names = list(selection.weights)
    kept_mask = prepared.kept_mask
    prepared = _complete_recipe(replace(prepared, table=table), feature_names, rules, as_of)
    filtered_table = table if kept_mask is None else table.take_rows(np.flatnonzero(kept_mask))
    if len(filtered_table) <= 1:
        raise _build_too_few_rows_error(prepared, len(filtered_table))
    aggregation = prepared.recipe.summing
    weights = {**selection.weights, **(weights or {})}
    matrix = fit_feature_matrix(
        filtered_table, feature_names, scaling, weights, prepared.recipe.as_of
    )

    with limit_blas_threads():
        # Sorting makes the result independent of the order of the columns.
        search_matrix, _ = matrix.sort_features_by_name()
        if rules:
            unmatched_mask = _compute_filtered_rule_indices(rules, prepared) == len(rules)
            if len(unmatched_matrix := search_matrix.filter_rows(unmatched_mask)):
                search_matrix = unmatched_matrix
        # Detecting an elbow at `max_k` needs the WCSS of the next K.
        sweep = sweep_k_range(
            draw_sample(search_matrix, seed, search_matrix.row_order), max_k + 1, seed
        )
        elbow = _add_fallback_ks(
            sweep,
            search_matrix,
            sweep.find_elbow(max_k),
            seed,
            is_lifecycle=bool(aggregation and aggregation.usual_gap)
            and has_stages(prepared, matrix.features),
        )
        notices = [*table.read_metadata.notices, *prepared.notices, *matrix.notices]
        notices += build_feature_notices(matrix)

    for feature in matrix.features:
        if warning := table.resolve_format(table.get_column(feature.name), feature.kind).warning:
            notices.append(warning)
    notices += selection.notices
    if id_column and not prepared.aggregated_orders:
        notices += check_duplicate_ids(table.get_column(id_column))
    resolved_table = replace(
        table,
        known_schema=table.infer_schema(),
        fixed_format_columns=table.fixed_format_columns | set(feature_names),
    )
    return KSearch(
        prepared=replace(prepared, table=resolved_table),
        matrix=matrix,
        sweep=sweep,
        elbow=elbow,
        scaling=scaling,
        seed=seed,
        id_column=id_column,
        notices=tuple(dict.fromkeys(notices)),
        rules=rules,
    )


def _add_fallback_ks(
    sweep: KSweep, matrix: FeatureMatrix, elbow: Elbow, seed: int, *, is_lifecycle: bool
) -> Elbow:
    """Return `elbow` with the separation at its natural K, and ranked fallback values of K.

    There are no fallback values if the natural clusters are usable as they are. `is_lifecycle`
    means that the rows are an order log's customers, who are segmented by lifecycle stage.
    """
    natural_k = elbow.recommended
    sample = sweep.subsample.downsample(_SEPARATION_SAMPLE_SIZE, seed)
    level, _ = measure_numeric_separation(
        matrix.features, sample, sweep.solutions[natural_k].centers
    )
    elbow = replace(elbow, natural_level=level)

    k_range = fallback_k.get_fallback_k_range(len(matrix), len(elbow.wcss), natural_k)
    ks_by_share = [
        k
        for k in range(2, k_range.stop)
        if fallback_k.compute_min_cluster_share(sweep, k) >= fallback_k.MIN_SEGMENT_SHARE
    ]
    # In a large table, a segment with a small share still has enough customers for a campaign.
    ks_by_size = [
        k
        for k in k_range
        if fallback_k.compute_min_cluster_share(sweep, k) * len(matrix)
        >= fallback_k.SUFFICIENT_SEGMENT_SIZE
    ]
    # Take the first list that is not empty.
    ks = [k for k in ks_by_share if k in k_range] or ks_by_size or ks_by_share[-1:] or list(k_range)

    if is_lifecycle:
        # A forecast has no natural clusters, and each extra segment predicts spend better, so
        # prefer the largest K. Separating the stages needs one more segment.
        if ks[-1] == fallback_k.FALLBACK_K_RANGE[-1] and ks[-1] < len(elbow.wcss):
            ks.append(ks[-1] + 1)
        return replace(elbow, slices=tuple(reversed(ks)))
    if level == "strong" or (level == "fair" and natural_k >= _MIN_K_FOR_FAIR_SEPARATION):
        return elbow
    if len(ks) > 1:
        candidates = fallback_k.rank_fallback_candidates(sweep, ks, seed)
        ks = [candidate.k for candidate in candidates]
        max_stability = max(candidate.stability for candidate in candidates)
        is_arbitrary = level == "none" and fallback_k.is_partition_arbitrary(sample, max_stability)
        elbow = replace(elbow, is_arbitrary=is_arbitrary)
    return replace(elbow, slices=tuple(ks))


def _complete_recipe(
    prepared: PreparedTable,
    feature_names: Sequence[str],
    rules: Sequence[SegmentRule],
    as_of: str | None,
) -> PreparedTable:
    """Add the input columns of `rules` to the recipe, and an as-of date if it needs one.

    The date is `as_of`, or else the latest in the date columns, or else today.
    """
    table = prepared.table
    rule_steps = [Step(rule.condition) for rule in rules]
    rule_inputs = compute_magnitudes(table, find_input_columns(rule_steps))
    recipe = replace(prepared.recipe, inputs=prepared.recipe.inputs | rule_inputs)
    date_columns = [
        name for name in feature_names if table.resolve_role(table.get_column(name))[0] == "date"
    ]
    date_columns += [
        table.get_column(name).name
        for name in find_input_columns(rule_steps, elapsed_time_only=True)
    ]
    if date_columns and recipe.as_of is None:
        if as_of:
            as_of_day = parse_unambiguous_date(as_of)
        else:
            as_of_day = find_latest_day(table, date_columns) or get_current_day()
        recipe = replace(recipe, as_of=as_of_day, clock=tuple(dict.fromkeys(date_columns)))
    return replace(prepared, recipe=recipe)


def _build_too_few_rows_error(prepared: PreparedTable, row_count: int) -> SegmentationError:
    noun = "customer" if prepared.aggregated_orders else "row"
    qualifier = "" if prepared.kept_mask is None else " left after the conditions"
    return SegmentationError(
        f"The table has {format_count(row_count, noun)}{qualifier}; segments need at least two "
        "customers.",
        code="too_few_rows",
        values={"row_count": row_count, "limit": 2},
    )


def _build_k_too_large_error(k: int, distinct_row_count: int) -> SegmentationError:
    verb = "is" if distinct_row_count == 1 else "are"
    return SegmentationError(
        f"K is {k}, but the features have only {format_count(distinct_row_count, 'distinct row')}, "
        f"so only {format_count(distinct_row_count, 'segment')} {verb} possible. "
        "Choose a lower K, or add a feature.",
        code="too_few_distinct_rows",
        values={"parameter": "k", "value": k, "limit": distinct_row_count},
    )
