"""What lower layers reach through `_base.scale_out.scaled()`. Each name is imported on use."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    "orebody.distributed",
    submod_attrs={
        "jobs.applying": ["apply_parts", "recommend_parts"],
        "jobs.patterns.basket_files": ["baskets_of_files"],
        "jobs.patterns.tables": ["baskets_of_flags", "baskets_of_table"],
        "jobs.patterns.baskets": ["baskets_of_lists", "baskets_of_rows"],
        "jobs.patterns.itemsets": ["mine_baskets"],
        "data.rows": ["score_rows"],
        "jobs.segments": ["segment_parts"],
        "data.table": ["open_parts"],
    },
)
