import os
from functools import partial

import pandas as pd
import pytest

from tests.exports.sql import engines
from tests.support.tables import SAMPLE_PATH


@pytest.fixture(scope="session")
def spark_session(tmp_path_factory):
    if not os.environ.get("SEGMENTATION_SPARK"):
        pytest.skip("set SEGMENTATION_SPARK=1, with pyspark and Java installed")
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        # The optimizing JIT compiler costs more time than these small queries gain from it.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.sql.ui.retainedExecutions": "1",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("spark")),
    }
    session = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
    yield session
    session.stop()


@pytest.fixture
def engine(request, tmp_path):
    """The `Engine` that `on_engines` names."""
    match request.param:
        case "sqlite":
            execute = engines.run_on_sqlite
        case "duckdb":
            execute = engines.run_on_duckdb
        case "postgres":
            if not os.environ.get("SEGMENTATION_POSTGRES"):
                pytest.skip("set SEGMENTATION_POSTGRES to a test server's connection string")
            execute = partial(engines.run_on_postgres, os.environ["SEGMENTATION_POSTGRES"])
        case "spark":
            session = request.getfixturevalue("spark_session")
            execute = partial(engines.run_on_spark, session, tmp_path)
        case "bigquery":
            pytest.importorskip("zetasql.api")
            execute = engines.run_on_bigquery
    return engines.Engine(request.param, execute)


@pytest.fixture(scope="session")
def typed_sample():
    """The sample customers with typed numbers, and a date column."""
    table = pd.read_csv(SAMPLE_PATH)
    return table.assign(joined=pd.date_range("2020-01-01", periods=len(table)))
