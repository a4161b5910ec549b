"""A model file: one .tflite that carries its own description; see docs/model.md."""

import io
import zipfile
import zlib
from pathlib import Path
from typing import Any

import msgspec

from dinwatch.core.errors import UserError
from dinwatch.core.features import FEATURE_SETS
from dinwatch.core.units import Floats

MODELS = Path(__file__).parent.parent / "models"  # the shipped ones
MODEL_FORMAT = 1
OUTPUT_UNITS = {
    "annoyance": "0-10",
    "relative_annoyance": "-3 to 3, against an anchor",
    "psychoacoustic_annoyance": "au",
    "loudness_sone": "sone",
    "sharpness_acum": "acum",
    "roughness_asper": "asper",
    "fluctuation_vacil": "vacil",
    "grade": "1-5, for each channel",
}

_DESCRIPTION_NAME = "dinwatch.json"
_LARGEST_BYTES = 100_000_000


class Description(msgspec.Struct, kw_only=True):
    format: int
    version: str
    features: str
    outputs: dict[str, str]  # name to unit
    level_range_db: tuple[float, float]  # LAeq
    training_data: list[str]
    measured_error: dict[str, float]
    crc32: int = 0  # of the network, which has no checksum of its own
    network_bytes: int = 0


def described(flatbuffer: bytes, description: Description) -> bytes:
    """TFLite's convention for associated files: a zip archive after the model."""
    description = msgspec.structs.replace(
        description, crc32=zlib.crc32(flatbuffer), network_bytes=len(flatbuffer)
    )
    file = io.BytesIO(flatbuffer)
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr(
            zipfile.ZipInfo(_DESCRIPTION_NAME), msgspec.json.encode(description), zipfile.ZIP_DEFLATED
        )
    return file.getvalue()


def runtime() -> tuple[str, Any]:
    """The name and version of the TFLite runtime that this platform installs, and its interpreter class."""
    try:
        import ai_edge_litert as package
        from ai_edge_litert.interpreter import Interpreter
    except ImportError:
        try:
            import tflite_runtime as package
            from tflite_runtime.interpreter import Interpreter
        except ImportError:
            raise UserError(
                "no TFLite runtime is installed; dinwatch needs ai-edge-litert (64-bit systems) "
                "or tflite-runtime with numpy<2 (32-bit Arm with Python 3.11)"
            ) from None
    return f"{package.__name__} {package.__version__}", Interpreter


class ModelFile:
    """A checked file, ready to run. Not for use by two threads at once."""

    def __init__(self, path: Path) -> None:
        content, self.description = _read(path)
        if self.description.features not in FEATURE_SETS:
            raise UserError(
                f"{path} needs the features {self.description.features!r}; upgrade dinwatch to run it"
            )
        self.runtime, interpreter_type = runtime()
        try:
            self._interpreter = interpreter_type(model_content=content, num_threads=1)
            self._interpreter.allocate_tensors()
            signature = self._interpreter.get_signature_runner()
            inputs, outputs = signature.get_input_details(), signature.get_output_details()
            del signature  # the interpreter refuses to run while something else refers to it
        except (ValueError, RuntimeError, SystemError) as error:
            raise UserError(f"{path}: {self.runtime} cannot run it: {error}") from error
        shapes = FEATURE_SETS[self.description.features].shapes
        for name, tensor in inputs.items():
            if name not in shapes or tuple(tensor["shape"]) != (2, *shapes[name]):
                raise UserError(
                    f"{path}: its input {name!r} is not among the features that it names; convert it again"
                )
        if missing := self.description.outputs.keys() - outputs.keys():
            raise UserError(f"{path}: it lacks the output {min(missing)!r} that it names; convert it again")
        self._inputs = {name: tensor["index"] for name, tensor in inputs.items()}
        self._outputs = {name: outputs[name]["index"] for name in self.description.outputs}

    def run(self, channels: list[dict[str, Floats]]) -> dict[str, Floats]:
        """From each channel's features. One channel stands for both."""
        for name, index in self._inputs.items():
            self._interpreter.tensor(index)()[0] = channels[0][name]
            self._interpreter.tensor(index)()[1] = channels[-1][name]
        self._interpreter.invoke()
        return {name: self._interpreter.get_tensor(index) for name, index in self._outputs.items()}


def _read(path: Path) -> tuple[bytes, Description]:
    try:
        if path.stat().st_size > _LARGEST_BYTES:
            raise UserError(f"{path}: a model file is limited to {_LARGEST_BYTES // 10**6} MB")
        content = path.read_bytes()
        with zipfile.ZipFile(io.BytesIO(content)) as archive, archive.open(_DESCRIPTION_NAME) as entry:
            fields = msgspec.json.decode(entry.read(_LARGEST_BYTES), type=dict)
        if fields.get("format") != MODEL_FORMAT:
            raise UserError(f"{path} has model format {fields.get('format')}; upgrade dinwatch to run it")
        description = msgspec.convert(fields, Description)
        if zlib.crc32(content[: description.network_bytes]) != description.crc32:
            raise zipfile.BadZipFile("its checksum is wrong")
        return content, description
    except OSError as error:
        raise UserError(f"{path}: cannot read the model: {error.strerror}") from error
    except (zipfile.BadZipFile, zlib.error, KeyError, msgspec.DecodeError) as error:
        raise UserError(
            f"{path} is damaged or not a dinwatch model ({error}); make one with `dinwatch convert`"
        ) from error
