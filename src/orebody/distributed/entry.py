"""What lower layers reach through `_base.scale_out.scaled()`. Each name is imported on use."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    "orebody.distributed",
    submod_attrs={
        "applying": ["apply_parts", "recommend_parts"],
        "arrays": ["row_wise", "summed_score"],
        "centres": ["fuzzy_parts", "kmeans_parts", "medoids_parts", "mixture_parts"],
        "dbscan": ["dbscan_labels", "dbscan_parts"],
        "patterns.basket_files": ["baskets_of_files"],
        "patterns.tables": ["baskets_of_flags", "baskets_of_table"],
        "patterns.baskets": ["baskets_of_lists", "baskets_of_rows"],
        "patterns.itemsets": ["mine_baskets"],
        "patterns.sequences": [
            "count_events",
            "mine_events",
            "sequences_of_lists",
            "sequences_of_rows",
        ],
        "pieces": ["unpacked_size"],
        "regression": ["fit_linear", "r_squared", "regress_parts"],
        "rows": ["check_numbered", "score_rows", "write_rows"],
        "segments": ["segment_parts"],
        "table": ["open_parts"],
    },
)
