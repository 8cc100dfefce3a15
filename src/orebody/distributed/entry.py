"""What lower layers reach through `_base.scale_out.scaled()`. Each name is imported on use."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    "orebody.distributed",
    submod_attrs={
        "jobs.applying": ["recommend_parts"],
    },
)
