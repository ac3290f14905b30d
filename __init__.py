"""Concat, crop, logical operators and sequence_expand in FPGA logic."""
