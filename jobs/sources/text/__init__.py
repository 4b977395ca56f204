"""Raw logs. Their bytes are parsed in the Python tasks, whether pyarrow or Spark reads them.

raw_logs -> survey -> reader -> a parser: delimited, access_logs, w3c or json_lines
              |         |
            feeds -> streams
"""
