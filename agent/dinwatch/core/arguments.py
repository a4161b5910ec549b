"""Command-line options that several commands have. Light, so that --help is quick."""

import argparse
import os
from collections.abc import Callable
from typing import Any, TypeVar

Number = TypeVar("Number", int, float)

FULL_SCALE_LIMITS_DB = (40, 200)


def _within(kind: Callable[[str], Number], name: str, low: float, high: float) -> Callable[[str], Number]:
    def parse(text: str) -> Number:
        try:
            if low <= (value := kind(text)) <= high:
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"expected {name} from {low} to {high}, got {text!r}")

    return parse


def number(low: float, high: float) -> Callable[[str], float]:
    return _within(float, "a number", low, high)


def whole_number(low: int, high: int) -> Callable[[str], int]:
    return _within(int, "a whole number", low, high)


def _one_or_two(parse: Callable[[str], Number]) -> Callable[[str], list[Number]]:
    return lambda text: [parse(part) for part in text.split(",", 1)]


def add_full_scale(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--full-scale-db",
        type=_one_or_two(number(*FULL_SCALE_LIMITS_DB)),
        metavar="DB",
        help="dB SPL of a full-scale sine; or one per channel, as 120,119.5",
    )


def add_channels(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--channels",
        type=_one_or_two(whole_number(1, 1024)),
        metavar="N[,N]",
        help="which to use, counted from 1",
    )


def add_sound_field(parser: argparse.ArgumentParser, default: str = "free") -> None:
    parser.add_argument(
        "--field",
        choices=("free", "diffuse"),
        default=default,
        help=f"diffuse for rooms and cabins (default: {default})",
    )


def add_action(actions: Any, name: str, summary: str, example: str) -> argparse.ArgumentParser:
    """One of a command's actions. `example` is what follows the action's name."""
    action: argparse.ArgumentParser = actions.add_parser(
        name,
        help=summary,
        description=f"{summary[0].upper()}{summary[1:]}.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    action.epilog = f"example:\n  {action.prog} {example}"
    return action


def add_seed(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=whole_number(0, 2**31), default=0, metavar="N", help="default: 0")


def add_jobs(parser: argparse.ArgumentParser) -> None:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    parser.add_argument(
        "--jobs",
        type=whole_number(1, 1024),
        default=cores,
        metavar="N",
        help="processes (default: one per core)",
    )
