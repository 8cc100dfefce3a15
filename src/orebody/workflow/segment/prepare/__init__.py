"""From the columns of a raw table to the coordinates that are clustered."""
