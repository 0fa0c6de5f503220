import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import models
import pytest
from program import METRONOME, call, document, record, records
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select
from stores import failed, made, store, versions

from bench import boards, named_models
from bench.browser import open_chromium, show

# For each chart, the pixels in the first series' colour.
PAINTED = """
return Object.fromEntries([...document.querySelectorAll("canvas")].map((canvas) => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const isSeries = (value, at) => at % 4 === 2 && value > 200 && data[at - 2] < 80;
  return [canvas.getAttribute("aria-label"), data.filter(isSeries).length];
}));
"""
# Each of these scripts lists one kind of fault in the page as it is drawn.
OUTSIDE_THE_AXES = """
return Object.values(Chart.instances).flatMap(({ data, scales, options }) => {
  const along = options.indexAxis === "y" ? "x" : "y";
  const isOutside = (axis, value) => Number.isFinite(value)
    && (value < scales[axis].min || value > scales[axis].max);
  return data.datasets.flatMap((set) => set.data).filter((dot) => isOutside("x", dot.x)
    || [dot[along], dot.low, dot.high, dot.mark].some((value) => isOutside(along, value)));
});
"""
TOO_WIDE = """
return [document.documentElement, ...document.querySelectorAll("section, .tile, .scroll")]
  .filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.innerText.slice(0, 80));
"""
UNREADABLE_TICKS = """
return Object.values(Chart.instances).flatMap(({ ctx, scales }) => {
  ctx.font = `12px ${Chart.defaults.font.family}`;
  return Object.values(scales).flatMap((scale) => {
    const isFlat = scale.isHorizontal();
    const ticks = scale.ticks.map(({ label }, at) => (
      { label, pixel: scale.getPixelForTick(at), width: ctx.measureText(label).width }));
    const collide = (a, b) => (a.label !== "" && a.label === b.label && scale.type !== "category")
      || Math.abs(a.pixel - b.pixel) < (isFlat ? (a.width + b.width) / 2 + 8 : 12);
    return ticks.filter((tick, at) => (at > 0 && collide(tick, ticks[at - 1]))
      || (!isFlat && tick.width > scale.width)).map(({ label }) => label);
  });
});
"""
ACCURACY = "model,accuracy\nfast,70.5\nbest.onnx,91\nbeaten,80.25\nmiddle,85\n"


@pytest.fixture(scope="module")
def chromium():
    with open_chromium() as browser:
        yield browser


@pytest.fixture
def page(chromium):
    def write_and_show(*arguments):
        document("report", "report.html", *arguments)
        show(chromium, "report.html")
        assert chromium.execute_script("return innerWidth") == 1280
        for faults in (OUTSIDE_THE_AXES, TOO_WIDE, UNREADABLE_TICKS):
            assert chromium.execute_script(faults) == []
        return chromium

    yield write_and_show
    assert chromium.get_log("browser") == []


def column(browser, section, position):
    selector = f"#{section} tbody tr:not(.folded) td:nth-child({position})"
    return [cell.text for cell in browser.find_elements(By.CSS_SELECTOR, selector)]


def headings(browser, section):
    return {
        each.text: each for each in browser.find_elements(By.CSS_SELECTOR, f"#{section} th button")
    }


def tiles(browser):
    return [tile.text.splitlines() for tile in browser.find_elements(By.CLASS_NAME, "tile")]


def four_models():
    store(
        made("middle.onnx", 9, macs=200),
        made("fast.onnx", 0.5, macs=100),
        made("beaten.onnx", 10, macs=400),
        made("best.onnx", 1200, macs=300),
    )


def accuracy_file(text=ACCURACY, **how):
    Path("accuracy.csv").write_text(text, **how)
    return ("--accuracy", "accuracy.csv")


def joined(*arguments):
    document("report", "report.html", *arguments)
    text = re.search(r'id="data">(.*?)</script>', Path("report.html").read_text())[1]
    return json.loads(text)["table"]["accuracy"]


