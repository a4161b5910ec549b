"""The `dinwatch` command. Only the module of the chosen subcommand is imported.

Such a module has `add_arguments(parser)` and `run(options) -> int`, and its docstring is its help.
"""

import argparse
import importlib
import io
import logging
import os
import sys
from collections.abc import Sequence

from dinwatch import __version__
from dinwatch.core.errors import UserError

# name: (the extra that it needs, summary)
COMMANDS = {
    "demo": ("deploy", "a broker, nodes and the hub's page in one command"),
    "run": (None, "the daemon: measure and publish"),
    "check": (None, "try a node's configuration, microphone, model, disk, clock and broker"),
    "devices": (None, "list the audio inputs"),
    "calibrate": (None, "calibrate with a 94 or 114 dB sound calibrator"),
    "status": (None, "ask the running daemon how it is"),
    "export": (None, "print stored readings"),
    "resend": (None, "send a period's stored readings again"),
    "record": (None, "save clips of sound for a listening test"),
    "benchmark": (None, "measure the real-time margin on this machine"),
    "analyze": (None, "run the node's pipeline on audio files"),
    "psychoacoustics": ("convert", "compute the same quantities exactly"),
    "dataset": ("convert", "make labelled training clips from a folder of recordings"),
    "models": ("convert", "list the architectures"),
    "train": ("convert", "train a network on a data set"),
    "convert": ("convert", "quantise a trained network to a .tflite file"),
    "evaluate": ("convert", "measure a model against the exact metrics or a jury"),
    "stimuli": ("convert", "choose clips that cover a corpus"),
    "listen": ("convert", "run a listening test in the browser"),
    "ratings": ("convert", "screen listeners' ratings and average them"),
    "adapt": ("convert", "adapt the model to your own listeners"),
    "cabin-map": ("convert", "draw annoyance seat by seat"),
    "quality": ("convert", "has a microphone or an audio link degraded?"),
    "fleet": ("deploy", "render, install, update and watch the nodes of one YAML file"),
    "hub": ("deploy", "store a fleet's readings, and serve a map, an API and metrics"),
    "report": ("deploy", "Lden, the share highly annoyed, worst hours, before against after"),
}


def main(argv: Sequence[str] | None = None) -> int:
    # Before numpy loads. Its matrices here are small, and more threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.basicConfig(level=logging.WARNING, format="%(levelname)s: %(message)s")
    for package in ("dinwatch", "dinwatch_convert", "dinwatch_deploy"):
        logging.getLogger(package).setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = list(sys.argv[1:] if argv is None else argv)
    name = _top_parser().parse_args(arguments[:1] or ["--help"]).command
    extra = COMMANDS[name][0]
    try:
        package = f"dinwatch_{extra}" if extra else "dinwatch"
        module = importlib.import_module(f"{package}.commands.{name.replace('-', '_')}")
        parser = argparse.ArgumentParser(
            f"dinwatch {name}",
            description=module.__doc__,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        module.add_arguments(parser)
        return int(module.run(parser.parse_args(arguments[1:])))
    except ModuleNotFoundError as error:
        if extra is None:
            raise
        problem = f"{error.name} is missing; in the project's folder, run: pip install '.[{extra}]'"
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains as it exits
        return 141
    except (UserError, OSError) as error:
        problem = str(error)
    except KeyboardInterrupt:
        return 130
    print(f"dinwatch {name}: {problem}", file=sys.stderr)
    return 2


def _top_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "dinwatch",
        description="Measures how annoying noise is.",
        epilog="commands:\n"
        + "\n".join(f"  {name:<17}{summary}" for name, (_, summary) in COMMANDS.items())
        + "\n\nexample:\n  dinwatch analyze street.wav --full-scale-db 120",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"dinwatch {__version__}")
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="see `dinwatch COMMAND --help`")
    return parser
