"""Paddle Lite's interface: init, apply and dispatch, for one operator or a program of them."""
