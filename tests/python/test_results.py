import models
import pytest
from program import QUICK, call, document, record, refusal
from stores import failed, made, store

HOSTILE = "'); DROP TABLE records;--"


def names(*filters):
    return [result["model"]["name"] for result in document("results", *filters)["results"]]


def test_filters():
    store(
        made("a[1].onnx", started_at="2026-03-13T23:59:59Z", tags=["x"]),
        made("nb201:7", started_at="2026-03-14T00:00:00Z", tags=["x", HOSTILE]),
        made("nb201:70", started_at="2026-03-14T23:59:59Z", runtime="openvino"),
        failed("Broken.onnx", "no"),
    )
    assert names("--model", "a[1].onnx") == names("--model", "A[1].ONNX") == ["a[1].onnx"]
    assert names("--model", "*.onnx") == ["a[1].onnx", "Broken.onnx"]
    assert names("--model", "nb201:0-9,broken*") == ["nb201:7", "Broken.onnx"]
    assert names("--runtime", "OpenVINO") == ["nb201:70"]
    assert names("--tag", "x") == ["a[1].onnx", "nb201:7"]
    assert names("--tag", "x", "--tag", HOSTILE) == ["nb201:7"]
    assert names("--tag", "%") == names("--model", "%") == []
    assert names("--since", "2026-03-14", "--until", "2026-03-14") == ["nb201:7", "nb201:70"]
    assert names("--until", "2026-03-13T23:59") == ["a[1].onnx"]
    assert names("--status", "failed") == names("--since", "1h") == names("--last", "1")
    assert names("--last", "1") == ["Broken.onnx"]
    assert "none of the 4 records" in call("results", "--tag", "y").stderr


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("--since", "14/03/2026"), "not a date like"),
        (("--since", "2026-02-30"), "not a date like"),
        (("--since", "2026-03-14T10:00+02:00"), "in UTC"),
        (("--runtime", "openvimo"), "did you mean 'openvino'"),
        (("--fail-if", "p99>33"), "needs a unit"),
        (("--fail-if", "p98>33ms"), "there is no figure 'p98'"),
        (("--fail-if", "memory>33ms"), "not a size"),
        (("--fail-if", "p99"), "a shell needs the quotes"),
        (("--versus-tag", "old"), "there is no baseline"),
        (("--json", "--markdown"), "choose one"),
    ],
)
def test_bad_filters_and_budgets(arguments, said):
    assert said in refusal("results", *arguments)


@pytest.mark.parametrize(
    ("budget", "status"),
    [
        ("p99>33ms", 0),
        ("P99 > 19.9 ms", 3),
        ("p99>20ms", 0),
        ("p99>=0.02s", 3),
        ("median>9ms", 3),
        ("median>10.05ms", 4),
        ("memory>100MB", 3),
        ("memory>100MiB", 0),
        ("throughput<90/s", 0),
        ("throughput<100", 4),
        ("throughput<110", 3),
        ("corrected>1s", 4),
    ],
)
def test_budgets(budget, status):
    store(made(median=10, throughput_per_s=100, memory_mb={"peak": 102}))
    done = call("results", "--fail-if", budget)
    assert done.returncode == status
    assert (budget in done.stderr) == (status != 0)


def test_a_budget_cannot_pass_on_nothing_or_on_a_failure():
    assert call("results", "--fail-if", "p99>1s").returncode == 4
    store(made(), failed("broken", "no"))
    assert call("results", "--fail-if", "p99>1s").returncode == 1


@pytest.mark.parametrize("command", ["run", "compare", "sweep"])
def test_a_budget_on_a_percentile_gets_the_samples_that_it_needs(command):
    arguments = (command, "nb201:0", "--threads", "1,2", *QUICK, "--fail-if", "p99>1us")
    assert all(each["latency_ms"]["p99"] for each in document(*arguments, status=3)["results"])


def test_markdown_keeps_names_as_text():
    store(made("a|b_c *<i>.onnx", 2))
    lines = call("results", "--markdown").stdout.splitlines()
    assert lines[2:4] == [
        "| model | median | 95% interval | when | notes |",
        "|---|--:|--:|---|---|",
    ]
    assert lines[4].startswith(r"| a\|b_c \*\<i\>.onnx | 2.00 ms | 1.98 ms to 2.02 ms |")
    assert "\n| model.onnx | " in call("run", models.relu(), "--markdown", *QUICK).stdout


def test_two_stored_sets_and_what_differed():
    old = {"kernel": "Linux 5.10", "governor": "powersave"}
    threaded = made("a", 7, threads=2, requested={"threads": 2})
    before = [made("a", 2.2), made("a", 2), made("b", 4), made("gone"), threaded]
    store(*(each | {"platform": each["platform"] | old} for each in before), file="old.db")
    store(
        made("a", 3, started_at="2030-01-01T00:00:00Z"),
        made("b", 2, model={"digest": "f00d"}, started_at="2030-01-01T00:00:00Z"),
        made("new", started_at="2030-01-01T00:00:00Z"),
    )
    compared = document("results", "--versus-db", "old.db")
    a, b, new = compared["results"]
    assert (a["versus_baseline"]["ratio"], a["versus_baseline"]["verdict"]) == (1.5, "slower")
    assert a["versus_baseline"]["ci_low"] == pytest.approx(1.5 * 0.99 / 1.01 / 1.25)
    assert (b["versus_baseline"]["ratio"], b["versus_baseline"]["verdict"]) == (0.5, "faster")
    assert new["missing"]["versus_baseline"] == "not in the baseline"
    assert [each["what"] for each in compared["differences"]] == [
        "governor",
        "kernel",
        "weights of b",
    ]
    assert compared["only_in_baseline"] == 2
    assert "Linux 5.10" in call("results", "--versus-db", "old.db").stdout


