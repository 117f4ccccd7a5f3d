"""`Pipeline`, the cached fitting steps that the library, the CLI and the dashboard share."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from segmentation.common.cache import Cache
from segmentation.common.errors import Notice, SegmentationError
from segmentation.model.k_search import KSearch, search_k
from segmentation.model.model import Model
from segmentation.model.refit import match_previous_segments
from segmentation.orders.forecast import FORECAST_COLUMNS
from segmentation.pipeline.spec import Spec
from segmentation.pipeline.targets import SupervisedTargets, fit_supervised_targets
from segmentation.preprocessing.preparation import prepare_table
from segmentation.preprocessing.prepared_table import PreparedTable
from segmentation.preprocessing.product_steps import ProductChoices
from segmentation.schema.consent.rules import apply_rule_overrides
from segmentation.schema.table import Table

# An order log truncated at the previous model's as-of date is taken to be its training data if the
# customer counts differ by less than this fraction.
_CUSTOMER_COUNT_TOLERANCE = 0.05


@dataclass(frozen=True, eq=False)
class Pipeline:
    """The steps that fit a model to `table` according to `spec`.

    `join` is a second table to join, and `previous` the model to refit. Pipelines that share a
    `cache` recompute only the steps whose inputs differ.
    """

    table: Table
    spec: Spec = field(default_factory=Spec)
    join: Table | None = None
    previous: Model | None = None
    cache: Cache = field(default_factory=Cache)

    def prepare_table(self) -> PreparedTable:
        """Step 1: aggregate orders, join, derive and filter, to get one row per customer."""
        spec = self.spec

        def compute_prepared_table() -> PreparedTable:
            return prepare_table(
                self._apply_previous_schema(),
                self.join,
                steps=spec.steps,
                rows_are_customers=spec.rows_are_customers,
                order_choices=spec.orders,
                as_of=spec.as_of,
                horizon=spec.horizon,
                roles=spec.roles,
                product_choices=self._build_product_choices(),
            )

        key = self.table, self.join, self.previous, spec.preparation_key, spec.roles
        return self.cache.get_or_compute("prepared", key, compute_prepared_table)

    def fit_targets(self) -> SupervisedTargets:
        """Step 2: build the segment rules, and fit the outcome and response models."""
        spec = self.spec
        prepared = self.prepare_table()
        features = spec.features if spec.outcome else None
        key = prepared, tuple(spec.segments.items()), spec.outcome, spec.test, features
        return self.cache.get_or_compute(
            "targets", key, lambda: fit_supervised_targets(prepared, spec, self.previous)
        )

    def search_k(self) -> KSearch:
        """Step 3: select and scale the features, and fit each K on a sample."""
        spec = self.spec
        prepared = self.prepare_table()
        has_lost_forecast = self.previous is not None and is_forecast_missing(prepared, spec)
        if has_lost_forecast:
            spec = replace(spec, features=None, weights={})
        if spec.by_products and spec.scaling == "auto":
            # Shares of spend have a common unit, and scaling would overweight rare products.
            spec = replace(spec, scaling="none")
        max_k = max(spec.max_k, spec.k or 1)
        targets = self.fit_targets()

        def compute_search() -> KSearch:
            search = search_k(
                prepared,
                targets.features or spec.features,
                max_k,
                spec.scaling,
                spec.seed,
                weights=spec.weights,
                as_of=spec.as_of,
                rules=targets.rules,
                outcome=targets.outcome.event.column if targets.outcome else None,
            )
            notices = [*search.notices, *targets.notices]
            if has_lost_forecast:
                message = "This log has no forecast, so the features are recency, orders and spend."
                notices.append(Notice("refit", message, code="forecast_features_unavailable"))
            return replace(
                search, outcome=targets.outcome, response=targets.response, notices=tuple(notices)
            )

        key = prepared, spec.features, spec.weights, spec.scaling, max_k, spec.seed, targets
        return self.cache.get_or_compute("k_search", key, compute_search)

    def fit_clusters(self) -> Model:
        """Step 4: fit the chosen K on all rows, and suggest names and offers."""
        search = self.search_k()
        model = search.fit_model(self.spec.k, self.previous)
        metadata = self.table.read_metadata
        if len(metadata.sheets) > 1:
            model = replace(model, sheet=metadata.sheet)
        return apply_post_fit_settings(self.spec, model, search.prepared)

    def fit(self, previous_customers: PreparedTable | None = None) -> Model:
        """Run all steps. In a refit, matching segments keep their number, name and offer.

        `previous_customers` is the training table of `previous`, for matching customers by id.
        """
        model = self.fit_clusters()
        prepared = self.search_k().prepared
        if self.previous:
            model = match_previous_segments(
                model.assign_segments(prepared),
                self.previous,
                previous_customers or self._reconstruct_training_table(self.previous),
                is_refit=True,
            )
            model = apply_post_fit_settings(self.spec, model, prepared)
        consent = prepared.resolve_consent(model.contact_rules, model.id_column)
        return replace(model, notices=(*model.notices, *consent.notices))

    def _build_product_choices(self) -> ProductChoices:
        """Return the product settings. A refit reuses the families, to keep the same features."""
        spec = self.spec
        aggregation = self.previous.recipe.summing if self.previous else None
        products = aggregation.products if aggregation and spec.by_products else None
        families = products.families if products and spec.product in (None, products.column) else ()
        return ProductChoices(spec.product, spec.by_products, families)

    def _apply_previous_schema(self) -> Table:
        """Return `table` with the previous model's roles, and its formats for ambiguous cells."""
        table = self.table
        if self.previous is None:
            return table
        formats = self.previous.training_formats
        aggregation = self.previous.recipe.summing
        if aggregation and all(map(table.has_column, aggregation.log.required_columns)):
            formats = aggregation.formats
        known_schema = formats.restrict_to_table(table).adapt_schema_to_table(table)
        return replace(table, known_schema=known_schema)

    def _reconstruct_training_table(self, previous: Model) -> PreparedTable | None:
        """Aggregate the order log up to the as-of date of `previous`.

        Return None if `table` is not an order log that covers the training data of `previous`.
        """
        if not previous.recipe.summing:
            return None
        with suppress(SegmentationError):
            prepared = previous.prepare_table(self.table, self.join, previous.recipe.as_of)
            customer_count = np.count_nonzero(prepared.failed_filter_index == 0)
            if (
                prepared.aggregated_orders
                and abs(customer_count / previous.training_row_count - 1)
                < _CUSTOMER_COUNT_TOLERANCE
            ):
                return prepared
        return None


def is_forecast_missing(prepared: PreparedTable, spec: Spec) -> bool:
    """Return whether `spec` uses a forecast column as a feature, but the log has no forecast."""
    aggregation = prepared.recipe.summing
    needs_forecast = any(name in FORECAST_COLUMNS for name in spec.features or ())
    return needs_forecast and aggregation is not None and aggregation.forecast is None


def apply_post_fit_settings(spec: Spec, model: Model, prepared: PreparedTable) -> Model:
    """Apply the contact rules and display names of `spec`, which do not require a refit."""
    contact_rules = apply_rule_overrides(model.contact_rules, spec.contact_rules)
    if contact_rules != model.contact_rules:
        model = replace(model, contact_rules=contact_rules)
    display_names = {
        column: display_name
        for column, display_name in spec.display_names.items()
        if prepared.table.has_column(column)
    }
    renamed_model = model.with_display_names(display_names)
    if renamed_model.display_names == model.display_names:
        return model
    return renamed_model.assign_segments(prepared).regenerate_names(model.segment_numbers)
