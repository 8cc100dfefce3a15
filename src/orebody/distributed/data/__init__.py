"""Tables and arrays in parts."""
