"""Options that `train` and `adapt` share."""

import argparse

from dinwatch.core import arguments


def add_training(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--architecture", metavar="NAME", help="see `dinwatch models` (default: auditory)")
    parser.add_argument(
        "--epochs",
        type=arguments.whole_number(1, 10_000),
        metavar="N",
        help="default: the architecture's own",
    )
    parser.add_argument(
        "--bfloat16",
        action="store_true",
        help="train the papers' deep networks in half precision, twice as fast, if the processor has it",
    )
    parser.add_argument(
        "--ratings-credit", metavar="TEXT", help="whose ratings they are; goes into the model file"
    )
    arguments.add_seed(parser)
    arguments.add_jobs(parser)
