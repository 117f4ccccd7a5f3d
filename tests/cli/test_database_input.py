"""Tables from a database query, in the commands and in `read_query`."""

import pandas as pd
import pytest

import segmentation as sg
from benchmarks.forecasts import simulate_order_log
from tests.support.databases import DATABASE_BACKENDS, DATABASE_PASSWORD, open_database_table
from tests.support.messages import assert_cli_error, raises_code

ORDER_LOG = simulate_order_log(150, 600, 30, 500, 1)


@pytest.fixture(scope="module", params=DATABASE_BACKENDS)
def database(request, tmp_path_factory):
    """The URL of a database, and the name of its table that holds `ORDER_LOG`."""
    directory = tmp_path_factory.mktemp("database")
    with open_database_table(request.param, directory, ORDER_LOG) as url_and_table_name:
        yield url_and_table_name


def test_run_reads_a_query_and_stores_no_url(cli, database, data_directory):
    url, table_name = database
    # A driver must not treat the percent sign as a parameter placeholder.
    query = f"SELECT * FROM {table_name} WHERE customer_id LIKE 'C%' ORDER BY 1, 2, 3"
    assert cli("run", url, "--query", query, "--project", "Shop", "--out", "out.csv").exit_code == 0
    actual = pd.read_csv("out.csv").set_index("customer_id")["total_spend"]
    expected = ORDER_LOG.groupby("customer_id")["amount"].sum()
    assert actual.to_dict() == pytest.approx(expected.to_dict())
    stored = b"".join(path.read_bytes() for path in data_directory.rglob("*") if path.is_file())
    assert stored
    assert url.encode() not in stored
    assert DATABASE_PASSWORD.encode() not in stored


def test_join_table_can_be_a_query(cli, database):
    url, table_name = database
    ORDER_LOG.to_csv("orders.csv", index=False)
    query = f"SELECT customer_id, COUNT(*) AS visits FROM {table_name} GROUP BY 1"
    join_arguments = ["--join", url, "--join-query", query]
    result = cli("fit", "orders.csv", *join_arguments, "--k", 2, "--max-k", 2, "--out", "out.csv")
    assert result.exit_code == 0
    assert pd.read_csv("out.csv")["visits"].sum() == len(ORDER_LOG)


def test_database_error_is_one_line_without_the_password(cli, database):
    url, _ = database
    result = cli("fit", url, "--query", "SELECT x FROM missing_table")
    assert_cli_error(result, "database_error")
    assert len(result.stderr.splitlines()) == 1
    assert "missing_table" in result.stderr
    assert DATABASE_PASSWORD not in result.stderr


@pytest.mark.parametrize("statement", ["DROP TABLE {}", "DELETE FROM {} RETURNING *"])
def test_read_query_cannot_modify_the_database(database, statement):
    url, table_name = database
    with raises_code("database_error"):
        sg.read_query(url, statement.format(table_name))
    orders = sg.read_query(url, f"SELECT * FROM {table_name}")
    assert len(orders) == len(ORDER_LOG)
    assert orders["amount"].sum() == pytest.approx(ORDER_LOG["amount"].sum())


@pytest.mark.parametrize("leading_arguments", [[], ["a.csv", "--join"], ["a.csv", "--previous"]])
def test_usage_error_does_not_echo_a_url(cli, leading_arguments):
    result = cli("fit", *leading_arguments, f"postgresql:/crm:{DATABASE_PASSWORD}@127.0.0.1/shop")
    assert result.exit_code == 2
    assert DATABASE_PASSWORD not in result.output
