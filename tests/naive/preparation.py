import math


def coordinates(row, amounts, categories, stand_ins):
    """One row's prepared coordinates, from the preparation's saved description."""
    values = []
    for amount in amounts:
        x = row[amount["name"]]
        if x is not None:
            x = math.asinh(x / amount["knee"]) if amount["knee"] else x
            x = (min(max(x, amount["low"]), amount["high"]) - amount["centre"]) * amount["factor"]
        values.append(x)
    for category in categories:
        width, label = max(category["slots"]) + 1, row[category["name"]]
        if label in category["labels"]:
            slot = category["slots"][category["labels"].index(label)]
            values += [category["height"] * (j == slot) for j in range(width)]
        else:
            values += [None] * width

    def apart(stand_in):
        return sum((a - b) ** 2 for a, b in zip(values, stand_in, strict=True) if a is not None)

    nearest = min(stand_ins, key=apart)
    return [b if a is None else a for a, b in zip(values, nearest, strict=True)]
