"""The listening test's web application. No reply ever holds a rating or a clip's name."""

import functools
import secrets
import time
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import flask
import msgspec

from dinwatch_convert.listening import protocol
from dinwatch_convert.listening.playback import REFERENCE_DB, Playback
from dinwatch_convert.listening.study import Listener, Study

Body = TypeVar("Body")


class _Answer(msgspec.Struct):
    trial: int
    rating: int


def create_app(
    study: Study,
    playback: Playback,
    sittings: protocol.Sittings,
    *,
    on_loopback: bool,
    now_s: Callable[[], float] = time.time,
) -> flask.Flask:
    """Beyond loopback, joining takes the study's invitation, since the clips may hold speech."""
    app, design = flask.Flask(__name__, static_folder="page", static_url_path=""), study.design
    app.config["MAX_CONTENT_LENGTH"] = 50_000
    if on_loopback:
        app.config["TRUSTED_HOSTS"] = ["127.0.0.1", "localhost", "[::1]"]  # against DNS rebinding
    trials = functools.lru_cache(256)(functools.partial(protocol.trials, design))

    def listener() -> Listener:
        return study.find_listener(flask.request.headers.get("X-Code", "")) or flask.abort(403)

    def body(body_type: type[Body]) -> Body:
        try:
            return msgspec.json.decode(flask.request.get_data(), type=body_type)
        except msgspec.DecodeError:
            flask.abort(400)

    def state(who: Listener) -> dict[str, Any]:
        answered_s, order = study.answer_times_s(who), trials(who.code)
        fields = {"listener": who.pseudonym, "trial": len(answered_s), "trials": len(order)}
        if len(answered_s) == len(order):
            return fields | {"step": "questions" if design.questions and who.replies is None else "done"}
        stimulus, is_practice = order[len(answered_s)]
        rest_s = protocol.break_left_s(answered_s, now_s(), protocol.trial_s(design, stimulus), sittings)
        practice_count = sum(trial.is_practice for trial in order)
        return fields | {
            "step": "break" if rest_s else "trial",
            "rest_s": rest_s,
            "practice": practice_count,
            "is_practice": is_practice,
        }

    @app.after_request
    def protect(response: flask.Response) -> flask.Response:
        response.headers["Cache-Control"] = "no-store"
        response.headers["Content-Security-Policy"] = (
            "default-src 'self'; img-src data:; frame-ancestors 'none'"
        )
        response.headers["Referrer-Policy"] = "no-referrer"
        return response

    @app.get("/")
    def page() -> flask.Response:
        return app.send_static_file("index.html")

    @app.post("/api/listeners")
    def join() -> dict[str, str]:
        # Asking for the header at all keeps other sites' forms from joining.
        invitation = flask.request.headers.get("X-Invitation")
        if invitation is None or not (
            on_loopback or secrets.compare_digest(invitation.encode(), study.invitation.encode())
        ):
            flask.abort(403)
        return {"code": (study.add_listener() or flask.abort(429)).code}

    @app.get("/api/design")
    def show_design() -> dict[str, Any]:
        listener()
        return {
            "protocol": design.protocol,
            "scale": list(protocol.SCALES[design.protocol].items()),
            "anchor_s": design.anchor.duration_s if design.anchor else None,
            "pause_s": protocol.PAUSE_S,
            "questions": design.questions,
            "reference_db": REFERENCE_DB,
        }

    @app.get("/api/state")
    def show_state() -> dict[str, Any]:
        return state(listener())

    @app.get("/api/reference")
    def reference() -> flask.Response:
        listener()
        return flask.Response(playback.reference(), mimetype="audio/wav")

    @app.get("/api/sound/<int:index>")
    def sound(index: int) -> flask.Response:
        now = state(who := listener())
        if (now["step"], now["trial"]) != ("trial", index):
            flask.abort(409)
        return flask.Response(playback.trial(trials(who.code)[index].stimulus), mimetype="audio/wav")

    @app.post("/api/answers")
    def answer() -> dict[str, Any]:
        who, given = listener(), body(_Answer)
        if given.rating not in protocol.SCALES[design.protocol]:
            flask.abort(400)
        if given.trial == len(study.answer_times_s(who)) < len(order := trials(who.code)):
            study.add_answer(who, given.trial, order[given.trial], given.rating, now_s())
        return state(who)

    @app.post("/api/replies")
    def reply() -> dict[str, Any]:
        replies = body(list[Annotated[str, msgspec.Meta(max_length=500)]])
        if state(who := listener())["step"] == "questions" and len(replies) == len(design.questions):
            study.add_replies(who, replies)
        return state(listener())

    return app
