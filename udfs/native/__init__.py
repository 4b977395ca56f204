"""Turns the kernel's Python functions into machine code, and keeps that code between processes."""
