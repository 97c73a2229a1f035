"""The examples in docs/ give what the pages say they give."""

import re

import numpy as np
import reference
from compare import assert_same
from harness import ROOT, Stored

EXPRESSIONS = (ROOT / "docs/expressions.md").read_text()
EXAMPLE = re.compile(r"\| `([^`]+)` \| (about )?`([^`]+)` (\w+) \|$", re.MULTILINE)


def code_block(page, language):
    return re.search(rf"```{language}\n(.*?)```", page, re.DOTALL)[1]


def test_the_examples_of_the_expressions(mill):
    examples = EXAMPLE.findall(EXPRESSIONS)
    assert len(examples) == len(re.findall(r"` [a-z]+\d* \|$", EXPRESSIONS, re.MULTILINE))
    arrays = {
        "packed": Stored([10, -1, 20], {"scale_factor": 0.5, "_FillValue": -1}),
        "t": Stored([0, 60, 366], {"units": "days since 2000-01-01"}),
    }
    job = {
        "inputs": mill.save("in.h5", arrays),
        "let": dict(re.findall(r"  (\w+): (.*)", code_block(EXPRESSIONS, "yaml"))),
        "datasets": {f"d{i}": example[0] for i, example in enumerate(examples)},
    }
    data = mill.run(job).data
    for i, (text, about, printed, dtype) in enumerate(examples):
        stated = np.array(eval(printed, {"nan": np.nan, "inf": np.inf}), dtype)
        np.testing.assert_allclose(
            data[f"d{i}"], stated, rtol=0, atol=5e-5 if about else 0, err_msg=text, strict=True
        )


def test_every_function_has_an_example():
    examples = " ".join(example[0] for example in EXAMPLE.findall(EXPRESSIONS))
    functions = {name for name, value in reference.BUILT_IN.items() if callable(value)}
    functions |= {"unpack", "year_of", "month_of", "day_of_year"}
    assert functions - set(reference.TYPES) <= set(re.findall(r"(\w+)\(", examples))


def test_the_example_kernel(mill):
    page = (ROOT / "docs/own-kernels.md").read_text()
    (mill.folder / "scale.c").write_text(code_block(page, "c"))
    data = mill.run(code_block(page, "yaml")).data
    assert_same(data["scaled"], np.arange(6, dtype="float32").reshape(3, 2) / 2)
