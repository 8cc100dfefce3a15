"""What else goes in a basket."""
