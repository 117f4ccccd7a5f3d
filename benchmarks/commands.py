"""The run time of each CLI command, startup included, on generated inputs of increasing size."""

import os
import shlex
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np

from benchmarks.forecasts import simulate_order_log
from benchmarks.markdown_table import print_header, print_row
from benchmarks.synthetic_data import BENCHMARK_SEED
from benchmarks.timing import measure_process
from data.generate import generate_sample_customers

_ROW_COUNTS = (10_000, 100_000, 1_000_000)
# Command lines by row title. The order matters: some read a file that an earlier one wrote.
COMMANDS = {
    "`fit`": "fit people.csv --model people.json --out out.csv",
    "`fit --segment`": "fit people.csv --segment 'Old=age > 60' --out out.csv",
    "`fit --outcome`": "fit people.csv --outcome responded --out out.csv",
    "`fit --group`": "fit test.csv --group arm --held-back none --outcome bought --out out.csv",
    "`fit --join`": "fit people.csv --join more.csv --model joined.json",
    "`label --join`": "label people.csv --join more.csv --model joined.json --out out.csv",
    "`send`": "send people.csv --model people.json --control 10 --campaign sent.json --out out.csv",
    "`results`": "results people.csv --campaign sent.json --value responded",
    "`fit`, a log": "fit later.csv --out out.csv",
    "`fit --by products`": "fit later.csv --by products --out out.csv",
    "`trend`": "trend later.csv",
    "`run`, the first": "run log.csv --project Shop --control 10 --on 2023-09-01 --out out.csv",
    "`run`, the next": "run later.csv --project Shop --on 2023-12-02 --out out.csv",
}


def write_command_inputs(row_count: int) -> None:
    """Write the input files of `COMMANDS` to the current directory, with about `row_count` rows."""
    rng = np.random.default_rng(BENCHMARK_SEED)
    customer_table = generate_sample_customers(row_count, first_id=1, seed=BENCHMARK_SEED)
    customer_table.to_csv("people.csv", index=False)

    join_table = customer_table[["customer_id"]].assign(visits=rng.poisson(5, row_count))
    join_table[::-1].to_csv("more.csv", index=False)

    arms = rng.choice(["none", "mail"], row_count)
    purchase_probabilities = 0.1 + 0.1 * (arms == "mail") * (customer_table["age"] > 45)
    has_purchased = rng.random(row_count) < purchase_probabilities
    experiment = customer_table.drop(columns="responded").assign(arm=arms, bought=has_purchased)
    experiment.to_csv("test.csv", index=False)

    # These parameters give about five orders per customer.
    order_log = simulate_order_log(
        row_count // 5, day_count=700, mean_interval_days=45, mean_lifetime_days=600, regularity=100
    )
    order_log["sku"] = [f"P{code}" for code in rng.zipf(1.3, len(order_log)) % 3_000]
    order_log[order_log["order_date"] < "2023-09-01"].to_csv("log.csv", index=False)
    order_log.to_csv("later.csv", index=False)


def benchmark_commands(directory: Path) -> None:
    """Print the duration of one run of each of `COMMANDS` at each of `_ROW_COUNTS`."""
    durations_by_title: dict[str, list[float]] = {title: [] for title in COMMANDS}
    for row_count in _ROW_COUNTS:
        with tempfile.TemporaryDirectory(dir=directory) as run_directory, chdir(run_directory):
            os.environ["SEGMENTATION_DATA_DIR"] = run_directory
            write_command_inputs(row_count)
            for title, command in COMMANDS.items():
                measurement = measure_process("segmentation", *shlex.split(command))
                durations_by_title[title].append(measurement.seconds)
                Path("out.csv").unlink(missing_ok=True)
    print_header(
        "Command", *(f"{row_count:,} rows" for row_count in _ROW_COUNTS), "Ratio, last two sizes"
    )
    for title, durations in durations_by_title.items():
        print_row(
            title,
            *(f"{seconds:.1f} s" for seconds in durations),
            f"{durations[-1] / durations[-2]:.1f}×",
        )
