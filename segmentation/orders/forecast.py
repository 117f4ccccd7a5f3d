"""The purchase forecast: its parameters, and the SQL that applies them to customer aggregates.

The forecast is the mean of two models. BG/NBD models the purchase and dropout processes, which
keeps its overall level calibrated. A pair of regressions is trained on the log's earlier periods,
and ranks customers better.
"""

from dataclasses import dataclass

from segmentation.orders.queries import LineDisposition, build_customers_query

FORECAST_COLUMNS = ("buy_chance", "expected_spend")
_RECENCY_SQL = "COALESCE(recency_days, 0)"
_TENURE_SQL = "COALESCE(tenure_days, 0)"


@dataclass(frozen=True)
class Backtest:
    """A forecast that was fitted as of the day `start`, compared with the spend that followed.

    `predicted` and `actual` are the mean spend in each decile of customers, by predicted spend.
    """

    start: int
    predicted: tuple[float, ...]
    actual: tuple[float, ...]
    total_predicted: float
    total_actual: float
    rank_correlation: float


@dataclass(frozen=True)
class Forecast:
    """The parameters of a forecast for the next `horizon` days.

    Both models measure money in multiples of `unit`, and time in multiples of `horizon`.
    """

    horizon: int
    # The median over customers of the mean purchase amount.
    unit: float
    # The BG/NBD parameters r, alpha, a and b.
    buying: tuple[float, float, float, float]
    # Logistic regression for buying: the intercept, then one per `build_regression_terms` term.
    chance: tuple[float, ...]
    # Poisson regression for a buyer's spend, in the same order.
    amount: tuple[float, ...]

    def __post_init__(self) -> None:
        if not min(self.horizon, self.unit, *self.buying) > 0:
            raise ValueError("the forecast's horizon, unit and buying parameters must be positive")
        coefficient_count = len(build_regression_terms(1, 1)) + 1
        if not len(self.chance) == len(self.amount) == coefficient_count:
            raise ValueError(
                f"the forecast's chance and amount need {coefficient_count} coefficients each"
            )


def _format_double(value: float) -> str:
    """Format `value` with an exponent, so that every database parses it as a double."""
    return f"({value:.17e})"


def build_history_aggregates(horizon: int) -> dict[str, str]:
    """Return the SQL, by column name, of the extra aggregates that the forecast needs.

    They are passed to `build_customers_query`, and include orders before a look-back window.
    """
    is_counted = f"disposition <= {LineDisposition.BEFORE_LOOK_BACK:d}"
    decay = f"EXP(GREATEST(COALESCE(order_day - as_of, -1e9) / {_format_double(2 * horizon)}, -50))"

    def build_sum(value: str) -> str:
        return f"CAST(SUM(CASE WHEN {is_counted} THEN {value} ELSE 0 END) AS DOUBLE)"

    # Several orders on one day count as one purchase.
    purchase_day = f"CASE WHEN {is_counted} AND is_purchase = 1 THEN order_day END"
    purchase_count = f"CAST(COUNT(DISTINCT {purchase_day}) AS DOUBLE)"
    purchases_per_order = f"{purchase_count} / GREATEST({build_sum('is_purchase')}, 1)"
    return {
        "purchases": purchase_count,
        "paid": build_sum("spend"),
        "recent_purchases": f"{build_sum(f'is_purchase * {decay}')} * {purchases_per_order}",
        "recent_paid": build_sum(f"spend * {decay}"),
    }


def build_regression_terms(horizon: int, unit: float) -> list[str]:
    """Return the SQL of the regressions' features. `horizon` and `unit` are as in `Forecast`."""
    horizon_sql = _format_double(horizon)
    unit_sql = _format_double(unit)
    return [
        "LN(recent_purchases + 0.1)",
        f"LN((purchases + 0.1) / ({_TENURE_SQL} / {horizon_sql} + 0.5))",
        f"LN(GREATEST(recent_paid, 0) / {unit_sql} + 0.1)",
        f"LN(GREATEST(paid, 0) / GREATEST(purchases, 1) / {unit_sql} + 0.1)",
        "CASE WHEN purchases > 1 THEN 1 ELSE 0 END",
        # Recency, relative to the customer's own interval between purchases.
        f"LN(1 + {_RECENCY_SQL} * purchases / ({_TENURE_SQL} - {_RECENCY_SQL} + {horizon_sql}))",
    ]


def _build_linear_predictor(forecast: Forecast, coefficients: tuple[float, ...]) -> str:
    """Return the SQL of a regression's linear predictor, clipped so that EXP cannot overflow."""
    terms = ["1", *build_regression_terms(forecast.horizon, forecast.unit)]
    weighted_sum = " + ".join(
        f"{_format_double(coefficient)} * {term}"
        for coefficient, term in zip(coefficients, terms, strict=True)
    )
    return f"GREATEST(LEAST({weighted_sum}, 50), -50)"


def build_forecast_query(forecast: Forecast | None, as_of: str) -> str:
    """Return `build_customers_query` plus `FORECAST_COLUMNS`, which are NULL without a `forecast`.

    `as_of` is the SQL of a day number.
    """
    if forecast is None:
        nulls = ", ".join(f"CAST(NULL AS DOUBLE) AS {name}" for name in FORECAST_COLUMNS)
        return f"SELECT *, {nulls} FROM ({build_customers_query(as_of)}) AS sums"
    customers_query = build_customers_query(as_of, build_history_aggregates(forecast.horizon))
    horizon = _format_double(forecast.horizon)
    unit = _format_double(forecast.unit)
    r, alpha, a, b = map(_format_double, forecast.buying)
    repeats = "GREATEST(purchases - 1, 0)"
    # alpha + T in the notation of BG/NBD, where T is the time since the first purchase.
    exposure = f"({alpha} + {_TENURE_SQL} / {horizon})"
    log_ratio = f"({r} + {repeats}) * LN({exposure} / ({exposure} - {_RECENCY_SQL} / {horizon}))"
    components_query = f"""SELECT *,
        1 / (1 + EXP(-{_build_linear_predictor(forecast, forecast.chance)})) AS learned_chance,
        {unit} * EXP({_build_linear_predictor(forecast, forecast.amount)}) AS learned_amount,
        CASE WHEN purchases > 1
            THEN 1 / (1 + {a} / ({b} + {repeats} - 1) * EXP(LEAST({log_ratio}, 50)))
            ELSE 1 END AS alive,
        ({r} + {repeats}) / {exposure} AS purchase_rate,
        1 - EXP(GREATEST(({r} + {repeats}) * LN({exposure} / ({exposure} + 1)), -50))
            AS chance_if_alive,
        {a} / ({a} + {b} + {repeats}) AS dropout,
        (GREATEST(paid, 0) + {unit}) / (purchases + 1) AS mean_amount
        FROM ({customers_query}) AS sums"""
    regression_spend = "learned_chance * learned_amount"
    bg_nbd_spend = "alive * purchase_rate / (1 + dropout * purchase_rate / 2) * mean_amount"
    # Each column is the mean of the two models, rounded to 4 decimals.
    return f"""SELECT *,
        ROUND((learned_chance + alive * chance_if_alive) * 5e3) / 1e4 AS buy_chance,
        ROUND(({regression_spend} + {bg_nbd_spend}) * 5e3) / 1e4 AS expected_spend
        FROM ({components_query}) AS components"""