def test_the_charts_of_a_real_sweep_are_drawn(page):
    files = models.relu(), models.dense("dense.onnx"), models.convolution("conv.onnx"), "nb201:0"
    grid = ("--runtime", "onnxruntime,openvino", "--batch", "1,2", "--no-output-check")
    records(*files, *grid, "--repetitions", "1", command="sweep")
    records("model.onnx", "--device", "npu", status=1)
    browser = page(*accuracy_file("model,accuracy\nmodel,1\ndense,2\nconv,3\n0,2.5"))
    painted = browser.execute_script(PAINTED)
    assert {name for name in painted if not name.startswith("Calls of")} == {
        "Latency of each model and runtime",
        "Peak memory of each model",
        "Load time of each model",
        "Peak memory against batch",
        "Load time against batch",
        "Latency against batch",
        "Throughput against batch",
        "Transfer time against batch",
        "Latency against MACs",
        "Pareto front of latency and accuracy",
    }
    assert len(painted) == 16
    assert min(painted.values()) > 10
    assert "'npu' is not available" in browser.find_element(By.ID, "failures").text
    assert document("devices")["platform"]["cpu"] in browser.find_element(By.ID, "machine").text
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []

    Select(browser.find_element(By.CSS_SELECTOR, "#side-by-side select")).select_by_index(1)
    bars = "return Chart.getChart(document.querySelector('#side-by-side canvas')).data.datasets"
    drawn = browser.execute_script(bars + ".flatMap((set) => set.data.map((bar) => bar.x))")
    stored = document("results")["results"]
    assert sorted(drawn) == sorted(r["latency_ms"]["median"] for r in stored if r["batch"] == 2)


@pytest.mark.usefixtures("test_modules")
@pytest.mark.real_time
def test_energy_pace_and_a_sustained_run_are_drawn(page):
    board = boards.nano()
    board.files("class/thermal/thermal_zone0", type="CPU-therm", temp=41500)
    with boards.updating(board):
        result = record(
            *METRONOME, "--sysfs", "sys", "--energy", "--pace", "50hz", "--sustain", "1s"
        )
    frame = result["pace"]["energy"]
    assert frame["mj_per_inference"] == pytest.approx(8 + 2 * frame["ms_per_inference"], rel=0.1)
    # A later record without these passes hides none of them.
    record(*METRONOME, "--sysfs", "sys")
    browser = page()
    painted = browser.execute_script(PAINTED)
    over_time = [f"{what} over time" for what in ("Latency", "Temperature", "Power")]
    assert min(painted[name] for name in ("Energy of each point", "Power trace", *over_time)) > 10
    assert "20.0 ms" in browser.find_element(By.ID, "pace").text


def test_the_table_sorts_by_value(page):
    four_models()
    browser = page()
    heading = browser.find_element(By.XPATH, "//*[@id='records']//button[.='median']")
    heading.click()
    assert column(browser, "records", 2) == ["500 µs", "9.00 ms", "10.0 ms", "1.20 s"]
    heading.click()
    assert column(browser, "records", 1) == ["best.onnx", "beaten.onnx", "middle.onnx", "fast.onnx"]


def test_a_new_figure_has_a_column_that_sorts_unless_no_record_has_it(page):
    four_models()
    browser = page()
    text = Path("report.html").read_text()
    old = re.search(r'id="data">(.*?)</script>', text)[1]
    data = json.loads(old)
    for unit in ("count", "ms", "mb", "per_second", "mj", "share"):
        data["figures"].append({"column": f"new_{unit}", "title": f"in {unit}", "unit": unit})
        data["table"][f"new_{unit}"] = [2, 0.5, None, 10]
    data["figures"].append({"column": "absent", "title": "absent", "unit": "ms"})
    data["table"]["absent"] = [None] * 4
    Path("report.html").write_text(text.replace(old, json.dumps(data)))
    show(browser, "report.html")
    titles = headings(browser, "records")
    assert {figure["title"] for figure in data["figures"]} - set(titles) == {
        *("absent", "corrected", "energy", "top-1"),
        *("first token", "later token", "tokens/s", "prompt's tokens/s", "cache"),
        *("prompt_energy", "token_energy"),
        "peak",  # The page calls it "peak memory".
    }
    titles["in share"].click()
    assert column(browser, "records", 1) == ["fast.onnx", "middle.onnx", "best.onnx", "beaten.onnx"]
    shown = browser.find_element(By.ID, "records").text
    assert all(value in shown for value in ("2.00 ms", "2.00 MB", "2.00 mJ", "50.0%"))
    assert browser.execute_script(TOO_WIDE) == []


def test_every_kind_of_record_fits_the_page(page):
    with closing(sqlite3.connect("results.db")) as database:
        database.executescript((Path(__file__).parents[1] / "golden/store.sql").read_text())
    sections = [each.get_attribute("id") for each in page().find_elements(By.TAG_NAME, "section")]
    assert sections[:4] == ["side-by-side", "energy", "pace", "sustained"]


def test_wide_tables_fold_and_lose_nothing(page):
    def wide(name, ms):
        options = {f"a_long_option_{number}": name for number in range(8)}
        pace = {"period_ms": 20, "frames": 777, "missed": ms, "latency_ms": {"median": ms}}
        energy = {"mj_per_inference": ms}
        return made(name * 150, ms, requested={"options": options}, pace=pace, energy=energy)

    store(wide("a", 2), wide("b", 1))
    browser = page()
    assert browser.find_elements(By.CSS_SELECTOR, "#pace .folded") != []
    assert browser.find_element(By.ID, "pace").text.count("777") == 2
    for _ in ("rising", "falling"):
        headings(browser, "pace")["option a_long_option_7"].click()
    assert column(browser, "pace", 1) == ["b" * 150, "a" * 150]


