"""What to show about sequential patterns, their rules and funnels."""
