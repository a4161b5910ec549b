"""List the architectures that `train` and `adapt` take, with their weights and their work for one window.

`macs` are the multiply-accumulates of the convolutions, dense layers and LSTMs, without the features.

example:
  dinwatch models --format jsonl
"""

import argparse

from dinwatch.core.rows import FORMATS, print_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=FORMATS, default="table")


def run(options: argparse.Namespace) -> int:
    from dinwatch_convert.training.architectures.sizes import sizes

    print_table("architectures", sizes(), options.format)
    return 0
