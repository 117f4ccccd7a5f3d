"""The variance of the campaign lift estimator, and the coverage of its confidence interval.

Each order log is split at a cutoff date. The customers are then repeatedly assigned at random to
treatment and control, with their actual spend after the cutoff as the outcome.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.stats import gmean

import segmentation as sg
from benchmarks.forecasts import iter_backtest_cases
from benchmarks.markdown_table import print_header, print_row
from segmentation.campaign.experiment import LIFT_COLUMNS, Experiment, evaluate_experiment
from segmentation.campaign.order_sales import read_order_sales
from segmentation.campaign.power import compute_detectable_lift_pct
from segmentation.campaign.sales import ResultChoices
from segmentation.common.arrays import FloatArray
from segmentation.schema.table import Table

_SIMULATION_COUNT = 400
_CONTROL_SHARE = 0.2
_SIMULATED_LIFT_RATIO = 1.3
# The minimum detectable effect in standard errors, at 5% significance and 80% power.
_DETECTABLE_EFFECT_Z = 2.8


@dataclass(frozen=True)
class LiftEstimates:
    """Estimates of the ratio of treatment to control spend, from simulated experiments."""

    # One row per experiment: the estimate, and the lower and upper bounds of its interval.
    ratios: FloatArray

    def compute_coverage(self, true_ratio: float) -> float:
        """Return the share of the confidence intervals that contain `true_ratio`."""
        _, lower_bounds, upper_bounds = self.ratios.T
        return float(np.mean((lower_bounds <= true_ratio) & (true_ratio <= upper_bounds)))

    @property
    def log_variance(self) -> float:
        """The variance of the logarithm of the estimates."""
        return float(np.log(self.ratios[:, 0]).var())


def simulate_experiments(
    campaign: sg.Campaign, sales: FloatArray, lift_ratio: float, *, is_conversion_lift: bool = False
) -> LiftEstimates:
    """Simulate randomised experiments on each customer's `sales`, and estimate the lift of each.

    `lift_ratio` multiplies the treated spend or, with `is_conversion_lift`, the conversion
    rate relative to the control group's. A ratio of 1 is an A/A test.
    """
    rng = np.random.default_rng(0)
    # A group index is twice the segment index, plus 1 for the control group.
    segment_indices = campaign.group_indices // 2
    ratios = []
    for _ in range(_SIMULATION_COUNT):
        is_control = rng.random(len(sales)) < _CONTROL_SHARE
        if is_conversion_lift:
            is_retained_in_control = rng.random(len(sales)) < 1 / lift_ratio
            simulated_sales = sales * (~is_control | is_retained_in_control)
        else:
            simulated_sales = sales * np.where(is_control, 1, lift_ratio)
        experiment = Experiment(
            offers=campaign.terms.offers,
            group_indices=segment_indices * 2 + is_control,
            values=simulated_sales,
            expected_spend=campaign.expected,
            assumptions=campaign.terms.assumptions,
            is_spend=True,
            is_discounted=False,
            is_finished=True,
        )
        _, overall_row = evaluate_experiment(experiment)
        ratios.append([1 + overall_row[column] / 100 for column in LIFT_COLUMNS])
    return LiftEstimates(np.array(ratios))


def benchmark_lift_estimation(_directory: Path) -> None:
    """Print the variance reduction, interval coverage and minimum detectable lift for each log."""
    print_header(
        "Log",
        "Variance ratio, unadjusted ÷ adjusted",
        "Coverage, no lift",
        "Coverage, spend lift",
        "Coverage, conversion lift",
        "Minimum detectable lift, predicted",
        "Minimum detectable lift, simulated",
    )
    public_variance_ratios = []
    for name, order_log, cutoff, horizon_days in iter_backtest_cases():
        as_of = str(cutoff.date())
        model = sg.fit(order_log, as_of=as_of).with_control(100 * _CONTROL_SHARE)
        segmented = model.apply(order_log, as_of=as_of)
        assumptions = sg.Assumptions(campaign_days=horizon_days)
        campaign = sg.freeze(segmented, assumptions, on=(cutoff + np.timedelta64(1, "D")).date())
        sales = read_order_sales(campaign, Table.from_frame(order_log), ResultChoices()).values

        no_lift = simulate_experiments(campaign, sales, 1)
        unadjusted_no_lift = simulate_experiments(replace(campaign, expected=None), sales, 1)
        spend_lift = simulate_experiments(campaign, sales, _SIMULATED_LIFT_RATIO)
        conversion_lift = simulate_experiments(
            campaign, sales, _SIMULATED_LIFT_RATIO, is_conversion_lift=True
        )
        variance_ratio = unadjusted_no_lift.log_variance / no_lift.log_variance
        if not name.startswith("generated"):
            public_variance_ratios.append(variance_ratio)
        print_row(
            name,
            f"{variance_ratio:.1f}",
            f"{no_lift.compute_coverage(1):.1%}",
            f"{spend_lift.compute_coverage(_SIMULATED_LIFT_RATIO):.1%}",
            f"{conversion_lift.compute_coverage(_SIMULATED_LIFT_RATIO):.1%}",
            f"{compute_detectable_lift_pct(segmented, assumptions):.0f}%",
            f"{np.expm1(_DETECTABLE_EFFECT_Z * no_lift.log_variance**0.5):.0%}",
        )
    geometric_mean = gmean(public_variance_ratios) if public_variance_ratios else np.nan
    print(f"\nGeometric mean over the public logs: {geometric_mean:.1f}")
