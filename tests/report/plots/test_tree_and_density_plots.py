import numpy as np
import pytest

import orebody as ob
from orebody._base.display import figures, style
from orebody.report.plots.dendrogram import dendrogram
from orebody.report.plots.k_distance import k_distance


def tips(figure):
    return [label.get_text() for label in figure.axes[0].get_yticklabels()]


@pytest.mark.parametrize("n", [1, 2, 50, 5000])
def test_a_dendrogram_accounts_for_every_row_in_few_branches(n):
    model = ob.AgglomerativeClustering(min(n, 3)).fit(np.random.default_rng(0).normal(size=(n, 2)))
    names = tips(figures.draw(dendrogram(model.linkage_matrix_, model.labels_, [])))
    assert len(names) <= 50
    sizes = [1 if name.startswith("row") else int(name[:-5].replace(",", "")) for name in names]
    assert sum(sizes) == n


def test_a_dendrogram_shows_names_colours_and_the_cut():
    matrix = ob.linkage([[0], [10], [1], [3]])
    plot = dendrogram(matrix, ob.cut_tree(matrix, 2), ["Near", "$Far$"])
    figure = figures.draw(plot)
    assert tips(figure) == ["row 1", "row 3", "row 0", "row 2"]
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["Cut", "Near", "$Far$"]
    branches = [line.get_color() for line in figure.axes[0].lines[:6]]
    assert branches.count(style.colour(1)) == 1 and branches.count(style.colour(0)) == 5
    assert 2 < figure.axes[0].lines[6].get_xdata()[0] < 7


def test_a_stray_row_does_not_flatten_the_k_distance_curve():
    plot = k_distance(np.append(np.linspace(0.1, 1, 99), 1e6), 1.0, 5)
    assert figures.draw(plot).axes[0].get_ylim()[1] < 5
    assert "99% of rows" in plot.caption and "1,000,000" in plot.caption
