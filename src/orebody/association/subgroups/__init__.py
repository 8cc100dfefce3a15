"""Subgroup discovery: the conjunctions of conditions under which a target is highest."""
