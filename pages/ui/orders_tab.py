"""The Orders tab of the Data page: an order log's reconciliation, column mapping and forecast."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pandas as pd
import streamlit as st

import segmentation as sg
from pages.ui import widgets
from pages.ui.markdown import escape_markdown
from segmentation.charts import build_backtest_chart
from segmentation.orders import describe_amount_formula
from segmentation.preprocessing import PreparedTable
from segmentation.project import Project, choices
from segmentation.schema import EXCLUDED_EFFECTS, StatusRule

# The fields of `OrderChoices` that name a column.
_COLUMN_FIELD_LABELS = {
    "customer": "Customer",
    "date": "Date",
    "order": "Order number",
    "amount": "Amount",
    "quantity": "Quantity",
    "price": "Price of one item, if there is no amount",
    "refund": "Refunded amount",
    "discount": "Discount still to take off",
    "guest": "Guests are known by",
}
# These fields also accept "", which means that the log has no such column.
_OPTIONAL_FIELDS = ("order", "quantity", "refund", "discount", "guest")


def render_orders_tab(project: Project) -> None:
    """Render the order log's settings. They stay editable even if preparing the table fails."""
    spec = project.active_snapshot.spec
    prepared = None
    with suppress(sg.SegmentationError):
        prepared = project.prepared_table
    is_order_log = not spec.rows_are_customers and (
        prepared is None or prepared.aggregated_orders is not None
    )
    widgets.render_bound_widget(
        st.toggle,
        "The rows are orders, to be summed into customers",
        is_order_log,
        lambda enabled: choices.update_spec(project, rows_are_customers=not enabled),
        key="is log",
    )
    if not is_order_log:
        return
    if prepared and prepared.aggregated_orders and prepared.recipe.summing:
        mapping = prepared.recipe.summing.log
        layout_text = f"Read as {mapping.layout}. " if mapping.layout else ""
        st.write(
            escape_markdown(
                f"{layout_text}Spend is {describe_amount_formula(mapping)}. "
                "Check the totals against the shop's own."
            )
        )
        reconciliation_rows = [
            (
                entry.description[0].upper() + entry.description[1:],
                entry.row_count,
                entry.order_count,
                round(entry.total_amount, 2),
            )
            for entry in prepared.aggregated_orders.reconciliation
        ]
        widgets.render_table(
            pd.DataFrame(reconciliation_rows, columns=["Rows", "Count", "Orders", "Amount"])
        )
    _render_order_choices(project, prepared)
    if prepared and prepared.aggregated_orders:
        st.subheader("Forecast")
        _render_forecast(project)


def _render_order_choices(project: Project, prepared: PreparedTable | None) -> None:
    """Render an input per order choice, with the detected value as its placeholder."""
    snapshot = project.active_snapshot
    order_choices = snapshot.spec.orders
    aggregation = prepared.recipe.summing if prepared else None
    mapping = aggregation.log if aggregation else None
    grid = st.grid(4, min_column_width=170, vertical_alignment="bottom")
    column_names = project.read_upload(snapshot.source.upload).column_names

    def render_field(
        widget: Callable[..., Any], label: str, field_name: str, **options: Any
    ) -> None:
        def save_value(value: Any) -> None:
            choices.update_spec(project, orders=order_choices.with_choices({field_name: value}))

        widgets.render_bound_widget(
            widget,
            label,
            getattr(order_choices, field_name),
            save_value,
            key=f"orders {field_name}",
            **options,
        )

    for field_name, label in _COLUMN_FIELD_LABELS.items():
        if mapping is None:
            placeholder = "automatic"
        elif field_name == "order" and mapping.order == mapping.date:
            placeholder = "one for each customer and date"
        else:
            placeholder = getattr(mapping, field_name) or "none"
        render_field(
            grid.selectbox,
            label,
            field_name,
            options=[*column_names, ""] if field_name in _OPTIONAL_FIELDS else column_names,
            index=None,
            placeholder=placeholder,
            format_func=lambda column: column or "none",
        )
    render_field(
        grid.selectbox,
        "The amount is per",
        "amount_per",
        options=["line", "order"],
        index=None,
        placeholder="order" if mapping and mapping.amount in mapping.per_order else "line",
    )
    render_field(
        grid.number_input,
        "Count only the last days",
        "look_back",
        value=None,
        min_value=1,
        placeholder="all",
    )
    widgets.render_as_of_input(
        grid,
        snapshot.spec.as_of,
        prepared.recipe.as_of if prepared else None,
        lambda as_of: choices.update_spec(project, as_of=as_of),
        key="orders as of",
    )
    if mapping:
        for status_rule in mapping.statuses:
            _render_status_rule(project, status_rule)
    if order_choices != sg.OrderChoices():
        widgets.render_button(
            "Forget my answers and choices",
            lambda: choices.update_spec(project, orders=sg.OrderChoices()),
            type="tertiary",
        )


def _render_status_rule(project: Project, rule: StatusRule) -> None:
    """Render the input that selects which values of the rule's column count as sales."""
    column_label = escape_markdown(rule.column)
    if rule.effects is None:
        # Such a rule excludes every non-blank value. Unticking the checkbox includes them all.
        widgets.render_bound_widget(
            st.checkbox,
            f"Leave out the orders with something in {column_label}",
            True,
            lambda _: choices.apply_answer(project, {"statuses": {f"{rule.column}:*": True}}),
            key=f"status {rule.column}",
        )
        return
    included_values = [
        value for value, effect in rule.effects.items() if effect not in EXCLUDED_EFFECTS
    ]

    def save_selection(selected_values: list[str]) -> None:
        toggled_values = set(selected_values).symmetric_difference(included_values)
        statuses = {f"{rule.column}:{value}": value in selected_values for value in toggled_values}
        choices.apply_answer(project, {"statuses": statuses})

    if rule.effects:
        widgets.render_bound_widget(
            st.multiselect,
            f"Rows that count, by {column_label}",
            included_values,
            save_selection,
            key=f"status {rule.column}",
            options=list(rule.effects),
        )


def _render_forecast(project: Project) -> None:
    aggregation = project.prepared_table.recipe.summing
    assert aggregation is not None
    st.write(escape_markdown(aggregation.forecast_sentence))
    if aggregation.backtest:
        widgets.render_chart(build_backtest_chart(aggregation.backtest))
    widgets.render_bound_widget(
        st.number_input,
        "Days to look ahead",
        project.active_snapshot.spec.horizon,
        lambda horizon_days: choices.update_spec(project, horizon=horizon_days),
        key="horizon",
        value=None,
        min_value=1,
        placeholder=str(aggregation.forecast.horizon) if aggregation.forecast else "automatic",
        width=200,
    )
