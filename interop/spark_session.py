"""Starts Spark in this process."""

import os
import sys
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession


def start_spark(jars: list[Path], warehouse: Path, overrides: dict[str, str] | None = None) -> Any:
    """A session on loopback, with one thread so that rows land in the same files and order on every run."""
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_HOSTNAME="localhost", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.master": "local[1]",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraClassPath": os.pathsep.join(str(jar.resolve()) for jar in jars),
        # The run is too short to repay the optimising compiler.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.log.level": "ERROR",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.warehouse.dir": str(warehouse),
        "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.defaultCatalog": "lake",
        "spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.lake.type": "hadoop",
        "spark.sql.catalog.lake.warehouse": str(warehouse),
    }
    return SparkSession.builder.config(map=settings | (overrides or {})).getOrCreate()


def shared_catalog(warehouse: Path) -> dict[str, str]:
    """The settings under which Spark starts in the catalog of `nilas --warehouse`, and sees each commit at once."""
    return {
        "spark.sql.defaultCatalog": "nilas",
        "spark.sql.catalog.nilas": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.nilas.type": "jdbc",
        "spark.sql.catalog.nilas.uri": f"jdbc:sqlite:{warehouse}/catalog.db",
        "spark.sql.catalog.nilas.warehouse": str(warehouse),
        "spark.sql.catalog.nilas.cache-enabled": "false",
    }
