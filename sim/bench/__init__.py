"""Benches for streams and stream units, in Amaranth's simulator."""
