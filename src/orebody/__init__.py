"""Clustering, association rules, sequential patterns and linear regression, fast and exact.

Each name is imported on first use, so `import orebody` costs almost nothing. The names are
listed once, in `__init__.pyi`, where type checkers and editors read them too.
"""

import lazy_loader

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
