"""The decoding logic: plain Python functions, which `udfs.native` compiles into one loop."""
