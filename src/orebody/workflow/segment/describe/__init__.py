"""What each segment is like, in numbers and in words."""
