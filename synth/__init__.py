"""Boards, Verilog export, toolchain flows, and area and clock reports."""
