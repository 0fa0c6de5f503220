import random
import struct
from pathlib import Path

import pytest
from program import call, document, refusal

FIELDS = ("send_us", "compute_us", "receive_us")
FIELDS += ("instruction_bytes", "parameter_bytes", "input_bytes", "output_bytes")


def figures(file):
    return [tuple(each[field] for field in FIELDS) for each in document("usb", file)["inferences"]]


def event(time_us, step, endpoint, length, data=b"", address=12, kind=3):
    fields = (0, ord(step), kind, endpoint, address, 2, 0, 0, 0, time_us, 0, length, len(data))
    return struct.pack("<QBBBBHbbqiiII24x", *fields) + data


def sent(time_us, tag, length, took_us, **more):
    header = struct.pack("<IB3x", length, tag)
    return [
        event(time_us, "S", 1, 8, header, **more),
        event(time_us, "C", 1, 8, **more),
        event(time_us, "S", 1, length, **more),
        event(time_us + took_us, "C", 1, length, **more),
    ]


def inference(at, **more):
    outputs = [event(at + 100, "C", 0x81, 1024, **more), event(at + 105, "C", 0x81, 24, **more)]
    end = event(at + 106, "C", 0x82, 16, **more)
    return [*sent(at, 0, 900, 10, **more), *sent(at + 10, 1, 64, 20, **more), *outputs, end]


def capture(events, link=220):
    packets = (struct.pack("<4I", 0, 0, len(each), len(each)) + each for each in events)
    start = struct.pack("<IHH4I", 0xA1B2C3D4, 2, 4, 0, 0, 262144, link)
    Path("usb.pcap").write_bytes(start + b"".join(packets))
    return "usb.pcap"


ONE = (30, 70, 5, 900, 0, 64, 1048)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("CONV_2D_capture", (90, 162 - 90, 403 - 162, 976 + 18576, 1536, 784, 18928)),
        ("FULLY_CONNECTED_capture", (94, 129 - 94, 0, 976 + 4384, 2112, 128, 16)),
        ("FULLY_CONNECTED_relu_capture", (1459, 1510 - 1459, 0, 1104 + 13648, 606208, 4736, 128)),
        ("FULLY_CONNECTED_capture_2021", (131, 170 - 131, 0, 976 + 4384, 2112, 128, 16)),
    ],
)
def test_real_captures(corpus, name, expected):
    assert figures(corpus / "coral" / f"{name}.pcap") == [expected]


def test_the_upload_of_weights_belongs_to_the_first_inference():
    weights = [*sent(0, 0, 100, 5), *sent(5, 2, 5000, 400), event(410, "C", 0x82, 16)]
    file = capture([*weights, *inference(500), *inference(2000)])
    assert figures(file) == [(530, 70, 5, 1000, 5000, 64, 1048), ONE]
    assert call("usb", file).stdout.splitlines()[2].split() == ["0.002000", "2.12", *map(str, ONE)]


def test_another_device_is_left_out_even_if_its_traffic_looks_alike():
    descriptor = b"\x12\x01" + bytes(6) + struct.pack("<HH", 0x1D6B, 3) + bytes(6)
    other = [event(0, "C", 0x80, 18, descriptor, address=1, kind=2), *inference(1, address=1)]
    assert "no traffic of a Coral" in refusal("usb", capture(other))
    assert figures(capture([*other, *inference(50)])) == [ONE]


def test_instructions_after_the_first_output_are_of_the_same_inference():
    *start, first_output, last_output, end = inference(0)
    file = capture([*start, first_output, *sent(101, 0, 50, 2), last_output, end])
    assert figures(file) == [(103, 0, 2, 950, 0, 64, 1048)]
    assert document("usb", file)["inferences"][0]["overlapped"] is True


def test_a_capture_that_begins_or_ends_anywhere_gives_only_whole_inferences():
    events = [*inference(0), *inference(1000), *inference(2000)]
    for cut in range(1, len(inference(0))):
        assert figures(capture(events[cut:])) == [ONE] * 2, cut
        assert figures(capture(events[:-cut])) == [ONE] * 2, cut
    whole = Path(capture(events)).read_bytes()
    Path("usb.pcap").write_bytes(whole[:-5])
    assert [each["code"] for each in document("usb", "usb.pcap")["warnings"]] == [
        "cut_short",
        "incomplete",
    ]


def test_the_end_of_the_upload_may_come_after_the_input_was_submitted():
    weights = [*sent(0, 0, 100, 5), *sent(5, 2, 5000, 400)]
    *start, first_output, last_output, end = inference(500)
    uploaded = event(540, "C", 0x82, 16)
    events = [*weights, *start, uploaded, *sent(550, 1, 6, 10), first_output, last_output, end]
    assert figures(capture(events)) == [(560, 40, 5, 1000, 5000, 70, 1048)]
    for cut in range(1, len(events) - 8):
        assert figures(capture([*events[cut:], *inference(2000)])) == [ONE], cut
        assert figures(capture([*inference(0), *events[:-cut]])) == [ONE], cut


def test_other_files_are_refused_by_name_and_damage_never_crashes():
    assert "cannot read" in refusal("usb", "absent.pcap")
    assert "capture of Ethernet" in refusal("usb", capture([], link=1))
    Path("usb.txt").write_text("ffff8880 12 S Bo:2:012:1 -115 8 = 84030000 00000000\n")
    assert "not a pcap or pcapng capture" in refusal("usb", "usb.txt")
    whole = Path(capture([*inference(0), *inference(1000)])).read_bytes()
    generator = random.Random(0)
    for _ in range(60):
        damaged = bytearray(whole)
        for _ in range(8):
            damaged[generator.randrange(len(whole))] = generator.choice([0, 1, 127, 128, 255])
        Path("usb.pcap").write_bytes(damaged)
        assert call("usb", "usb.pcap").returncode in (0, 2)
