"""Run a listening test in the browser, for several listeners at once. Repeat the command to resume it.

absolute: the 0-10 scale of ISO/TS 15666, each clip three times.
anchored: the anchor, 1.5 s of silence, then the clip, from "much less" to "much more annoying".

example:
  dinwatch listen stimuli/ --out test/
  dinwatch listen stimuli/ --out test/ --protocol anchored --anchor 012-seat.wav --question "Your age?"
"""

import argparse
import ipaddress
import logging
import socket
from pathlib import Path

from dinwatch.core import arguments
from dinwatch.core.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("clips", type=Path, metavar="FOLDER")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FOLDER", help="where the answers are kept"
    )
    arguments.add_full_scale(parser)
    parser.add_argument("--protocol", choices=("absolute", "anchored"), default="absolute")
    parser.add_argument(
        "--anchor", metavar="CLIP", help="the clip of the folder that the others are compared with"
    )
    parser.add_argument(
        "--question", action="append", default=[], metavar="TEXT", help="asked at the end; may be repeated"
    )
    parser.add_argument(
        "--sitting-minutes", type=arguments.number(0.01, 40), default=40, metavar="M", help="default: 40"
    )
    parser.add_argument(
        "--break-minutes", type=arguments.number(0.01, 1440), default=10, metavar="M", help="default: 10"
    )
    parser.add_argument(
        "--host", default="127.0.0.1", help="0.0.0.0 for other computers, which then need the whole link"
    )
    parser.add_argument("--port", type=arguments.whole_number(0, 65_535), default=8765)


def run(options: argparse.Namespace) -> int:
    import waitress

    from dinwatch_convert.listening import clips, playback, protocol, server, study

    if (options.protocol == "anchored") != bool(options.anchor):
        raise UserError("--protocol anchored and --anchor go together")
    found = clips.find_clips(options.clips, options.full_scale_db)
    anchor = clips.named(found, [Path(options.anchor).name])[0] if options.anchor else None
    design = playback.design_for(options.protocol, found, anchor, options.question)
    try:
        listener = socket.create_server((options.host, options.port))
    except OSError as error:
        raise UserError(
            f"cannot listen on {options.host}:{options.port}: {error.strerror}; choose another --port"
        ) from error
    address, port = listener.getsockname()
    on_loopback = ipaddress.ip_address(address).is_loopback
    test = study.Study.create_or_resume(options.out, design)
    sittings = protocol.Sittings(60 * options.sitting_minutes, 60 * options.break_minutes)
    app = server.create_app(test, playback.Playback(design, found), sittings, on_loopback=on_loopback)

    trials = protocol.trials(design, "")
    minutes = sum(protocol.trial_s(design, trial.stimulus) + 3 for trial in trials) / 60
    levels_db = [stimulus.laeq_db for stimulus in design.stimuli]
    print(
        f"{len(trials)} trials at {min(levels_db):.0f} to {max(levels_db):.0f} dB(A): about {minutes:.0f} "
        "minutes a listener, without breaks."
    )
    host = socket.gethostname() if address == "0.0.0.0" else options.host
    print(f"Open http://{host}:{port}/{'' if on_loopback else f'#{test.invitation}'}")
    print(f"Stop with Ctrl-C, then run: dinwatch ratings {options.out}", flush=True)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    waitress.serve(app, sockets=[listener], threads=8, connection_limit=500, max_request_body_size=100_000)
    return 0
