"""What each kind of result says about itself, as a `View` of findings, tables and plots."""
