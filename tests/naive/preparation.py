import math


def coordinates(row, numeric, categories, centroids):
    """One row's prepared coordinates, from the preparation's saved description."""
    values = []
    for feature in numeric:
        x = row[feature["name"]]
        if x is not None:
            x = math.asinh(x / feature["asinh_scale"]) if feature["asinh_scale"] else x
            x = (min(max(x, feature["low"]), feature["high"]) - feature["centre"]) * feature[
                "factor"
            ]
        values.append(x)
    for category in categories:
        width, label = max(category["slots"]) + 1, row[category["name"]]
        if label in category["labels"]:
            slot = category["slots"][category["labels"].index(label)]
            values += [category["one_hot_scale"] * (j == slot) for j in range(width)]
        else:
            values += [None] * width

    def apart(centroid):
        return sum((a - b) ** 2 for a, b in zip(values, centroid, strict=True) if a is not None)

    nearest = min(centroids, key=apart)
    return [b if a is None else a for a, b in zip(values, nearest, strict=True)]
