"""Choose clips that cover a corpus, by k-means on loudness, sharpness, roughness, fluctuation and tonality.

Recordings are cut into 8 s windows. The one nearest to each cluster's centre is saved with its
calibration. The most typical of them is marked as a good anchor.

example:
  dinwatch stimuli clips/ --count 30 --out stimuli/
"""

import argparse
from pathlib import Path

from dinwatch.core import arguments
from dinwatch.core.rows import FORMATS, print_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", type=Path, metavar="FOLDER")
    parser.add_argument("--count", type=arguments.whole_number(1, 5000), required=True, metavar="N")
    parser.add_argument("--out", type=Path, required=True, metavar="FOLDER")
    arguments.add_full_scale(parser)
    arguments.add_seed(parser)
    parser.add_argument("--format", choices=FORMATS, default="table")
    arguments.add_jobs(parser)


def run(options: argparse.Namespace) -> int:
    from dinwatch_convert.listening.clips import find_clips
    from dinwatch_convert.listening.stimuli import choose

    rows = choose(
        find_clips(options.corpus, options.full_scale_db),
        options.count,
        options.out,
        options.seed,
        options.jobs,
    )
    print_table("stimuli", rows, options.format)
    return 0