@pytest.mark.parametrize("medians", [(1, 2), (1e-4, 1e5)], ids=["linear", "logarithmic"])
def test_wide_whiskers_stay_within_the_axes(page, medians):
    def uncertain(batch, ms):
        latency = {"ci_low": ms / 4, "ci_high": 4 * ms}
        energy = {"mj_per_inference": ms, "ci_low": -ms, "ci_high": 3 * ms}
        rate = 1000 * batch / ms
        return made("a", ms, batch=batch, latency_ms=latency, energy=energy, throughput_per_s=rate)

    store(*(uncertain(batch, ms) for batch, ms in enumerate(medians, 1)))
    with_whiskers = """
    return Object.values(Chart.instances)
      .filter(({ data }) => data.datasets[0].data.every((dot) => dot.high > dot.low))
      .map(({ canvas }) => canvas.ariaLabel);
    """
    assert set(page().execute_script(with_whiskers)) == {
        "Latency of each model and runtime",
        "Energy of each point",
        *(f"{figure} against batch" for figure in ("Latency", "Throughput", "Energy")),
    }


def test_a_quiet_run_has_charts_of_memory_and_load_time_and_no_card_of_doubt(page):
    store(*(made(f"n{n}", n, load_ms=10 * n, memory_mb={"peak": 100 * n}) for n in (1, 2)))
    bars = """
    const canvas = document.querySelector(`[aria-label="${arguments[0]} of each model"]`);
    return Chart.getChart(canvas).data.datasets[0].data.map((bar) => [bar.label, bar.x]);
    """
    browser = page()
    assert browser.execute_script(bars, "Peak memory") == [["n1", 100], ["n2", 200]]
    assert browser.execute_script(bars, "Load time") == [["n1", 10], ["n2", 20]]
    assert [lines[0] for lines in tiles(browser)] == ["2", "1.00 ms", "2.00 ms", "0"]


def test_the_cards_say_that_the_machine_was_disturbed(page):
    def warned(name, ms, *codes):
        return made(name, ms, warnings=[{"code": code, "message": "Why."} for code in codes])

    store(
        warned("a", 1, "contended", "noisy"),
        warned("b", 2, "contended", "drift"),
        warned("c", 3, "throttled"),
        warned("d", 4, "not_converged"),
    )
    assert tiles(page())[1:4] == [
        ["1.00 ms", "fastest: a", "contended, noisy"],
        ["4.00 ms", "slowest: d"],
        [
            "3 of 4",
            "measured on a busy or unsteady machine",
            "contended (2), drift (1), noisy (1), throttled (1)",
        ],
    ]


def test_the_correlation_and_the_front(page):
    four_models()
    browser = page(*accuracy_file())
    assert re.findall(r"0\.\d+", browser.find_element(By.ID, "correlation").text) == [
        "0.667",
        "0.800",
    ]
    assert column(browser, "pareto-accuracy", 1) == ["fast.onnx", "middle.onnx", "best.onnx"]


def test_the_front_against_energy(page):
    costs = {"a": (1, 9), "b": (2, 10), "c": (3, 4)}
    store(*(made(name, ms, energy={"mj_per_inference": mj}) for name, (ms, mj) in costs.items()))
    assert column(page(), "pareto-energy_mj", 1) == ["a", "c"]


def test_names_and_tags_stay_text(page):
    name = "</script><!--<img src=x onerror=alert(1)>{{data}}"
    store(made(name, tags=[name]), failed(name, name))
    browser = page("--title", name)
    assert browser.title == name
    assert column(browser, "records", 1) == column(browser, "failures", 3) == [name]
    assert browser.find_elements(By.TAG_NAME, "img") == []


def test_a_report_of_failures_alone(page):
    store(failed("broken", "no"))
    assert column(page(), "failures", 1) == ["broken"]


@pytest.mark.parametrize(
    ("text", "how"),
    [
        (ACCURACY, {"encoding": "utf-8-sig", "newline": "\r\n"}),
        (ACCURACY.upper(), {"newline": "\r"}),
        (ACCURACY.replace(",", ";").replace(".5", ",5").replace(".25", ",25"), {}),
        (ACCURACY.replace(",", " \t ").rstrip(), {}),
        ("Run 7, final\n\n" + ACCURACY.replace("\n", ",,\n,,,\n\n"), {}),
        (re.sub(r"([^,\n]+)", r'"\1"', ACCURACY), {}),
        (re.sub(r"(\d)\n", r"\1 %\n", ACCURACY).replace("accuracy", "Top-1 Accuracy (%)"), {}),
        (re.sub(r"(.+),(.+)", r"\2,x,\1", ACCURACY) + "91,x,best.onnx\nn/a,x,other", {}),
    ],
)
def test_accuracy_files_as_people_save_them(text, how):
    four_models()
    assert joined(*accuracy_file(text, **how)) == [85, 70.5, 80.25, 91]


