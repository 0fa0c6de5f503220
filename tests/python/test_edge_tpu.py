"""The Edge TPU's path, on stand-ins for libedgetpu, its compiler and usbmon."""

from pathlib import Path

from edge_tpu import DELEGATE, DENSE, int8_model
from program import QUICK, call, document, failure, record, records, refusal, warnings

from bench import tflite_writer

TPU = ("--device", "edgetpu")


def test_a_model_is_compiled_once_and_its_first_run_stays_apart(coral):
    result = record(int8_model(DENSE, DENSE), *TPU, "--option", "delegate.Performance=High")
    assert result["compiled_with"] == "edgetpu_compiler 16.0.384591198"
    assert result["output_check"]["passed"] is True
    assert result["placement"]["cpu_nodes"] == []
    assert result["placement"]["versions"] == {"libedgetpu": "stand-in"}
    assert Path("delegate-options").read_text() == "Performance=High\ndevice=:0\n"
    # The stand-in sleeps this long.
    assert result["first_run_ms"] > 40
    assert 2 < result["latency_ms"]["min"] < 40
    assert result["transfer_ms"]["input"] is None
    assert (result["compile_ms"] > 0, record("model.tflite", *TPU)["compile_ms"]) == (True, None)
    [litert] = [each for each in document("devices")["runtimes"] if each["name"] == "litert"]
    assert "edgetpu" in litert["devices"]


def test_a_compiled_model_needs_no_compiler_and_any_delegate_can_be_named(coral, monkeypatch):
    document("compile", int8_model(DENSE), *TPU, "--save", "model_edgetpu.tflite")
    coral.unlink()
    assert "unchecked_outputs" in warnings(record("model_edgetpu.tflite", *TPU))
    assert "cannot start edgetpu_compiler" in failure(int8_model(DENSE, DENSE), *TPU)
    assert "compiled for --device edgetpu" in failure("model_edgetpu.tflite")
    assert "cannot open it" in failure("model_edgetpu.tflite", "--device", "edgetpu:1")
    assert "takes no node" in failure(
        "model.tflite", "--device=npu", f"--option=delegate={DELEGATE}"
    )

    monkeypatch.delenv("LD_LIBRARY_PATH")
    assert "built for TensorFlow 2.16 or later" in failure("model_edgetpu.tflite", *TPU)
    named = record("model_edgetpu.tflite", "--device", "npu", "--option", f"delegate={DELEGATE}")
    assert named["latency_ms"]["min"] > 2


def test_what_the_compiler_does_not_map_is_never_tpu_time(coral, monkeypatch):
    model = int8_model(DENSE, DENSE, "LEAKY_RELU", DENSE)
    [in_place] = records(model, *TPU, command="layers")
    assert [(row["device"], row["nodes"]) for row in in_place["layers"] if row["nodes"]] == [
        ("edgetpu", ["y0", "y1"]),
        ("cpu", ["y2"]),
        ("cpu", ["y3"]),
    ]
    assert "1 LEAKY_RELU (Operation not supported)" in warnings(in_place)["not_mapped"]

    _, tpu = records(model, "--isolated", "--device", "cpu,edgetpu", command="layers")
    assert [row["ms"] and row["ms"] > 2 for row in tpu["layers"]] == [True, True, None, True]
    assert "does not map 1 LEAKY_RELU" in tpu["layers"][2]["error"]
    assert tpu["layers"][0]["first_run_ms"] > 40

    assert "unsupported data type" in failure(
        tflite_writer.convolution_chain("f.tflite", 1, 4), *TPU
    )
    monkeypatch.setenv("STAND_IN_TPU", "abort")
    error = failure(int8_model(DENSE, DENSE, DENSE), *TPU)
    assert error.endswith("printing: Internal compiler error, within 1801 s")


def test_a_layer_with_wrong_outputs_has_no_time(coral, monkeypatch):
    monkeypatch.setenv("STAND_IN_TPU", "wrong")
    [result] = records(int8_model(DENSE), *TPU, "--isolated", command="layers", status=1)
    assert result["status"] == "invalid"
    assert "differs from the reference" in result["layers"][0]["error"]


def test_a_sweep_lets_go_of_the_device(coral):
    flags = ("--option", "delegate.Performance=Low,High", "--layers", "--repetitions", "2")
    results = records(int8_model(DENSE), *TPU, *flags, command="sweep")
    assert [result["layers"][0]["device"] for result in results] == ["edgetpu"] * 2


def test_usb_traffic_is_split_live(usbmon):
    flags = (int8_model(DENSE), *TPU, "--usbmon", "2")
    [result] = records(*flags, "--isolated", command="layers")
    later = {"send_us": 50, "compute_us": 70, "receive_us": 9, "overlapped": False}
    later |= {
        "instruction_bytes": 4000,
        "parameter_bytes": 0,
        "input_bytes": 16,
        "output_bytes": 16,
    }
    first = later | {"send_us": 560, "instruction_bytes": 5000, "parameter_bytes": 50_000}
    expected = {"first": first, "later": later, "later_calls": 21}
    assert result["usb"] == result["layers"][0]["usb"] == expected
    assert "compute µs" in call("run", *flags, *QUICK).stdout


def test_a_capture_that_misses_anything_gives_no_figures(usbmon):
    model = int8_model(DENSE)
    assert "needs --device edgetpu" in refusal("run", model, "--usbmon", "2")
    for bus, reason in {"1": "saw no Coral", "3": "dropped 7 events"}.items():
        result = record(model, *TPU, "--usbmon", bus)
        assert result["usb"] is None
        assert reason in warnings(result)["no_usb_split"]
    assert "the right to read /dev/usbmon9" in failure(model, *TPU, "--usbmon", "9")


def test_the_real_compilers_model_loads(coral, corpus):
    model = corpus / "models" / "coral_mobilenet_v1_025_128_uint8_edgetpu.tflite"
    [result] = records(model, *TPU, command="layers")
    assert [(row["kind"], row["device"]) for row in result["layers"]] == [("block", "edgetpu")]
    [uncut] = records(model, *TPU, "--isolated", command="layers", status=1)
    assert "the file that it was compiled from" in uncut["error"]
