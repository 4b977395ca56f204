"""Splits the records of raw logs into columns of bytes. It keeps to the kernel's rules, and is compiled on its own.

lines -> delimited | templates | json_lines -> cells -> columns
"""
