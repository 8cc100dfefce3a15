"""Slow twins that spell out each definition. They share no code with orebody."""
