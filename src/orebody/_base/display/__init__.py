"""How any `View` is shown: in a terminal, on a page and in a notebook."""