def verdicts_against_old():
    results = document("results", "--tag", "new", "--versus-tag", "old")["results"]
    return [
        (each["versus_baseline"]["ratio"], each["versus_baseline"]["verdict"]) for each in results
    ]


def test_stored_sets_are_paired_by_machine():
    def on(host, ms, tag, day):
        return made(
            "a", ms, tags=[tag], platform={"host": host}, started_at=f"2030-01-0{day}T00:00:00Z"
        )

    store(
        on("pi", 40, "old", 1), on("pc", 4, "old", 2), on("pi", 40, "new", 3), on("pc", 8, "new", 4)
    )
    assert verdicts_against_old() == [(1, "unsure"), (2, "slower")]


@pytest.mark.parametrize(
    ("history", "verdict"),
    [([10], "unsure"), ([10, 10.1] * 4, "slower"), ([7, 13, 9, 10] * 2, "unsure")],
)
def test_a_stored_set_differs_only_beyond_what_its_machine_wanders(history, verdict):
    old = [
        made("a", ms, tags=["old"], started_at=f"2030-01-01T0{hour}:00:00Z")
        for hour, ms in enumerate(history)
    ]
    store(*old, made("a", 11.5, tags=["new"], started_at="2030-02-01T00:00:00Z"))
    assert verdicts_against_old()[0][1] == verdict


def test_a_measurement_is_not_compared_with_itself_or_with_other_inputs():
    record(models.relu(), "--tag", "old", "--tag", "new")
    record("model.onnx", "--tag", "old")
    record("model.onnx", "--tag", "new", "--input", "x=3")
    results = document("results", "--tag", "new", "--versus-tag", "old")["results"]
    assert [each["versus_baseline"] for each in results] == [None, None]


def test_sorting_puts_the_best_first_and_shows_the_figure():
    store(
        made("middling", 2.0, throughput_per_s=500, load_ms=30.0),
        failed("broken", "no"),
        made("fast", 1.0, throughput_per_s=1000, load_ms=50.0),
        made("slow", 4.0, throughput_per_s=250, load_ms=10.0),
    )

    def order(figure):
        return [each["model"]["name"] for each in document("results", "--sort", figure)["results"]]

    assert order("median") == order("throughput") == ["fast", "middling", "slow", "broken"]
    assert order("load")[0] == order("load_ms")[0] == "slow"
    assert "50.0 ms" in call("results", "--sort", "load").stdout
    assert "did you mean 'median'" in call("results", "--sort", "medain").stderr
    assert "is text" in call("results", "--sort", "host").stderr


def test_a_wide_table_keeps_to_100_columns_and_loses_nothing():
    error = "the runtime refuses it, " + "as one of its operators is missing and " * 4 + "no more"
    options = [{"options": {"session.intra_op.allow_spinning": value}} for value in "01"]
    store(
        made("a-model-with-a-long-name-from-a-model-zoo.onnx", 1.25, requested=options[0]),
        made("模型.onnx", 2.5, runtime="openvino", device="gpu", batch=16, requested=options[1]),
        failed("broken.onnx", error),
    )
    printed = call("results").stdout
    assert max(len(line) + line.count("模型") * 2 for line in printed.splitlines()) <= 100
    assert error in " ".join(printed.split())
    assert all(cell in printed for cell in ("1.25 ms", "2.50 ms", "allow_spinning=1", "openvino"))


def test_each_kind_of_warning_is_said_once():
    def warned(name, *messages):
        return made(name, warnings=[{"code": "doubt", "message": text} for text in messages])

    store(
        warned("a", "It is ±3% of 20 µs.", "Input ids1 is a guess.", "Input ids2 is a guess."),
        warned("b", "It is ±12.5% of 1.5 ms.", "Input ids2 is a guess."),
        warned("c", "It is ±7% of 3 ms."),
    )
    assert call("results", "--fail-if", "median>1s").stderr.splitlines() == [
        "warning: a, and likewise 2 more: It is ±3% of 20 µs.",
        "warning: a: Input ids1 is a guess.",
        "warning: a, and likewise 1 more (b): Input ids2 is a guess.",
    ]


def test_markdown_says_whether_the_gates_passed():
    store(made("net_*.onnx", 2.0))

    def verdict(limit):
        printed = call("results", "--markdown", "--fail-if", limit).stdout
        return printed[: printed.index("\n\nonnxruntime")].splitlines()

    assert verdict("median>3ms") == ["**Gate: passed**"]
    assert verdict("median>2ms")[0] == "**Gate: undecided**"
    assert verdict("median>1ms") == [
        "**Gate: failed**",
        "",
        r"- gate failed: median\>1ms: net\_\*.onnx: it is 2.00 ms",
    ]
    assert "Gate" not in call("results", "--markdown").stdout
