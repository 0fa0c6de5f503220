"""Learning a search space from measured rows."""

import random
from pathlib import Path

import infermeter
import models
import pytest
from program import QUICK, call, document, refusal

PRICES = {"nor_conv_3x3": 3, "nor_conv_1x1": 1, "avg_pool_3x3": 4, "none": 0.2}


def cells(selection):
    listed = document("networks", f"nb201:{selection}", "--no-costs")["networks"]
    return {each["name"]: each["architecture"] for each in listed}


def true_ms(cell):
    """Pooling has no MACs, and is dear on this device."""
    return 2 + sum(price * cell.count(name) for name, price in PRICES.items())


def write_table(heading, rows):
    Path("table.csv").write_text("\n".join([heading, *rows]) + "\n")
    return "predict", "--learn", "p", "--from", "table.csv", "--column"


def test_the_rest_of_a_space_is_predicted_inside_intervals_that_hold():
    chance = random.Random(0)

    def measured(cell):
        return true_ms(cell) * chance.lognormvariate(0, 0.05)

    write_table(
        "index,phone", (f"{i},{measured(cell)}" for i, cell in enumerate(cells("0-199").values()))
    )
    held_out = infermeter.learn("p", from_="table.csv", column="phone").held_out
    assert held_out.mean_error < 0.06 < 0.2 < held_out.mean_error_of_macs
    found = infermeter.predict("nb201:200-1199", with_="p")
    assert max(abs(each.ms / true_ms(each.model.architecture) - 1) for each in found) < 0.2
    inside = sum(each.low_ms <= measured(each.model.architecture) <= each.high_ms for each in found)
    assert 850 <= inside <= 950
    for stranger in ("resnet-18", "nb201-imagenet16:1"):
        assert "learned only the networks nb201:N" in refusal("predict", stranger, "--with", "p")
    assert "one size" in refusal("predict", "nb201:1", "--batch", "8", "--with", "p")


def test_cells_that_a_converter_removes_are_learned_or_else_named():
    known = cells("all:13")
    dead = [name for name, cell in known.items() if cell.endswith("+|none~0|none~1|none~2|")]
    alive = [name for name, cell in known.items() if "none~0" not in cell.split("+")[2]][:150]
    rows = [f"{name},{true_ms(known[name])}" for name in alive]

    def predicted(examples):
        document(*write_table("model,ms", rows + [f"{name},0.01" for name in examples]), "ms")
        return infermeter.predict(dead[-1], with_="p")[0]

    assert predicted(dead[:1]).unknown_ops == ["a cell with no path to its output"]
    learned = predicted(dead[:4])
    assert (learned.unknown_ops, learned.ms) == ([], pytest.approx(0.01, rel=0.5))


def test_a_table_gives_one_predictor_however_it_was_saved():
    known = cells("0-39")
    forms = {
        "model,time": [f"{name},{true_ms(cell)}" for name, cell in known.items()],
        "\ufeffArch;Time(us)": [
            f"{cell};{1000 * true_ms(cell):.1f}".replace(".", ",") for cell in known.values()
        ],
    }
    found = []
    for (heading, rows), column in zip(forms.items(), ("time", "time(us)"), strict=True):
        document(*write_table(heading, rows), column)
        found.append(document("predict", "nb201:99", "--with", "p")["predictions"][0]["ms"])
    assert found[0] == pytest.approx(found[1])
    assert found[0] == pytest.approx(true_ms(cells("99")["nb201:99"]), rel=0.03)


def test_our_own_export_of_files_is_learned_at_one_setting():
    files = [models.dense(f"dense{size}.onnx", size) for size in range(16, 16 * 21, 16)]
    document("sweep", *files, *QUICK, "--db", "own.db", "--repetitions", "1")
    call("export", "table.csv", "--db", "own.db")
    learning = ("predict", "--learn", "p", "--from", "table.csv", "--column", "median_ms")
    assert document(*learning)["predictor"]["settings"]["runtime"] == "onnxruntime"
    others = (models.dense(size=200), models.dense("huge.onnx", 1000), models.convolution("c.onnx"))
    inside, huge, other = document("predict", *others, "--with", "p")["predictions"]
    assert (inside["unknown_ops"], inside["unknown_sizes"]) == ([], [])
    assert (len(huge["unknown_sizes"]), other["unknown_ops"]) == (1, ["Conv", "Tanh"])
    [batched] = document("predict", others[0], "--batch", "2", "--with", "p")["predictions"]
    assert batched["unknown_sizes"] == ["a batch of 2"]
    assert "give its sizes" in refusal(*learning, "--batch", "4")

    document("run", files[0], *QUICK, "--db", "own.db", "--threads", "2")
    call("export", "table.csv", "--db", "own.db")
    assert "line 22: its threads is '2', and '1' above" in refusal(*learning)


@pytest.mark.parametrize(
    ("last_row", "column", "cause"),
    [
        ("30,1", "msec", "there is no column 'msec'"),
        ("30,fast", "ms", "line 32: 'fast' is not a number"),
        ("30,0", "ms", "line 32: 0 is not a latency"),
        ("15625,1", "ms", "line 32"),
        ("resnet-18,1", "ms", "of another search space"),
    ],
)
def test_a_wrong_row_is_refused_by_its_line(last_row, column, cause):
    rows = [f"{i},{i + 1}" for i in range(30)]
    assert cause in refusal(*write_table("index,ms", [*rows, last_row]), column)
    assert not Path("p").exists()


def test_too_few_rows_are_refused():
    assert "learning needs 20" in refusal(*write_table("index,ms", ["1,2", "2,3"]), "ms")


@pytest.mark.parametrize(
    ("heading", "row", "cause"),
    [
        ("index,fps", "{i},{ms}", "is not a latency"),
        ("index,speed", "{i},{rate}", "falls as the models' work grows"),
        ("index,time_us", '{i},"{ms:.0f},000"', "may part thousands"),
        ("index,batch size,ms", "{i},{odd},{ms}", "its batch_size is '1', and '0' above"),
        ("index,host,ms", "{i},pi{odd},{ms}", "its host is 'pi1', and 'pi0' above"),
    ],
)
def test_rows_that_would_teach_a_wrong_latency_are_refused(heading, row, cause):
    times = [1 + 3 * cell.count("conv_3x3") for cell in cells("0-29").values()]
    rows = [row.format(i=i, ms=ms, rate=1 / ms, odd=i % 2) for i, ms in enumerate(times)]
    assert cause in refusal(*write_table(heading, rows), heading.split(",")[-1])


def test_row_numbers_give_way_to_the_networks_indices_or_else_a_warning(capfd):
    times = {name[6:]: true_ms(cell) for name, cell in cells("sample-60").items()}
    rows = [f"{i},{index}.0,{ms}" for i, (index, ms) in enumerate(times.items())]
    assert call(*write_table("index,arch_index,ms", rows), "ms").stderr == ""
    assert "hardly better than chance" in call(*write_table("index,other,ms", rows), "ms").stderr
    assert "hardly better than chance" in call("predict", "nb201:1", "--with", "p").stderr
    infermeter.Predictor("p").close()
    assert "hardly better than chance" in capfd.readouterr().err
