"""The input that R was given for one of its recorded answers, mixed tables included."""

import pandas as pd


def r_input(record, data_dir, r_matrix):
    if "types" not in record["params"]:
        return r_matrix(record)
    table = pd.read_csv(data_dir / record["data"])[record["columns"]]
    for name, kind in record["params"]["types"].items():
        if kind != "numeric":
            table[name] = pd.Categorical(table[name], ordered=kind == "ordinal")
    return table
