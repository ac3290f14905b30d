"""The four stream units."""
