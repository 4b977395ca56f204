"""The routes by name, for the command line and the summary."""

from enum import Enum


class Route(str, Enum):
    AUTO = "auto"
    UDF = "udf"
    ARROW = "arrow"
