"""How each result is shown: in a terminal, on a page and in a notebook."""
