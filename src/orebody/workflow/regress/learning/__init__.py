"""From a table's cells to a design: which columns, which rows, which levels."""
