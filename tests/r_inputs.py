"""The input that R was given for one of its recorded answers, mixed tables included."""

import orebody as ob


def r_input(record, data_dir, r_matrix):
    if "types" in record["params"]:
        return ob.MixedTable(data_dir / record["data"], record["params"]["types"])
    return r_matrix(record)
