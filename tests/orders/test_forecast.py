"""The forecast of purchases and spend, which is fitted on the orders up to the as-of date."""

import numpy as np
import pandas as pd
import pytest

import segmentation as sg
from tests.support.messages import assert_notice
from tests.support.order_aggregation import fit_and_label, fit_with_k

RFM_COLUMNS = ["recency_days", "order_count", "total_spend", "tenure_days", "average_order"]
FORECAST_COLUMNS = ["buy_chance", "expected_spend"]
START_DATE = pd.Timestamp("2023-01-01")
AS_OF = "2024-03-31"
CUSTOMER_COUNT = 500


def generate_log(day_count):
    """Return a log in which each customer orders at a constant rate for a random lifetime."""
    rng = np.random.default_rng(0)
    first_days = rng.integers(0, day_count // 2, CUSTOMER_COUNT)
    lifetimes = np.minimum(rng.exponential(day_count, CUSTOMER_COUNT), day_count - first_days)
    order_counts = 1 + rng.poisson(rng.gamma(1, 0.03, CUSTOMER_COUNT) * lifetimes)
    customer_indices = np.repeat(np.arange(CUSTOMER_COUNT), order_counts)
    row_count = len(customer_indices)
    day_offsets = (rng.random(row_count) * lifetimes[customer_indices]).astype(int)
    days = first_days[customer_indices] + day_offsets
    mean_amounts = rng.lognormal(3, 0.6, CUSTOMER_COUNT)
    amounts = mean_amounts[customer_indices] * rng.gamma(5, 0.2, row_count)
    return pd.DataFrame(
        {
            "customer_id": [f"C{index:03}" for index in customer_indices],
            "date": (START_DATE + pd.to_timedelta(days, "D")).strftime("%Y-%m-%d"),
            "amount": amounts.round(2),
        }
    )


@pytest.fixture(scope="module")
def log():
    return generate_log(640)


@pytest.fixture(scope="module")
def log_model(log):
    return sg.fit(log, as_of=AS_OF)


@pytest.fixture(scope="module")
def labeled_customers(log, log_model):
    return log_model.label(log, as_of=AS_OF).set_index("customer_id")


def test_orders_after_as_of_affect_neither_forecast_nor_segments(log, labeled_customers):
    past_orders = log[log["date"] <= AS_OF]
    future_orders = log[log["date"] > AS_OF]
    altered_log = pd.concat(
        [
            future_orders.assign(customer_id="A" + future_orders["customer_id"]),
            future_orders.assign(amount=future_orders["amount"] * 50),
            past_orders,
        ],
        ignore_index=True,
    )
    columns = [*FORECAST_COLUMNS, "segment", "segment_name"]
    expected = labeled_customers.loc[past_orders["customer_id"].unique(), columns]
    assert expected["expected_spend"].nunique() > 400
    for table in (past_orders, altered_log):
        actual = sg.fit(table, as_of=AS_OF).label(table, as_of=AS_OF).set_index("customer_id")
        pd.testing.assert_frame_equal(actual.loc[expected.index, columns], expected)


def test_backtest_covers_the_last_horizon_before_as_of(log, log_model):
    cutoff = "2023-12-31"
    is_existing_customer = log["customer_id"].isin(log["customer_id"][log["date"] <= cutoff])
    is_in_holdout = (log["date"] > cutoff) & (log["date"] <= AS_OF)
    expected_spend = log["amount"][is_existing_customer & is_in_holdout].sum()
    aggregation = log_model.recipe.summing
    assert aggregation.backtest.total_actual == pytest.approx(expected_spend)
    assert f"91 days after {cutoff}" in aggregation.forecast_sentence


def test_forecast_values_are_in_range(labeled_customers):
    forecasts = labeled_customers[FORECAST_COLUMNS].astype(float).dropna()
    assert len(forecasts) > 400
    assert forecasts["buy_chance"].between(0, 1).all()
    assert (forecasts["expected_spend"] >= 0).all()


def test_short_log_is_segmented_without_a_forecast():
    short_log = generate_log(60)
    model = fit_with_k(short_log, 4)
    assert_notice(model, "no_forecast")
    # The cause is stored only in this field of the model file.
    assert "too few to forecast" in model.recipe.summing.forecast_sentence
    assert set(model.features) == {"recency_days", "order_count", "total_spend", "tenure_days"}
    assert model.label(short_log)["segment"].notna().sum() == CUSTOMER_COUNT


def test_forecast_that_fails_its_backtest_is_not_used(log):
    rng = np.random.default_rng(0)
    random_log = log.assign(
        customer_id=[f"C{index}" for index in rng.integers(0, 400, len(log))],
        amount=rng.gamma(5, 4, len(log)).round(2),
    )
    model = fit_with_k(random_log, 4)
    assert_notice(model, "no_forecast")
    # The threshold is three standard errors of a rank correlation.
    assert model.recipe.summing.backtest.rank_correlation < 3 / 400**0.5
    assert set(FORECAST_COLUMNS).isdisjoint(model.features)


def test_forecast_grows_with_the_horizon(log):
    short_totals = fit_and_label(log, horizon=45)[FORECAST_COLUMNS].sum()
    long_totals = fit_and_label(log, horizon=135)[FORECAST_COLUMNS].sum()
    assert short_totals["buy_chance"] < long_totals["buy_chance"]
    assert 2 < long_totals["expected_spend"] / short_totals["expected_spend"] < 4


def test_saved_model_reproduces_the_forecast(log, log_model, labeled_customers, cli):
    log_model.save("model.json")
    # Five customers are too few to fit a forecast, so the values must come from the model.
    log[log["customer_id"] < "C005"].to_csv("log.csv", index=False)
    result = cli("label", "log.csv", "--model", "model.json", "--as-of", AS_OF, "--out", "out.csv")
    assert result.exit_code == 0
    actual = pd.read_csv("out.csv").set_index("customer_id")
    assert list(actual)[:7] == [*RFM_COLUMNS, *FORECAST_COLUMNS]
    expected = labeled_customers.loc[actual.index, FORECAST_COLUMNS].astype(float)
    np.testing.assert_allclose(actual[FORECAST_COLUMNS], expected, atol=0.006, equal_nan=False)


def test_cdnow_forecast_predicts_the_holdout_spend(corpus):
    path = corpus / "orders" / "cdnow.txt"
    cutoff = "1998-02-14"
    cdnow_log = sg.read_table(path)
    model = sg.fit(cdnow_log, as_of=cutoff, horizon=136)
    customers = model.label(cdnow_log, as_of=cutoff).set_index("customer_id")
    assert len(customers) == 23_570

    orders = pd.read_csv(path, sep=r"\s+", dtype={"customer_id": str})
    holdout_orders = orders[orders["date"] > 19980214]
    holdout_spend = holdout_orders.groupby("customer_id")["dollar_value"].sum()
    holdout_spend = holdout_spend.reindex(customers.index, fill_value=0)
    assert round(holdout_spend.sum()) == 364_707

    assert customers["expected_spend"].sum() == pytest.approx(holdout_spend.sum(), rel=0.15)
    assert customers["buy_chance"].sum() == pytest.approx((holdout_spend > 0).sum(), rel=0.15)
    # The baseline is the rank correlation of BG/NBD with Gamma-Gamma.
    assert customers["expected_spend"].corr(holdout_spend, method="spearman") > 0.426
    # The baseline is the share of variance that the RFM grid explains.
    log_spend = np.log1p(holdout_spend)
    segment_means = log_spend.groupby(customers["segment"]).transform("mean")
    assert segment_means.var() / log_spend.var() > 0.24
