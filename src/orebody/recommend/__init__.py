"""What else goes in a basket, and which event comes next."""