def test_accuracy_by_architecture_index_and_precision():
    records("nb201:0-1", command="sweep")
    architecture = document("networks", "nb201:1")["networks"][0]["architecture"]
    text = f"arch,precision,valid,test\n0,fp16,1,2\n0,fp32,3,4\n{architecture},,5,6"
    assert sorted(joined(*accuracy_file(text), "--accuracy-column", "Test")) == [4, 6]


@pytest.mark.parametrize(
    ("text", "how", "said"),
    [
        (ACCURACY + "\nfast,71\n", {}, "line 7: 'fast' has 71 here and 70.5 above"),
        (ACCURACY + "other,high\n", {"newline": "\r\n"}, "line 6: 'high' is not a number"),
        (ACCURACY.replace("70.5", "70,5"), {}, "line 2: it has 3 fields"),
        ("model,accuracy\nfast,70%\nbest,0.9", {}, "mix percentages with fractions"),
        (ACCURACY.replace("beaten", '"beaten'), {}, "a quote is left open after line 3"),
        ("model,valid acc,test acc\nfast,1,2", {}, "--accuracy-column"),
        ("model,top-1 error\nfast,1", {}, "--accuracy-column"),
        ("fast,70\nbest,91", {}, "needs a heading"),
        ("model,accuracy\nother,1", {}, "none of the models"),
        (ACCURACY, {"encoding": "utf-16"}, "UTF-8"),
    ],
)
def test_a_doubtful_accuracy_file_is_refused(text, how, said):
    four_models()
    done = call("report", "report.html", *accuracy_file(text, **how))
    assert (done.returncode, Path("report.html").exists()) == (2, False)
    assert said in done.stderr


def test_the_charts_have_each_points_newest_record_unless_it_failed(page):
    elsewhere = made("a", 3, platform={"governor": "powersave"})
    store(made("a", 1), made("b", 4), made("a", 2), elsewhere, failed("b", "no"))
    assert page().execute_script("return charted.map(latencyOf)") == [2, 3]


def test_a_record_of_compare_leaves_a_sweep_ranked_by_its_corrected_figures(page):
    records(models.relu(), "--batch", "1,2", "--repetitions", "1", command="sweep")
    records("model.onnx", "--batch", "3,4", command="compare")
    corrected = [each["corrected_ms"] for each in document("results")["results"]]
    ranked = page().execute_script("return table.ranking_ms")
    assert ranked == pytest.approx(corrected, rel=1e-3)


def test_layers_have_charts_and_a_table(page):
    graph = '(float[64, 64] x) => (float y) { ["<img>"] m = MatMul(x, w) y = Det(m) }'
    model = models.save(graph, w=models.ones(64, 64))
    records(model, command="layers")
    records(model, "--isolated", command="layers")
    browser = page()
    painted = browser.execute_script(PAINTED)
    assert min(painted["Slowest layers"], painted["By type"]) > 100
    choice = Select(browser.find_element(By.CSS_SELECTOR, "#layers select"))
    for title in ("model.onnx, isolated", "model.onnx, in place"):
        choice.select_by_visible_text(title)
        assert column(browser, "layers", 1) == ["<img>", "y"]


def test_a_files_commits_are_one_model_with_a_history(page):
    store(*versions(1, 1.002, 1.5, 1.5, 1.2))
    browser = page()
    assert tiles(browser)[0] == ["5", "records of 1 model"]
    assert browser.execute_script(PAINTED)["Latency of each version"] > 100
    assert column(browser, "history", 1) == ["2222222", "4444444"]
    assert column(browser, "history", 2) == ["+49.7%", "\u221220.0%"]
    assert column(browser, "history", 4)[0] == "<b>Version 2"


def test_changed_layers_modules_and_the_roofline_are_drawn(page):
    pair = [named_models.transformer(f"{size}.onnx", [2048, size], 64) for size in (64, 8192)]
    records(*pair, "--group", "module", command="compare")
    browser = page()
    painted = browser.execute_script(PAINTED)
    assert painted["Roofline"] > 20
    assert painted["By module"] > 100
    assert "Layers that changed most" in painted
    assert column(browser, "layer-changes", 1)[0].startswith("/blocks.1/mlp")
