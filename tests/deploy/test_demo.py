from tests.rig.common import dinwatch


def readings(output):
    return [line.split() for line in output.splitlines() if line[:4].strip().isdigit()]


def test_the_synthetic_street():
    output = dinwatch("demo").stdout
    quiet, *_, siren, _ = readings(output)
    assert "synthetic" in output and siren[-1] == "siren" and float(siren[2]) > float(quiet[2]) + 2


def test_a_users_recording_is_called_uncalibrated_until_it_is_not(three_windows):
    assumed, stated = (
        dinwatch("demo", three_windows, *more).stdout for more in ([], ["--full-scale-db", 120])
    )
    assert "UNCALIBRATED" in assumed and "UNCALIBRATED" not in stated
    assert [round(float(reading[7])) for reading in readings(stated)] == [67] * 3


def test_a_missing_file_is_named():
    assert "absent.wav" in dinwatch("demo", "absent.wav", status=2).stderr
