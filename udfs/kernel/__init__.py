"""The decoding logic: plain Python functions, which `decant.udfs.native` compiles into one loop."""
