"""Spark in local mode on two cores, listening on loopback only."""

import functools
import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np


@functools.cache
def session() -> Any:
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    os.environ["SPARK_LOCAL_HOSTNAME"] = "localhost"
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "6g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "4",
        "spark.log.level": "ERROR",
    }
    return SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()


def cached_features(x: np.ndarray, y: np.ndarray | None = None) -> Any:
    """A frame of `features` and `label` that Spark already holds in memory, in two partitions."""
    import polars as pl
    from pyspark.ml.feature import VectorAssembler

    reader, frame = session().read, pl.DataFrame(x, orient="row")
    assembler = VectorAssembler(inputCols=frame.columns, outputCol="features")
    with tempfile.TemporaryDirectory() as folder:
        frame = frame.with_columns(label=0.0 if y is None else y)
        for number, half in enumerate(frame.iter_slices(-(-len(x) // 2))):
            half.write_parquet(Path(folder, f"{number}.parquet"))
        rows = assembler.transform(reader.parquet(folder)).select("features", "label")
        rows.cache().count()
    return rows
