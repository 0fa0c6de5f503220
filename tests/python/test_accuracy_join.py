import json
import re
from pathlib import Path

from program import call, document
from stores import made, store


def flags(text, file="accuracy.csv"):
    Path(file).write_text(text)
    return ("report", "page.html", "--accuracy", file)


def page_data(*arguments):
    document(*arguments)
    return json.loads(re.search(r'id="data">(.*?)</script>', Path("page.html").read_text())[1])


def joined(*arguments):
    return page_data(*arguments)["table"]["accuracy"]


def is_ambiguous(*arguments):
    done = call(*arguments)
    return done.returncode == 2 and "ambiguous" in done.stderr


def test_an_index_names_a_network_of_one_data_set():
    built_in = {"path": None, "architecture": "|a|"}
    store(made("nb201:5", model=built_in), made("nb201-cifar100:5", model=built_in))
    assert is_ambiguous(*flags("index,accuracy\n5,93"))
    assert is_ambiguous(*flags("arch,accuracy\n|a|,93"))
    other = ("--model", "nb201-cifar100:5")
    assert is_ambiguous(*flags("index,CIFAR-10 accuracy\n5,93"), *other)
    assert is_ambiguous(*flags("index,accuracy\n5,93", "cifar10.csv"), *other)
    assert joined(*flags("index,accuracy\n5,71", "cifar100.csv"), *other) == [71]
    assert joined(*flags("model,accuracy\nnb201:5,93")) == [93, None]
    assert joined(*flags("index,dataset,accuracy\n5,cifar10,93")) == [93, None]
    assert joined(*flags("index,dataset,accuracy\n5,CIFAR-100,71\n5,cifar10,93")) == [93, 71]


def test_a_name_stands_for_one_set_of_weights():
    store(
        *(made(model={"path": f"/runs/{each}/net.onnx", "digest": each}) for each in ("v1", "v2"))
    )
    assert is_ambiguous(*flags("model,accuracy\nnet.onnx,70"))
    assert joined(*flags("model,accuracy\nv1/net.onnx,70\n.\\v2\\net,80")) == [70, 80]


def test_a_column_may_be_one_where_lower_is_better():
    store(made("fast", 1), made("slow", 2))

    def front(title, column):
        arguments = flags(f"model,{title}\nfast,30\nslow,10")
        return page_data(*arguments, "--accuracy-column", column)["fronts"][0]["front"]

    assert front("Top-1 error", "top-1 error") == front("val_loss", "val_loss") == [0, 1]
    assert front("score", "score:lower") == [0, 1]
    assert front("score", "score") == front("loss", "loss:higher") == [0]
    assert call(*flags("model,top1 loss\nfast,1")).returncode == 2
    done = call(*flags('model,loss\nfast,"1,234"\nslow,12.5'), "--accuracy-column", "loss")
    assert "line 3: '1,234' may be in the thousands" in done.stderr


def test_a_table_has_limits():
    store(made())
    assert "limit of" in call(*flags("model,accuracy\nnet," + "\u00a0" * 10**6)).stderr


def test_the_pareto_front_has_each_point_s_newest_record_that_none_beats():
    def of(name, median):
        return made(name, median, requested={"model": name})

    store(of("lucky", 0.5), of("fast", 1), of("beaten", 3), of("best", 2), of("lucky", 9))
    Path("top1.csv").write_text("model,accuracy\nfast,70\nbeaten,80\nbest,90\nlucky,60")
    front = document("results", "--pareto", "--accuracy", "top1.csv")["results"]
    assert [(r["model"]["name"], r["given_accuracy"]) for r in front] == [
        ("fast", 70),
        ("best", 90),
    ]
    assert "no record has an accuracy" in call("results", "--pareto").stderr
